"""What `assess` returns."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import partial
from html import escape
from itertools import combinations, product
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ..data import InputError
from ..data.checks import Finding
from ..data.json_values import jsonable
from ..data.output_folder import OutputFolder
from ..data.traced_sets import TracedSet, save_trace
from ..decisions.sensitivity import Sensitivity
from ..decisions.wording import points
from ..proxies import Score
from ..proxies.intervals import Z_95
from . import wording
from .details import SetDetails

IN_POINTS = ("smallest_drop", "noise")


@dataclass(frozen=True)
class Figures:
    """What thresholds and rankings go by."""

    size: int
    sensitivity: Sensitivity
    proxies: dict[str, Score]

    def value(self, name: str) -> tuple[float | None, str | None]:
        """A proxy's value or one of the sensitivity, and the reason if there is none."""
        if name in IN_POINTS:
            return getattr(self.sensitivity, name), self.sensitivity.reason
        return self.proxies[name].value, self.proxies[name].reason

    def to_dict(self) -> dict[str, Any]:
        proxies = {name: asdict(score) for name, score in self.proxies.items()}
        return {"size": self.size, "sensitivity": self.sensitivity.to_dict(), "proxies": proxies}


@dataclass(frozen=True, kw_only=True)
class SetAssessment:
    name: str
    edition: str
    size: int
    accuracy: float
    input_kind: str  # "image", "text", "row" or, where that is not known, "input"
    sensitivity: Sensitivity
    proxies: dict[str, Score]
    without_leaks: Figures | None  # only where some inputs leaked
    grouping: str | None  # a sentence, where groups were found that nobody named
    warnings: list[Finding]
    classes: list[dict[str, Any]]
    # For the proxies that grow with size, when sets differ in size: the mean over subsamples of the smallest.
    at_equal_size: dict[str, float | None] = field(default_factory=dict)
    mutation_scores: Sequence[dict[str, Any]] = ()  # only with a study
    corruptions: Sequence[dict[str, Any]] = ()
    additions: Sequence[dict[str, Any]] = ()  # only with a pool
    near_copies: Sequence[dict[str, Any]] = ()  # of training inputs, the closest first
    near_duplicates: Sequence[dict[str, Any]] = ()  # within the test set
    suspect_labels: Sequence[dict[str, Any]] = ()  # the top of a ranking, the likeliest first
    audit: dict[str, Any] | None = None  # the counts, and the accuracy with and without each kind
    audit_findings: Sequence[str] = ()

    @property
    def judged(self) -> Figures:
        """The figures without any leaked inputs."""
        return self.without_leaks or Figures(self.size, self.sensitivity, self.proxies)

    @property
    def headline(self) -> list[str]:
        lines = [*self.sensitivity.sentences, *([self.grouping] if self.grouping else [])]
        if rest := self.without_leaks:
            lines.append(wording.about_leaks(self.size, rest.size, rest.sensitivity.smallest_drop))
        return [*lines, *self.audit_findings]

    @property
    def verdict(self) -> list[str]:
        """The findings in sentences, the headline first."""
        return [*self.headline, *self.further_findings]

    @property
    def question(self) -> str:
        size = f"{self.size:,} {self.input_kind}s"
        return f"Would {self.name} notice a worse model? ({size}, accuracy {self.accuracy:.2%})"

    @property
    def further_findings(self) -> list[str]:
        return wording.about_set(self.proxies, self.classes, self.corruptions, self.input_kind)

    def to_dict(self) -> dict[str, Any]:
        return asdict(replace(self, sensitivity=None, without_leaks=None)) | {
            "sensitivity": self.sensitivity.to_dict(),
            "without_leaks": self.without_leaks.to_dict() if self.without_leaks else None,
            "verdict": self.verdict,
        }


@dataclass(frozen=True, repr=False)
class Assessment:
    train: dict[str, Any] | None
    sets: list[SetAssessment]
    class_names: list[str]
    settings: dict[str, Any]
    trust: dict[str, dict[str, dict[str, float]]]  # proxy → recorded study → score → Spearman
    notes: list[str]
    _training: TracedSet | None
    _details: list[SetDetails]
    model_kind: str | None = None  # as the recorded studies call it

    def __repr__(self) -> str:
        lines = [line for each in self.sets for line in (each.question, *each.headline)]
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
        return [each.audit.cleaned_list() for each in self._details if each.audit]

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
        """Each pair of sets by each forecast, the higher first. The sets count as independent samples."""
        rows = []
        for name in wording.HIGHER_MEANS:
            scores = [(each.judged.proxies.get(name, Score(None)), each.name) for each in self.sets]
            known = [(score.value, _error(score), each) for score, each in scores if score.value is not None]
            ranked = sorted(known, key=lambda entry: -entry[0])
            for (high, one_error, first), (low, other_error, second) in combinations(ranked, 2):
                gap, half_width = high - low, Z_95 * float(np.hypot(one_error, other_error))
                rows.append(
                    {"proxy": name, "higher": first, "lower": second, "difference": gap}
                    | {"interval": (gap - half_width, gap + half_width), "beyond_noise": gap > half_width > 0}
                )
        return rows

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
        sets = {"train": self._training} | {f"test{n + 1}": e.traced for n, e in enumerate(self._details)}
        files = {f"{name}.npz": partial(save_trace, each) for name, each in sets.items() if each}
        trace_folder(folder, len(self._details), bool(self._training)).write(files)

    def _misses(self, limits: Mapping[str, float], way: str) -> list[str]:
        if absent := [name for name in limits if name not in (*self.sets[0].proxies, *IN_POINTS)]:
            raise InputError(f"{', '.join(absent)} was not computed. Name it in `proxies`.")
        misses = []
        for each, (name, limit) in product(self.sets, limits.items()):
            value, reason = each.judged.value(name)
            where = f"{each.name} without its leaked inputs" if each.without_leaks else each.name
            if value is None:
                misses.append(f"{where}: {name} has no value. {reason}")
            elif value < limit if way == "under" else value > limit:
                in_points = f" ({points(value)})" if name in IN_POINTS else ""
                misses.append(f"{where}: {name} is {value:.6g}{in_points}, {way} {limit:g}.")
        return misses

    def _stacked(self, table: str) -> pd.DataFrame:
        return pd.DataFrame([{"set": each.name} | row for each in self.sets for row in getattr(each, table)])


def trace_folder(
    path: str | Path, sets: int, has_training: bool, inputs: Iterable[str | None] = ()
) -> OutputFolder:
    names = [f"test{n + 1}.npz" for n in range(sets)]
    return OutputFolder(path, "traces", ["train.npz", *names] if has_training else names, inputs)


def _error(score: Score) -> float:
    """From the longer side of the interval, as the other may have been cut at 0 or 1."""
    if score.interval is None or score.value is None:
        return 0.0
    return max(score.value - score.interval[0], score.interval[1] - score.value) / Z_95
