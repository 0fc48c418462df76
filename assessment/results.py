"""What `assess` returns."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import partial
from html import escape
from itertools import chain, combinations, product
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
from ..proxies import Score
from ..proxies.detection import Forecast
from . import wording
from .details import SetDetails
from .picks import Picks

OF_SENSITIVITY = ("smallest_drop", "noise")
FORECAST = "forecast_detection"
DETECTION = "detection"  # as a threshold: the forecast or, where it declines, the low end of its range


@dataclass(frozen=True)
class Figures:
    """What thresholds and rankings go by."""

    size: int
    sensitivity: Sensitivity
    proxies: dict[str, Score]

    def value(self, name: str) -> tuple[float | None, str | None]:
        """A proxy's value or one of the sensitivity, and the reason if there is none."""
        if name in OF_SENSITIVITY:
            return getattr(self.sensitivity, name), self.sensitivity.reason
        score = self.proxies[FORECAST if name == DETECTION else name]
        if isinstance(score, Forecast) and score.value is None and score.interval:
            return score.interval[0] if name == DETECTION else score.rank_value, None
        return score.value, score.reason

    def to_dict(self) -> dict[str, Any]:
        proxies = {name: asdict(score) for name, score in self.proxies.items()}
        return {"size": self.size, "sensitivity": self.sensitivity.to_dict(), "proxies": proxies}


@dataclass(frozen=True, kw_only=True)
class SetAssessment:
    name: str
    edition: str
    size: int
    sensitivity: Sensitivity
    grouping: str | None  # a sentence, where groups were found that nobody named
    # The rest takes one class for each input.
    accuracy: float | None = None
    input_kind: str = "input"  # or "image", "text" or "row", where that is known
    proxies: dict[str, Score] = field(default_factory=dict)
    without_leaks: Figures | None = None  # only where some inputs leaked
    warnings: Sequence[Finding] = ()
    classes: Sequence[dict[str, Any]] = ()
    # For the proxies that grow with size, when sets differ in size: the mean over subsamples of the smallest.
    at_equal_size: dict[str, float | None] = field(default_factory=dict)
    mutation_scores: Sequence[dict[str, Any]] = ()  # only with a study
    corruptions: Sequence[dict[str, Any]] = ()
    kept: Picks | None = None
    enlarged: Picks | None = None  # only with a pool
    near_copies: Sequence[dict[str, Any]] = ()  # of training inputs, the closest first
    near_duplicates: Sequence[dict[str, Any]] = ()  # within the test set
    suspect_labels: Sequence[dict[str, Any]] = ()  # the top of a ranking, the likeliest first
    audit: dict[str, Any] | None = None  # the counts, and the accuracy with and without each kind
    audit_findings: Sequence[str] = ()

    @property
    def additions(self) -> Sequence[dict[str, Any]]:
        return self.enlarged.rows if self.enlarged else []

    @property
    def judged(self) -> Figures:
        """The figures without any leaked inputs."""
        return self.without_leaks or Figures(self.size, self.sensitivity, self.proxies)

    @property
    def headline(self) -> list[str]:
        lines = [*self.sensitivity.sentences, *([self.grouping] if self.grouping else [])]
        if rest := self.without_leaks:
            lines.append(wording.about_leaks(self.size, rest.sensitivity))
        return [*lines, *self.audit_findings]

    @property
    def about_picks(self) -> dict[str, list[str]]:
        """The sentences on the smaller and the larger set, by their titles."""
        found = {}
        if self.kept:
            found[f"Keep {self.kept.count:,} of {self.name}"] = wording.about_kept(self.kept)
        if self.enlarged:
            found[f"Add {self.enlarged.count:,} to {self.name}"] = wording.about_enlarged(self.enlarged)
        return found

    @property
    def verdict(self) -> list[str]:
        """The findings in sentences, the headline first."""
        return [*self.headline, *chain(*self.about_picks.values()), *self.further_findings]

    @property
    def question(self) -> str:
        found, facts = self.sensitivity, [f"{self.size:,} {self.input_kind}s"]
        if self.accuracy is not None:
            facts.append(f"accuracy {self.accuracy:.2%}")
        if found.value is not None and (self.accuracy is None or found.metric.name != "accuracy"):
            facts.append(f"{found.metric.title} {found.metric.value(found.value, 2)}")
        return f"Would {self.name} notice a worse model? ({', '.join(facts)})"

    @property
    def further_findings(self) -> list[str]:
        return wording.about_set(self.proxies, self.classes, self.corruptions)

    def to_dict(self) -> dict[str, Any]:
        parts = {name: getattr(self, name) for name in ("sensitivity", "without_leaks", "kept", "enlarged")}
        plain = asdict(replace(self, **dict.fromkeys(parts)))
        plain |= {name: None if part is None else part.to_dict() for name, part in parts.items()}
        return plain | {"additions": self.additions, "verdict": self.verdict}


