"""What every check is given: a pipeline's outputs on the test set, and the runs to hold them against."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal

import numpy as np

from ..data import InputSet
from ..decisions import ModelAnswers
from ..decisions.comparison import Comparison
from ..decisions.metrics import METRICS, Metric, find_metric
from ..decisions.tally import metric_value
from ..decisions.verdicts import compare
from ..models.predictor import Outputs
from .inputs import Sets, label_of
from .pipeline import Pipeline, Served
from .relations import Sides
from .settings import Compare, Settings, Slices

# The keys of [compare]. A superseded run is only remembered, so that it never returns as a reseed.
Role = Literal["reseeds", "noise_from", "superseded"]


@dataclass(frozen=True)
class Run:
    name: str
    sha256: str
    role: Role
    answers: Served


@dataclass(frozen=True)
class Yardstick:
    """A metric on the test set. `named` is false for accuracy that nobody chose."""

    metric: Metric
    named: bool
    labels: np.ndarray
    options: dict[str, Any] = field(default_factory=dict)  # how the answers are read

    @property
    def needs_scores(self) -> bool:
        return self.metric.needs in ("scores", "probabilities") or self.options.get("threshold") is not None

    @property
    def counts_hits(self) -> bool:
        """Whether it is the share of the served answers that are right, as a search's recall is too."""
        return self.metric.name in ("accuracy", "score") and not self.needs_scores

    def given(self, answers: Served, name: str = "the artifact") -> ModelAnswers:
        return ModelAnswers(answers.classes, answers.scores if self.needs_scores else None, name)

    def value(self, answers: Served, rows: np.ndarray) -> float:
        """On these rows, or NaN if they cannot give one."""
        if self.counts_hits:
            return float(np.mean(answers.classes[rows] == self.labels[rows])) if len(rows) else np.nan
        if self.metric.classes != "together" and len(np.unique(self.labels[rows])) < 2:
            return np.nan
        return metric_value(self.labels[rows], self.given(answers[rows]), self.metric, **self.options)

    def compare(self, old: ModelAnswers, new: ModelAnswers, **more: Any) -> Comparison:
        metric = self.metric if self.named else None
        labels = (
            None if self.metric.needs == "own scores" else self.labels
        )  # a search's answers are its scores
        return compare(labels, old, new, metric=metric, **self.options, **more)


@dataclass(frozen=True, eq=False)
class Trial:
    """The artifact, or one of its mutants.

    `runs` are those to judge against, a reference first. There are none without a fitting baseline.
    `chose_the_set` says that this is the baseline's own artifact, and that the test set was chosen with it.
    """

    settings: Settings
    sets: Sets
    sides: Mapping[str, Sides]
    pipeline: Pipeline
    outputs: Outputs
    runs: Sequence[Run] = ()
    chose_the_set: bool = False

    @property
    def test(self) -> InputSet:
        return self.sets.test

    @cached_property
    def answers(self) -> Served:
        return self.pipeline.answers(self.outputs, self.test)

    @cached_property
    def listed_answers(self) -> Served:
        """Also those on the rows that no check counts."""
        return self.answers if self.sets.listed is self.test else self.pipeline.served(self.sets.listed)

    @property
    def before(self) -> Served | None:
        """Other runs would be no fair match for one that chose the set, and no model is worse than itself."""
        if self.chose_the_set:
            return self.answers
        return self.runs[0].answers if self.runs else None

    @cached_property
    def compared_by(self) -> Yardstick:
        table = self.settings.compare or Compare()
        return self.yardstick(table.metric, table)

    @cached_property
    def judged_by(self) -> Yardstick:
        """The metric that [compare] names, or else that of the first floor."""
        slices = self.settings.slices
        if slices and slices.floors and not self.compared_by.named:
            return self.yardstick(next(iter(slices.floors)), slices)
        return self.compared_by

    def yardstick(self, name: str | None, owner: Compare | Slices) -> Yardstick:
        """The `owner` is the table that names the metric. Without a positive class, it takes the other's."""
        settings, table = self.settings, self.settings.compare or Compare()
        if settings.retrieval:
            recall = replace(METRICS["score"], title=f"recall at {settings.retrieval.k}", in_points=True)
            return Yardstick(recall, True, self.test.labels)
        metric = find_metric(name, table.lower_is_better and name == table.metric)
        tables = filter(None, (owner, table, settings.slices))
        positive = next((each.positive for each in tables if each.positive is not None), None)
        options = {
            "class_names": self.test.class_names,
            "positive": None if positive is None else label_of(positive, self.test, "positive"),
            "threshold": table.threshold if metric.needs == "classes" or name == table.metric else None,
        }
        return Yardstick(metric, name is not None, self.test.labels, options)

    def with_pipeline(self, pipeline: Pipeline) -> "Trial":
        return replace(self, pipeline=pipeline, outputs=pipeline.outputs(self.test), chose_the_set=False)
