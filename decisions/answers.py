"""The labels and several models' answers, in the form that a metric takes."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from ..data.arrays import as_array, as_pandas
from ..data.errors import InputError
from .classes import (
    Classes,
    ModelAnswers,
    finite_numbers,
    headings,
    reach_threshold,
    require_probabilities,
)
from .metrics import METRICS, Metric, MetricChoice, find_metric

THE_LABELS = ModelAnswers(name="the labels")


@dataclass(frozen=True)
class Column:
    """What a metric takes at once: the whole task, or one class or label against the rest."""

    name: str
    labels: np.ndarray
    answers: np.ndarray  # one row per model
    rows: np.ndarray | slice


@dataclass(frozen=True)
class Answers:
    """`names` are those of the classes, of which the first `labelled` occur, or those of several labels."""

    metric: Metric
    models: tuple[str, ...]
    labels: np.ndarray
    answers: np.ndarray  # one row per model
    names: tuple[str, ...] = ()
    labelled: int = 0
    positive: int | None = None
    sampling: np.ndarray | None = None  # the variance of each mean score, where inputs have several samples

    @property
    def has_several_labels(self) -> bool:
        return bool(self.names) and not self.labelled

    @property
    def is_averaged(self) -> bool:
        """Whether the metric is the mean over classes or labels."""
        return self.has_several_labels or (self.metric.classes != "together" and self.positive is None)

    def columns(self) -> Iterator[Column]:
        labels, answers, every = self.labels, self.answers, slice(None)
        if self.has_several_labels:
            for place, name in enumerate(self.names):
                true, said = labels[:, place], answers[:, :, place]
                if self.metric.needs == "probabilities":
                    true, said = true.astype(np.intp), np.stack([1 - said, said], -1)
                yield Column(name, true, said, every)
                if self.metric is METRICS["balanced_accuracy"]:
                    yield Column(f"not {name}", ~true, ~said, every)
        elif self.metric.classes == "together":
            yield Column("", labels, answers, every)
        else:
            for place in range(len(self.names)) if self.positive is None else [self.positive]:
                if self.metric.needs == "scores":
                    yield Column(self.names[place], labels == place, answers[:, :, place], every)
                else:  # true negatives count in none of these metrics, and many classes make many of them
                    rows = np.flatnonzero((labels == place) | (answers == place).any(0))
                    yield Column(self.names[place], labels[rows] == place, answers[:, rows] == place, rows)

    def errors(self, model: int) -> np.ndarray:
        """How far off the model is on each input. For the user's own function, that is not known."""
        labels, answers = self.labels, self.answers[model]
        if self.metric.needs == "anything":
            return np.zeros(len(labels))
        if self.metric.needs == "own scores":
            return -answers if self.metric.higher_is_better else answers
        if not self.labelled:
            return np.abs(answers.astype(float) - labels).reshape(len(labels), -1).sum(1)
        return answers != labels if answers.ndim == 1 else -answers[np.arange(len(labels)), labels]

    def shown(self, model: int | None, rows: np.ndarray) -> Any:
        """The labels, or a model's answers, as a person reads them. A score is that of the true class."""
        values = (self.labels if model is None else self.answers[model])[rows]
        names = np.array(self.names, object)
        if self.labelled and values.ndim == 2:
            return values[np.arange(len(rows)), self.labels[rows] if self.positive is None else self.positive]
        if values.ndim == 1:
            return names[values] if self.labelled else values
        if values.dtype == bool:
            return [", ".join(names[row]) for row in values]
        return [", ".join(f"{value:.3g}" for value in row) for row in values]


