"""A metric of the one list, as the gate applies it to its test set."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from ..data import InputError, InputSet
from ..decisions import ModelAnswers
from ..decisions.comparison import Comparison
from ..decisions.metrics import METRICS, Metric, find_metric
from ..decisions.tally import metric_value
from ..decisions.verdicts import compare
from .inputs import label_of
from .pipeline import Served
from .settings import Compare, Settings, Slices


@dataclass(frozen=True)
class Yardstick:
    """`named` is false for accuracy that nobody chose. `options` say how the answers are read."""

    metric: Metric
    named: bool
    labels: np.ndarray | None  # None for a search, whose answers are their own scores
    options: dict[str, Any] = field(default_factory=dict)

    @property
    def needs_scores(self) -> bool:
        return self.metric.needs in ("scores", "probabilities") or self.options.get("threshold") is not None

    def given(self, answers: Served, name: str = "the artifact") -> ModelAnswers:
        return ModelAnswers(answers.classes, answers.scores if self.needs_scores else None, name)

    def value(self, answers: Served, rows: np.ndarray) -> float:
        """On these rows, or NaN if they cannot give one."""
        assert self.labels is not None
        if self.metric.classes != "together" and len(np.unique(self.labels[rows])) < 2:
            return np.nan
        return metric_value(self.labels[rows], self.given(answers[rows]), self.metric, **self.options)

    def compare(self, old: ModelAnswers, new: ModelAnswers, **more: Any) -> Comparison:
        metric = self.metric if self.named else None
        return compare(self.labels, old, new, metric=metric, **self.options, **more)


def yardstick(
    name: str | None, owner: Compare | Slices | None, settings: Settings, test: InputSet
) -> Yardstick:
    """The `owner` is the table that names the metric. If it has no positive class, the other's is taken."""
    if settings.retrieval:
        return Yardstick(replace(METRICS["score"], title=f"recall at {settings.retrieval.k}"), True, None)
    table = settings.compare or Compare()
    metric = find_metric(name, table.lower_is_better and name == table.metric)
    if metric.needs in ("values", "own scores"):
        raise InputError(
            f"The gate runs classifiers and searches. For the {metric.title}, write each model's answers to "
            "a table, and run adequacy compare."
        )
    tables = filter(None, (owner, settings.compare, settings.slices))
    positive = next((each.positive for each in tables if each.positive is not None), None)
    options = {
        "class_names": test.class_names,
        "positive": None if positive is None else label_of(positive, test, "positive"),
        "threshold": table.threshold if metric.needs == "classes" or name == table.metric else None,
    }
    return Yardstick(metric, name is not None, test.labels, options)
