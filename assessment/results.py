"""What `assess` returns."""

from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass, replace
from functools import partial
from html import escape
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ..cleaning import Audit, cleaned_table
from ..data import InputError
from ..data.checks import Finding
from ..data.json_values import jsonable
from ..data.output_folder import OutputFolder
from ..data.traced_sets import TracedSet, save_trace
from ..decisions.sensitivity import Sensitivity
from ..decisions.wording import points
from ..proxies import Score
from . import wording
from .ranking import rank_sets

IN_POINTS = ("smallest_drop", "noise")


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
    sensitivity: Sensitivity
    input_kind: str  # "image", "text", "row" or, where that is not known, "input"
    near_copies: list[dict[str, Any]]  # of training inputs, the closest first
    near_duplicates: list[dict[str, Any]]  # within the test set
    suspect_labels: list[dict[str, Any]]  # the top of a ranking, the likeliest first
    audit: dict[str, Any]  # the counts, and the accuracy with and without each kind
    audit_findings: list[str]

    @property
    def verdict(self) -> list[str]:
        """The findings in sentences, the headline first."""
        return [*self.sensitivity.sentences, *self.audit_findings, *self.further_findings]

    @property
    def question(self) -> str:
        size = f"{self.size:,} {self.input_kind}s"
        return f"Would {self.name} notice a worse model? ({size}, accuracy {self.accuracy:.2%})"

    @property
    def further_findings(self) -> list[str]:
        return wording.about_set(self.proxies, self.classes, self.corruptions, self.input_kind)

    def to_dict(self) -> dict[str, Any]:
        plain = asdict(replace(self, sensitivity=None))
        return plain | {"sensitivity": self.sensitivity.to_dict(), "verdict": self.verdict}


@dataclass(frozen=True)
class SetDetails:
    """What is too large for JSON. A gallery's entry is a picture, if there is one, and its row of a table."""

    traced: TracedSet
    inputs: pd.DataFrame
    galleries: dict[str, list[tuple[np.ndarray | None, dict[str, Any]]]]
    audit: Audit | None = None


@dataclass(frozen=True, repr=False)
class Assessment:
    train: dict[str, Any] | None
    sets: list[SetAssessment]
    class_names: list[str]
    settings: dict[str, Any]
    trust: dict[str, dict[str, dict[str, float]]]  # proxy → recorded study → score → Spearman
    notes: list[str]
    _training: SetDetails | None
    _details: list[SetDetails]
    model_kind: str | None = None  # as the recorded studies call it

    def __repr__(self) -> str:
        lines = [line for each in self.sets for line in (each.question, *each.sensitivity.sentences)]
        return "\n".join([*lines, *(f"Warning: {line}" for line in self.warnings)])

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
        return lines + wording.about_comparisons(self.ranking) + self.trust_notes

    @property
    def trust_notes(self) -> list[str]:
        """The record of the forecasts that have a value here."""
        valued = {
            name for each in self.sets for name, score in each.proxies.items() if score.value is not None
        }
        return wording.about_trust(
            {name: record for name, record in self.trust.items() if name in valued}, self.model_kind
        )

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
    def cleaned(self) -> list[pd.DataFrame]:
        """For each test set, a table of predictions with each row's flags and a column `keep`."""
        return [cleaned_table(each.audit) for each in self._details if each.audit]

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
        return self._misses(floors, "under")

    def above(self, ceilings: Mapping[str, float]) -> list[str]:
        """A sentence for each `smallest_drop`, `noise` or proxy that is over its ceiling, or undefined."""
        return self._misses(ceilings, "over")

    def to_dict(self) -> dict[str, Any]:
        public = {key: value for key, value in vars(self).items() if not key.startswith("_")}
        sets = [each.to_dict() for each in self.sets]
        return jsonable(public | {"sets": sets, "comparisons": self.ranking})

    def save_traces(self, folder: str | Path) -> None:
        """As train.npz, test1.npz, test2.npz, …, which can stand in for the model and the images."""
        sets = {"train": self._training} | {f"test{n + 1}": each for n, each in enumerate(self._details)}
        files = {f"{name}.npz": partial(save_trace, each.traced) for name, each in sets.items() if each}
        trace_folder(folder, len(self._details), bool(self._training)).write(files)

    def _misses(self, limits: Mapping[str, float], way: str) -> list[str]:
        if absent := [name for name in limits if name not in (*self.sets[0].proxies, *IN_POINTS)]:
            raise InputError(f"{', '.join(absent)} was not computed. Name it in `proxies`.")
        misses = []
        for each, (name, limit) in product(self.sets, limits.items()):
            found = each.sensitivity if name in IN_POINTS else each.proxies[name]
            if (value := getattr(found, name if name in IN_POINTS else "value")) is None:
                misses.append(f"{each.name}: {name} has no value. {found.reason}")
            elif value < limit if way == "under" else value > limit:
                in_points = f" ({points(value)})" if name in IN_POINTS else ""
                misses.append(f"{each.name}: {name} is {value:.6g}{in_points}, {way} {limit:g}.")
        return misses

    def _stacked(self, table: str) -> pd.DataFrame:
        return pd.DataFrame([{"set": each.name} | row for each in self.sets for row in getattr(each, table)])


def trace_folder(
    path: str | Path, sets: int, has_training: bool, inputs: Iterable[str | None] = ()
) -> OutputFolder:
    names = [f"test{n + 1}.npz" for n in range(sets)]
    return OutputFolder(path, "traces", ["train.npz", *names] if has_training else names, inputs)