@dataclass(frozen=True, repr=False, kw_only=True)
class Assessment:
    sets: list[SetAssessment]
    notes: list[str]
    train: dict[str, Any] | None = None
    class_names: Sequence[str] = ()
    settings: dict[str, Any] = field(default_factory=dict)
    # proxy → recorded study → score → Spearman
    trust: dict[str, dict[str, dict[str, float]]] = field(default_factory=dict)
    model_kind: str | None = None  # as the recorded studies call it
    _training: TracedSet | None = None
    _details: Sequence[SetDetails] = ()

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
        return pd.concat([each.inputs for each in self._details] or [pd.DataFrame()], ignore_index=True)

    @property
    def cleaned(self) -> list[pd.DataFrame]:
        """For each test set, a table of predictions with each row's flags and a column `keep`."""
        return [each.audit.cleaned_list() for each in self._details if each.audit]

    @property
    def kept(self) -> list[pd.DataFrame]:
        """With `keep`: the cleaned lists, in which only the picks are kept."""
        return [each.kept.table for each in self.sets if each.kept]

    @property
    def enlarged(self) -> list[pd.DataFrame]:
        """With a pool: the cleaned lists, with the picks after their rows."""
        return [each.enlarged.table for each in self.sets if each.enlarged]

    @property
    def runs(self) -> list[dict[str, pd.DataFrame]]:
        """For each test set, tables of predictions of the model and its refits or its study's originals."""
        return [each.run_tables() for each in self._details]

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
            rated = [(each.judged.value(name)[0], each) for each in self.sets if name in each.proxies]
            ranked = [(value, each) for value, each in rated if value is not None]
            ranked.sort(key=lambda pair: -pair[0])
            for (high, first), (low, second) in combinations(ranked, 2):
                gap, half_width = high - low, wording.CLEAR_GAP
                if name != FORECAST:
                    one, other = (_half_width(each.judged.proxies[name]) for each in (first, second))
                    half_width = float(np.hypot(one, other))
                rows.append(
                    {"proxy": name, "higher": first.name, "lower": second.name, "difference": gap}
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
        known = (*self.sets[0].proxies, *OF_SENSITIVITY)
        needed = [FORECAST if name == DETECTION else name for name in limits]
        if absent := [name for name in needed if name not in known]:
            raise InputError(
                f"{', '.join(absent)} was not computed. It takes classes, and a place in `proxies`."
            )
        misses = []
        for each, (name, limit) in product(self.sets, limits.items()):
            value, reason = each.judged.value(name)
            where = f"{each.name} without its leaked inputs" if each.without_leaks else each.name
            title = f"{name} (by {FORECAST})" if name == DETECTION else name
            if value is None:
                misses.append(f"{where}: {title} has no value. {reason}")
            elif value < limit if way == "under" else value > limit:
                metric = each.sensitivity.metric
                in_points = (
                    f" ({metric.amount(value)})" if name in OF_SENSITIVITY and metric.in_points else ""
                )
                misses.append(f"{where}: {title} is {value:.6g}{in_points}, {way} {limit:g}.")
        return misses

    def _stacked(self, table: str) -> pd.DataFrame:
        return pd.DataFrame([{"set": each.name} | row for each in self.sets for row in getattr(each, table)])


def trace_folder(
    path: str | Path, sets: int, has_training: bool, inputs: Iterable[str | None] = ()
) -> OutputFolder:
    names = [f"test{n + 1}.npz" for n in range(sets)]
    return OutputFolder(path, "traces", ["train.npz", *names] if has_training else names, inputs)


def _half_width(score: Score) -> float:
    """The longer side of the interval, as the other may have been cut at 0 or 1."""
    if score.interval is None or score.value is None:
        return 0.0
    return max(score.value - score.interval[0], score.interval[1] - score.value)
