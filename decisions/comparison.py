"""What `compare` found."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

import numpy as np
import pandas as pd

from ..data.json_values import jsonable
from . import wording
from .answers import Answers
from .metrics import Metric

Verdict = Literal["worse", "better", "within noise"]
PartKind = Literal["total", "class", "slice"]
MOST_LISTED = 1000


@dataclass(frozen=True)
class Change:
    """How the metric changed on the whole set, a class or a slice, in its own units: 0.02 is 2 points.

    `baseline` is the mean of the references, and `difference` is `new` less that. The verdict is "within
    noise" when `interval`, whose level is `confidence`, holds 0 or a loss within the margin.
    `paired_verdict` and `p_value` are those of the paired test alone, which knows nothing of retraining.
    A loss is `decisive` if it makes the whole comparison "worse". Where the metric has no value, the figures
    are NaN, the verdicts are None, and `reason` says why.
    """

    kind: PartKind
    name: str
    size: int
    old: float
    baseline: float
    new: float
    difference: float
    interval: tuple[float, float]
    verdict: Verdict | None
    confidence: float
    paired_verdict: Verdict | None
    p_value: float
    decisive: bool
    reason: str | None


@dataclass(frozen=True)
class QueueProgress:
    """How far the labelling has come. `more_labels` would settle an open case, if any number would."""

    disputed: int
    labelled: int
    more_labels: int | None


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class Comparison:
    """The answer to "is the new model really worse?". Printing it gives that answer in sentences.

    `noise` is the standard deviation of the metric between harmless runs, or between draws of a language
    model's samples. It is None unless it was measured. `smallest_drop` is the loss that this comparison would
    call worse four times in five, or None if it could miss any. `groups` counts the groups.
    `without_suspects` is the same comparison without the labels that a cleaned list suspects.
    `notes` warn of a run that was left out and the like, and `sources` say how the files were read.
    """

    total: Change
    classes: Sequence[Change] = ()
    slices: Sequence[Change] = ()
    noise: float | None
    smallest_drop: float | None
    retrained: bool
    reseeds: int
    lent_runs: int
    new_reseeds: int
    groups: int | None
    margin: float
    level: float
    queue: QueueProgress | None = None
    without_suspects: "Comparison | None" = None
    notes: tuple[str, ...] = ()
    sources: tuple[str, ...] = ()
    _answers: Answers
    _references: Sequence[int]
    _ids: np.ndarray | None
    _rows: np.ndarray | None = None  # each input's place in its file, where some were left out

    def __repr__(self) -> str:
        return "\n".join([*self.sentences, *self.notes])

    @property
    def sentences(self) -> list[str]:
        return wording.about_comparison(self.to_dict(flips=0), self.metric)

    @property
    def metric(self) -> Metric:
        return self._answers.metric

    @property
    def noise_source(self) -> Literal["measured", "none"]:
        return "none" if self.noise is None else "measured"

    @property
    def verdict(self) -> Verdict:
        """A decisive loss in any part makes it "worse", and it is not "better" while one clearly fell."""
        fell = [change for change in (self.total, *self.changed) if change.verdict == "worse"]
        if any(change.decisive for change in fell):
            return "worse"
        return "better" if self.total.verdict == "better" and not fell else "within noise"

    @property
    def passed(self) -> bool:
        return self.verdict != "worse"

    def assert_not_worse(self) -> None:
        """Raise `AssertionError` with the verdict's sentences if the new model is worse."""
        __tracebackhide__ = True  # pytest then points at the caller's line
        if not self.passed:
            raise AssertionError(repr(self))

    @property
    def decided_by(self) -> PartKind | None:
        """What gave the verdict, or None if it is "within noise"."""
        if self.verdict != "worse":
            return "total" if self.verdict == "better" else None
        return next(change.kind for change in (self.total, *self.changed) if change.decisive)

    @property
    def difference(self) -> float:
        """The new model's metric less the old one's, or less the mean of the old model and its reseeds."""
        return self.total.difference

    @property
    def interval(self) -> tuple[float, float]:
        return self.total.interval

    @property
    def changed(self) -> list[Change]:
        """The classes and then the slices that changed by more than noise, the largest loss first."""
        moved = [change for change in (*self.classes, *self.slices) if change.verdict in ("worse", "better")]
        return sorted(moved, key=lambda change: (change.kind, self.metric.sign * change.difference))

    @cached_property
    def _added_errors(self) -> np.ndarray:
        return np.subtract(self._answers.errors(-1), self._answers.errors(0), dtype=float)

    @property
    def broken(self) -> np.ndarray:
        """The rows that the old model got right and the new one gets wrong, or is further off on."""
        return np.flatnonzero(self._added_errors > 0)

    @property
    def mended(self) -> np.ndarray:
        """The rows that the old model got wrong and the new one gets right, or is closer on."""
        return np.flatnonzero(self._added_errors < 0)

    @property
    def flipped(self) -> pd.DataFrame:
        """The broken and then the mended inputs. Large changes, and those of no reseed, come first."""
        return self._flipped(None)

    def _flipped(self, most: int | None) -> pd.DataFrame:
        answers, added = self._answers, self._added_errors
        alike, before = np.zeros(len(added), int), answers.errors(0)
        for reseed in set(self._references) - {0}:
            alike += np.subtract(answers.errors(reseed), before, dtype=float) * added > 0
        sides = (self.broken, self.mended)
        rows = np.concatenate(
            [side[np.lexsort((alike[side], -np.abs(added[side])))][:most] for side in sides]
        )
        return pd.DataFrame(
            {"row": rows if self._rows is None else self._rows[rows]}
            | ({} if self._ids is None else {"id": self._ids[rows]})
            | {"change": np.where(added[rows] > 0, "broken", "mended")}
            | ({} if self.metric.needs == "own scores" else {"label": answers.shown(None, rows)})
            | {"old": answers.shown(0, rows), "new": answers.shown(-1, rows)}
            | ({"reseeds_flipped": alike[rows]} if self.reseeds else {})
        )

    def to_dict(self, flips: int = MOST_LISTED) -> dict[str, Any]:
        """Plain JSON values, with the first `flips` of the broken and of the mended inputs."""
        answers, cleaner = self._answers, self.without_suspects
        own = ("noise", "noise_source", "smallest_drop", "retrained", "reseeds", "lent_runs", "new_reseeds")
        own += ("groups", "margin", "level", "notes", "sources")
        figures = ("size", "old", "baseline", "new", "difference", "interval", "confidence", "p_value")
        return jsonable(
            {
                "verdict": self.verdict,
                "decided_by": self.decided_by,
                "metric": self.metric.name,
                "higher_is_better": self.metric.higher_is_better,
                "positive": None if answers.positive is None else answers.names[answers.positive],
                "averaged": answers.is_averaged,
                **{key: getattr(self.total, key) for key in figures},
                "total_verdict": self.total.verdict,
                "paired_verdict": self.total.paired_verdict,
                **{key: getattr(self, key) for key in own},
                "queue": None if self.queue is None else vars(self.queue),
                "without_suspects": None
                if cleaner is None
                else {
                    "size": cleaner.total.size,
                    "verdict": cleaner.verdict,
                    "difference": cleaner.difference,
                },
                "changed": [vars(change) for change in self.changed],
                "classes": [vars(change) for change in self.classes],
                "slices": [vars(change) for change in self.slices],
                "broken": len(self.broken),
                "mended": len(self.mended),
                "flipped": self._flipped(flips) if flips else [],
            }
        )
