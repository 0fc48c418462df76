"""What `compare` found."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import pandas as pd

from ..data.json_values import jsonable
from . import wording
from .answers import Answers

Verdict = Literal["worse", "better", "within noise"]
Kind = Literal["total", "class", "slice"]
MOST_LISTED = 1000


@dataclass(frozen=True)
class Change:
    """How the accuracy changed on the whole set, a class or a slice. Figures are shares: 0.02 is 2 points.

    `baseline` is the mean accuracy of the old model and its reseeds, and `difference` is `new` less that.
    The verdict is "within noise" when `interval` holds 0.
    """

    kind: Kind
    name: str
    size: int
    old: float
    baseline: float
    new: float
    difference: float
    interval: tuple[float, float]
    verdict: Verdict


@dataclass(frozen=True, repr=False, eq=False)
class Comparison:
    """The answer to "is the new model really worse?". Printing it gives that answer in sentences.

    `smallest_drop` is the loss that this comparison would call worse four times in five, so a smaller one
    could have been missed. It is None if the set could miss any loss. `groups` counts the groups.
    `without_suspects` is the same comparison without the labels that a cleaned list suspects.
    """

    total: Change
    classes: Sequence[Change]
    slices: Sequence[Change]
    noise: float | None
    smallest_drop: float | None
    retrained: bool
    reseeds: int
    groups: int | None
    _answers: Answers
    _ids: np.ndarray | None
    without_suspects: "Comparison | None" = None
    notes: tuple[str, ...] = ()  # on how files were read
    _rows: np.ndarray | None = None  # each input's place in its file, where some were left out

    def __repr__(self) -> str:
        return "\n".join(self.sentences)

    @property
    def sentences(self) -> list[str]:
        return wording.about_comparison(self.to_dict(flips=0))

    @property
    def verdict(self) -> Verdict:
        """A class or slice that really fell makes it "worse", whatever the total did."""
        return "worse" if any(change.verdict == "worse" for change in self.changed) else self.total.verdict

    @property
    def decided_by(self) -> Kind | None:
        """What gave the verdict, or None if it is "within noise"."""
        verdict = self.verdict
        deciding = (change for change in (self.total, *self.changed) if change.verdict == verdict)
        return None if verdict == "within noise" else next(deciding).kind

    @property
    def difference(self) -> float:
        """The new accuracy less the old one, or less the mean of the old model and its reseeds."""
        return self.total.difference

    @property
    def interval(self) -> tuple[float, float]:
        return self.total.interval

    @property
    def changed(self) -> list[Change]:
        """The classes and then the slices that changed by more than noise, the largest loss first."""
        moved = [change for change in (*self.classes, *self.slices) if change.verdict != "within noise"]
        return sorted(moved, key=lambda change: (change.kind, change.difference))

    @property
    def broken(self) -> np.ndarray:
        """The rows that the old model got right and the new one gets wrong."""
        return np.flatnonzero(self._answers.wrong[-1] > self._answers.wrong[0])

    @property
    def mended(self) -> np.ndarray:
        """The rows that the old model got wrong and the new one gets right."""
        return np.flatnonzero(self._answers.wrong[-1] < self._answers.wrong[0])

    @property
    def flipped(self) -> pd.DataFrame:
        """The broken and then the mended inputs. Those that the reseeds did not flip come first."""
        answers, rows = self._answers, np.concatenate([self.broken, self.mended])
        wrong, names = answers.wrong[:, rows], np.array(answers.names, object)
        alike = (wrong[1:-1] == wrong[-1]).sum(0)
        table = pd.DataFrame(
            {"row": rows if self._rows is None else self._rows[rows]}
            | ({} if self._ids is None else {"id": self._ids[rows]})
            | {"change": np.where(wrong[-1], "broken", "mended"), "label": names[answers.labels[rows]]}
            | {"old": names[answers.predictions[0, rows]], "new": names[answers.predictions[-1, rows]]}
            | ({"reseeds_flipped": alike} if self.reseeds else {})
        )
        return table.iloc[np.lexsort((alike, ~wrong[-1]))].reset_index(drop=True)

    def to_dict(self, flips: int = MOST_LISTED) -> dict[str, Any]:
        """Plain JSON values, with the first `flips` of the broken and of the mended inputs."""
        return jsonable(
            {
                "verdict": self.verdict,
                "decided_by": self.decided_by,
                **{
                    key: value
                    for key, value in vars(self.total).items()
                    if key not in ("kind", "name", "verdict")
                },
                "total_verdict": self.total.verdict,
                "noise": self.noise,
                "smallest_drop": self.smallest_drop,
                "retrained": self.retrained,
                "reseeds": self.reseeds,
                "groups": self.groups,
                "without_suspects": self.without_suspects
                and {
                    "size": self.without_suspects.total.size,
                    "verdict": self.without_suspects.verdict,
                    "difference": self.without_suspects.difference,
                },
                "notes": self.notes,
                "changed": [vars(change) for change in self.changed],
                "classes": [vars(change) for change in self.classes],
                "slices": [vars(change) for change in self.slices],
                "broken": len(self.broken),
                "mended": len(self.mended),
                "flipped": self.flipped.groupby("change").head(flips) if flips else [],
            }
        )
