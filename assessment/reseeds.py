"""A model's answers on a test set beside those of harmless retrainings, and the sensitivity they show."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pandas as pd

from ..cleaning.groups import Grouping, choose_groups
from ..data import InputError, Trace
from ..data.arrays import as_array
from ..data.files import as_path
from ..data.probabilities import as_probabilities, not_summing_to_one
from ..data.readers.answer_tables import AnswerTable, Reading
from ..data.readers.columns import candidates
from ..data.readers.predictions import is_predictions, of_traced
from ..data.readers.table_formats import open_table
from ..data.traced_sets import TracedSet, is_trace_file
from ..decisions.metrics import MetricChoice, find_metric
from ..decisions.sensitivity import Sensitivity, measure_sensitivity
from .answer_runs import Runs, read_runs
from .same_rows import SAME_SET

if TYPE_CHECKING:
    from .model_under_test import ModelUnderTest


class OtherRuns(NamedTuple):
    """Retrainings of the model, and runs that only lend their spread."""

    reseeds: Sequence[Any] = ()
    lent: Sequence[Any] = ()

    def answered(self, test: TracedSet, subject: ModelUnderTest | None, noun: str = "reseed") -> OtherRuns:
        """Those of the runs that are models are run on the set."""

        def answers(run: Any, name: str) -> Any:
            if is_answers(run):
                return run
            if subject is None or test.inputs is None:
                raise InputError(
                    f"{run if isinstance(run, str | Path) else name} is no table of predictions. "
                    "A model can be a reseed only where the test set holds inputs to run it on."
                )
            return replace(subject.trace_with(run, test.inputs), name=name)

        return OtherRuns(*([answers(*each) for each in role] for role in self.named(noun)))

    def named(self, noun: str = "reseed") -> list[list[tuple[Any, str]]]:
        roles = (self.reseeds, noun), (self.lent, "lent run")
        return [[(run, f"{role} {n}") for n, run in enumerate(runs, start=1)] for runs, role in roles]

    def joined(self, other: OtherRuns) -> OtherRuns:
        """Lent runs are of one recipe, so two lists of them are never mixed."""
        return OtherRuns([*self.reseeds, *other.reseeds], self.lent or other.lent)


@dataclass(frozen=True)
class Judging:
    """What the user said of the metric and of the tables. `groups` and `weights` name columns."""

    reading: Reading
    groups: str | None
    metric: MetricChoice
    lower_is_better: bool
    threshold: Any
    weights: str | None

    @property
    def is_by_accuracy(self) -> bool:
        return self.metric in (None, "accuracy") and self.threshold is None

    @property
    def takes_bare_classes(self) -> bool:
        return find_metric(self.metric).needs == "classes" and self.threshold is None

    def read(self, sources: Sequence[Any]) -> Runs:
        return read_runs(sources, self.metric, self.reading, lower_is_better=self.lower_is_better)

    def is_of_classes(self, source: Any) -> bool:
        """Whether the source gives each input one class, as the proxies and the cleaning need."""
        table = open_table(source)
        if table is None or (self.metric is None and not candidates(table.titles, "sample")):
            return True
        runs = self.read([source])
        first = runs.tables[0]
        return runs.has_one_class_each and not (first.scale == "margins" and first.predictions is None)


class SetRuns:
    """`test` is a traced set or a table. The other runs are tables, traces, or arrays in the set's order."""

    def __init__(self, test: Any, others: OtherRuns, judging: Judging) -> None:
        self._judging = judging
        reseeds, lent = others.named()
        self.runs = judging.read([_as_table(*each, judging) for each in [(test, "test"), *reseeds, *lent]])
        self.model, *tables = self.runs.tables
        self.reseeds, self.lent = tables[: len(reseeds)], tables[len(reseeds) :]

    @classmethod
    def of_traced(cls, source: Any, test: TracedSet, others: OtherRuns, judging: Judging) -> SetRuns:
        """A trace's logits only stand in for a table's scores, so another metric takes the table itself."""
        needs_table = not judging.is_by_accuracy and test.inputs is None and is_predictions(source)
        runs = cls(source if needs_table else test, others, judging)
        if absent := len(test.trace) - len(runs.model):
            raise InputError(f"The other runs leave out {absent:,} rows of {test.name}. {SAME_SET}")
        return runs

    @property
    def predictions(self) -> dict[str, np.ndarray]:
        """Each reseed's classes, by its name."""
        return {each.name: each.answers for each in self.reseeds}

    def grouping(self, first_copies: np.ndarray | None = None) -> Grouping:
        runs, named = self.runs, self._judging.groups
        classes = [np.asarray(self.model.labels), self.model.answers] if runs.has_one_class_each else []
        errors = runs.errors(self.model)
        return choose_groups(runs.columns, named and runs.title(named), errors, classes, first_copies)

    def sensitivity(self, rows: np.ndarray, groups: np.ndarray | None) -> Sensitivity:
        """As in `compare`, the runs that chose a set are no references on it."""
        runs, judging = self.runs, self._judging
        try:
            (references, lent), note = runs.fresh([self.model, *self.reseeds], self.lent)
        except InputError as error:
            return Sensitivity(size=len(rows), groups=None, metric=runs.metric, reason=str(error))
        if not len(rows):
            return Sensitivity(size=0, groups=None, metric=runs.metric, reason="No input is left.")

        def answers(tables: list[AnswerTable]) -> list[Any]:
            return [runs.answers(t.take(rows), scores_needed=judging.threshold is not None) for t in tables]

        weights, (first, *reseeds) = runs.weights(judging.weights), answers(references)
        found = measure_sensitivity(
            None if runs.labels is None else runs.labels[rows],
            first,
            reseeds,
            groups,
            metric=runs.metric if judging.metric or runs.has_samples else None,
            noise_from=answers(lent),
            class_names=runs.class_names,
            threshold=judging.threshold,
            positive=runs.positive,
            weights=None if weights is None else weights[rows],
        )
        return replace(found, notes=(*found.notes, note)) if note else found


def is_answers(run: Any) -> bool:
    """Whether a run is given by what it answered, and not as a model."""
    is_trace = isinstance(run, Trace) or (isinstance(run, str | Path) and is_trace_file(as_path(run)))
    return is_trace or isinstance(run, list) or hasattr(run, "__array__") or open_table(run) is not None


def _as_table(run: Any, name: str, judging: Judging) -> Any:
    if isinstance(run, Trace):
        run = TracedSet.of(run, name)
    if isinstance(run, TracedSet):
        answers = of_traced(replace(run, class_names=judging.reading.known))
        if find_metric(judging.metric).needs != "probabilities":
            return answers
        if reason := run.trace.missing.get("probabilities"):
            raise InputError(f"This metric takes probabilities. {reason}")
        if run.trace.is_of_probabilities:
            return replace(answers, scores=as_probabilities(run.trace.logits), scale="probabilities")
        return answers
    if isinstance(run, str | Path):
        return run
    if (table := open_table(run, name)) is not None:
        return table
    values = as_array(run)
    if values.ndim == 2:
        prefix = "logit" if values.min() < 0 or not_summing_to_one(values).any() else "prob"
        classes = judging.reading.known or range(values.shape[1])
        titles = [f"{prefix}_{each}" for each in classes]
        if len(titles) != values.shape[1]:
            raise InputError(f"There are {len(titles)} classes, and {name} has the shape {values.shape}.")
    else:
        is_score = find_metric(judging.metric).needs != "values" and (values.dtype.kind == "f")
        titles = ["score" if is_score else "prediction"]
    return open_table(pd.DataFrame(values, columns=titles), name)
