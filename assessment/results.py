"""What `assess` returns."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from html import escape
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ..data import InputError
from ..data.checks import Finding
from ..data.json_values import jsonable
from ..data.traced_sets import TracedSet, is_trace_file, save_trace
from ..proxies import Score
from . import wording
from .ranking import rank_sets


@dataclass(frozen=True)
class SetAssessment:
    name: str
    edition: str
    size: int
    accuracy: float
    warnings: list[Finding]
    proxies: dict[str, Score]
    # For the proxies that grow with size, when sets differ in size: the mean over subsamples of the smallest.
    at_equal_size: dict[str, float | None]
    mutation_scores: list[dict[str, Any]]  # only with a study
    classes: list[dict[str, Any]]
    corruptions: list[dict[str, Any]]
    additions: list[dict[str, Any]]  # only with a pool

    @property
    def verdict(self) -> list[str]:
        return wording.about_set(self.proxies, self.classes, self.corruptions)


@dataclass(frozen=True)
class SetDetails:
    """What is too large for JSON. A gallery's entry is a picture, if there is one, and its row of a table."""

    traced: TracedSet
    inputs: pd.DataFrame
    galleries: dict[str, list[tuple[np.ndarray | None, dict[str, Any]]]]


@dataclass(frozen=True, repr=False)
class Assessment:
    train: dict[str, Any]
    sets: list[SetAssessment]
    class_names: list[str]
    settings: dict[str, Any]
    trust: dict[str, dict[str, dict[str, float]]]  # proxy → recorded study → score → Spearman
    notes: list[str]
    _training: SetDetails
    _details: list[SetDetails]

    def __repr__(self) -> str:
        return "\n".join([*(f"Warning: {line}" for line in self.warnings), *self.verdict])

    def _repr_html_(self) -> str:
        lines = [f"<p><b>Warning:</b> {escape(line)}</p>" for line in self.warnings]
        lines += [f"<p>{escape(line)}</p>" for line in self.verdict]
        return "".join(lines) + self.table.to_html(index=False, na_rep="")

    @property
    def warnings(self) -> list[str]:
        return [f"{each.name}: {warning.message}" for each in self.sets for warning in each.warnings]

    @property
    def verdict(self) -> list[str]:
        lines = [f"{each.name}: {line}" for each in self.sets for line in each.verdict]
        return lines + wording.about_comparisons(self.ranking) + wording.about_trust(self.trust)

    @property
    def table(self) -> pd.DataFrame:
        """One row per test set and proxy."""
        rows = [
            (each.name, name, score.value, *(score.interval or (None, None)), score.reason)
            for each in self.sets
            for name, score in each.proxies.items()
        ]
        return pd.DataFrame(rows, columns=["set", "proxy", "value", "low", "high", "reason"])

    @property
    def per_class(self) -> pd.DataFrame:
        """One row per test set, proxy and class, for the proxies that have a value per class."""
        rows = [
            (each.name, name, self.class_names[label], value)
            for each in self.sets
            for name, score in each.proxies.items()
            for label, value in score.per_class.items()
        ]
        return pd.DataFrame(rows, columns=["set", "proxy", "class", "value"])

    @property
    def per_input(self) -> pd.DataFrame:
        """One row per test input."""
        return pd.concat([each.inputs for each in self._details], ignore_index=True)

    @property
    def classes(self) -> pd.DataFrame:
        """Each class's size and accuracy in each test set."""
        return self._stacked("classes")

    @property
    def corruptions(self) -> pd.DataFrame:
        return self._stacked("corruptions")

    @property
    def additions(self) -> pd.DataFrame:
        """The pool's inputs to add to each test set, the best first."""
        return self._stacked("additions")

    @property
    def ranking(self) -> list[dict[str, Any]]:
        """The rows of `comparisons`."""
        return rank_sets({each.name: each.proxies for each in self.sets})

    @property
    def comparisons(self) -> pd.DataFrame:
        return pd.DataFrame(self.ranking)

    def below(self, floors: Mapping[str, float]) -> list[str]:
        """A sentence for each set and proxy that misses its floor. An undefined value misses any."""
        if absent := [name for name in floors if name not in self.sets[0].proxies]:
            raise InputError(f"{', '.join(absent)} was not computed. Name it in `proxies`.")
        scores = [(each.name, name, each.proxies[name]) for each in self.sets for name in floors]
        return [
            f"{where}: {name} has no value. {score.reason}"
            if score.value is None
            else f"{where}: {name} is {score.value:.6g}, under {floors[name]:g}."
            for where, name, score in scores
            if score.value is None or score.value < floors[name]
        ]

    def to_dict(self) -> dict[str, Any]:
        public = {key: value for key, value in vars(self).items() if not key.startswith("_")}
        sets = [asdict(each) | {"verdict": each.verdict} for each in self.sets]
        return jsonable(public | {"sets": sets, "comparisons": self.ranking})

    def save_traces(self, folder: str | Path) -> None:
        """As train.npz, test1.npz, test2.npz, …, which can stand in for the model and the images."""
        names = ["train", *(f"test{number + 1}" for number in range(len(self.sets)))]
        paths = [Path(folder) / f"{name}.npz" for name in names]
        for path in filter(Path.exists, paths):
            if not is_trace_file(path):
                raise InputError(f"{path} exists and is not a trace. Choose another folder.")
        for details, path in zip([self._training, *self._details], paths, strict=True):
            save_trace(details.traced, path)

    def _stacked(self, table: str) -> pd.DataFrame:
        return pd.DataFrame([{"set": each.name} | row for each in self.sets for row in getattr(each, table)])