def read_answers(
    labels: Any,
    models: Sequence[tuple[str, Any]],
    metric: MetricChoice = None,
    *,
    class_names: Sequence[Any] | None = None,
    threshold: Any = None,
    positive: Any = None,
    weights: Any = None,
    lower_is_better: bool = False,
) -> Answers:
    """`models` pairs what a message should call each model with its answers. The rest is as in `compare`."""
    metric = find_metric(metric, lower_is_better)
    given = [with_name(answers, name) for name, answers in models]
    if labels is None and metric.needs not in ("own scores", "anything"):
        raise InputError(
            f'The {metric.title} takes labels. For each input\'s own score, the metric is "score".'
        )
    if weights is not None and metric.needs != "own scores":
        raise InputError(f'Only the metric "score" takes weights, and not the {metric.title}.')
    if threshold is not None and metric.needs != "classes":
        raise InputError(
            f"The {metric.title} takes no threshold. Leave it out, or choose a metric such as f1."
        )
    refuse_unpaired(as_pandas(labels), given)
    names = tuple(str(model.name) for model in given)
    if metric.needs == "own scores":
        return _own_scores(metric, given, weights)
    if metric.needs == "anything":
        answers = [as_array(_served(model)) for model in given]
        labels = np.full(len(answers[0]), None) if labels is None else as_array(labels)
        return Answers(metric, names, labels, _stacked(answers, given))
    if np.ndim(labels := as_pandas(labels)) == 2 and np.shape(labels)[1] > 1:
        return _several_labels(metric, labels, given, class_names, threshold)
    if metric.needs == "values":
        values = [_one_number_each(_served(model), model) for model in given]
        return Answers(metric, names, _one_number_each(labels, THE_LABELS), np.stack(values))

    classes = Classes(labels, class_names, positive)
    if metric.needs == "classes":
        answers = [classes.predictions(model, threshold) for model in given]
    else:
        answers = [classes.scores(model, metric) for model in given]
        answers = [np.pad(each, ((0, 0), (0, len(classes.names) - each.shape[1]))) for each in answers]
    has_positive = metric.classes == "positive"
    if has_positive and metric is not METRICS["roc_auc"]:  # which is the same for both classes
        classes.refuse_doubtful_positive()
    positive = classes.positive if has_positive else None
    return Answers(
        metric, names, classes.labels, np.stack(answers), classes.names, classes.labelled, positive
    )


def with_name(answers: Any, name: str) -> ModelAnswers:
    if isinstance(answers, ModelAnswers):
        return replace(answers, name=answers.name or name)
    answers = as_pandas(answers)
    answers = answers if hasattr(answers, "shape") else as_array(answers)
    if len(answers.shape) == 2 and answers.shape[1] > 1:
        return ModelAnswers(None, answers, name)
    return ModelAnswers(answers, None, name)


def _served(model: ModelAnswers) -> Any:
    return model.scores if model.predictions is None else model.predictions


def refuse_unpaired(labels: Any, models: Sequence[ModelAnswers]) -> None:
    columns = [(each.name, part) for each in models for part in (each.predictions, each.scores)]
    columns = [(name, part) for name, part in [("the labels", labels), *columns] if part is not None]
    (first, count), *others = ((name, (np.shape(part) or (1,))[0]) for name, part in columns)
    for name, rows in others:
        if rows != count:
            expected = f"There are {count:,} labels" if labels is not None else f"{first} has {count:,} rows"
            raise InputError(
                f"{expected}, and {name} has {rows:,} rows. Run every model on the same test set."
            )
    if not count:
        raise InputError("A test set of 0 inputs is too small to decide anything.")
    indexed = [(name, part.index) for name, part in columns if isinstance(part, pd.Series | pd.DataFrame)]
    for (first, one), (second, other) in combinations(indexed, 2):
        if not one.equals(other) and one.is_unique and one.isin(other).all():
            raise InputError(
                f"The index of {second} is that of {first} in another order, and rows match by position. "
                "Sort them alike, or pass arrays if the positions are right."
            )


def _stacked(answers: Sequence[np.ndarray], models: Sequence[ModelAnswers]) -> np.ndarray:
    for each, model in zip(answers, models, strict=True):
        if each.shape != answers[0].shape:
            raise InputError(
                f"The answers of {model.name} have the shape {each.shape}, and those of {models[0].name} "
                f"{answers[0].shape}. Give every model's answers in the same form."
            )
    return np.stack(answers)


def _one_number_each(values: Any, model: ModelAnswers) -> np.ndarray:
    numbers = finite_numbers(values, model)
    if numbers.size != len(numbers):
        raise InputError(f"Each input takes one number, and the shape of {model.name} is {numbers.shape}.")
    return numbers.reshape(-1).astype(float)


def _own_scores(metric: Metric, models: Sequence[ModelAnswers], weights: Any) -> Answers:
    """Several samples of an input give their mean. Uneven numbers of them come as a masked array."""
    means, variances, passes = [], [], True
    for model in models:
        given = _served(model)
        scores = finite_numbers(given.filled(0) if np.ma.isMaskedArray(given) else given, model).astype(float)
        mask = np.ma.getmaskarray(given) if np.ma.isMaskedArray(given) else False
        samples = np.ma.array(scores, mask=mask).reshape(len(scores), -1)
        counts = samples.count(1)
        if not counts.all():
            raise InputError(f"In {model.name}, row {counts.argmin()} has no score.")
        means.append(samples.mean(1).filled())
        if counts.max() > 1:  # an input with one sample is taken to vary as the others do
            within = samples.var(1, ddof=1)
            variances.append(within.filled(within.mean()) / counts)
        passes &= bool(np.isin(scores, (0, 1)).all())
    by = (
        np.ones(len(means[0]))
        if weights is None
        else _one_number_each(weights, ModelAnswers(name="the weights"))
    )
    if len(by) != len(means[0]) or by.min() < 0 or not by.any():
        raise InputError("Each input takes one weight of 0 or more, and not all of them can be 0.")
    return Answers(
        replace(metric, in_points=passes),
        tuple(str(model.name) for model in models),
        by,
        np.stack(means),
        sampling=np.mean(variances, axis=0) if variances else None,
    )


def _several_labels(
    metric: Metric, labels: Any, models: Sequence[ModelAnswers], names: Sequence[Any] | None, threshold: Any
) -> Answers:
    """Also a regression with several targets. Where every input has one label, the labels are one-hot."""
    true = finite_numbers(labels, THE_LABELS)
    if names is None:
        names = list(labels.columns) if isinstance(labels, pd.DataFrame) else range(true.shape[1])
    names = tuple(str(name) for name in names)
    if len(names) != true.shape[1]:
        raise InputError(f"There are {len(names)} class names for {true.shape[1]} columns of labels.")
    if metric.needs != "values":
        if not np.isin(true, (0, 1)).all():
            raise InputError("With several labels for an input, each must be 0 or 1.")
        if threshold is None and (true.sum(1) == 1).all():
            return read_answers(true.argmax(1), [("", each) for each in models], metric, class_names=names)
        true = true.astype(bool)

    answers = []
    for model in models:
        served = model.scores is None or (metric.needs in ("classes", "values") and threshold is None)
        said = finite_numbers(in_order(_served(model) if served else model.scores, names), model)
        if said.shape != true.shape:
            raise InputError(f"The labels have the shape {true.shape}, and {model.name} has {said.shape}.")
        if metric.needs in ("scores", "probabilities") and said.dtype.kind != "f":
            raise InputError(f"The {metric.title} takes scores, and {model.name} has only predicted labels.")
        if metric.needs == "probabilities":
            require_probabilities(said, model)
        if metric.needs == "classes":
            answers.append(reach_threshold(said, threshold, model))
        else:
            answers.append(said.astype(float))
    return Answers(metric, tuple(str(model.name) for model in models), true, np.stack(answers), names)


def in_order(answers: Any, names: Sequence[str]) -> Any:
    if isinstance(answers, pd.DataFrame):
        titles = dict(zip(headings(answers), answers, strict=True))
        if set(names) <= set(titles):
            return answers[[titles[name] for name in names]]
    return answers
