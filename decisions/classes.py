"""Bring labels, predicted classes and class scores, in the forms that users have, to one numbering."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import softmax

from ..data.arrays import as_array
from ..data.classes import listing, match_classes, matches, told_apart, usual_positive
from ..data.errors import InputError
from ..data.probabilities import not_summing_to_one
from .metrics import Metric

CLEARLY_LOWER = 5  # standard errors, by which not even a useless model's scores point the wrong way


@dataclass(frozen=True)
class ModelAnswers:
    """What a model served, apart from its scores. Either may be None. Messages call the model `name`."""

    predictions: Any = None
    scores: Any = None
    name: str | None = None


class Classes:
    """Numbers the classes as they are met. The first `labelled` of the `names` occur as a label."""

    def __init__(self, labels: Any, class_names: Sequence[Any] | None, positive: Any) -> None:
        self._given = None if class_names is None else told_apart(class_names)
        codes, self._values = distinct_classes(labels, "the labels")
        numbers, self.names = match_classes(self._named(self._values))
        self.labels, self.labelled = numbers[codes], len(self.names)
        self._order_is_shown = False
        self.named_positive = None if positive is None else self._find(positive)

    @property
    def positive(self) -> int | None:
        """The class that was named or, of two classes, the second."""
        if self.named_positive is None and self.labelled == 2:
            order = self._given if self._given and set(self._given) == set(self.names[:2]) else self.names
            return self.names.index(order[1])
        return self.named_positive

    @property
    def _positive_is_assumed(self) -> bool:
        if self.named_positive is not None or self.positive is None:
            return False
        return self.names[self.positive] != usual_positive(self.names[:2])

    def refuse_doubtful_positive(self) -> None:
        """Of "fraud" and "honest", the second is not the one that a precision is wanted for."""
        if self._positive_is_assumed and np.mean(self.labels == self.positive) > 0.5:
            raise InputError(f"Which of {listing(self.names[:2])} is the positive class? {_NAME_IT}")

    def predictions(self, model: ModelAnswers, threshold: Any) -> np.ndarray:
        """The served classes or, where there are none or a threshold is given, those that the scores give."""
        model = self._told_apart(model, threshold is not None)
        if model.predictions is not None and threshold is None:
            codes, values = distinct_classes(model.predictions, str(model.name))
            return self._numbers(self._named(values), model)[codes]
        scores = finite_numbers(_scores_of(model, "A threshold"), model, allow_minus_infinity=True)
        if scores.ndim == 2 and threshold is None:
            return self._columns(model)[scores.argmax(1)]
        positive = self._one_of_two(model)
        scores = scores if scores.ndim == 1 else self.scores(model, None)[:, positive]
        return np.where(reach_threshold(scores, threshold, model), positive, 1 - positive)

    def scores(self, model: ModelAnswers, metric: Metric | None) -> np.ndarray:
        """One column for each class that is known so far. Logits become probabilities."""
        model = self._told_apart(model, True)
        scores = _scores_of(model, f"The {metric.title}" if metric else "A threshold")
        scores = finite_numbers(scores, model, allow_minus_infinity=scores.ndim == 2).astype(float)
        needs_probabilities = metric is not None and metric.needs == "probabilities"
        if scores.ndim == 1:
            if needs_probabilities:
                require_probabilities(scores, model)
            return np.stack([1 - scores, scores] if self._one_of_two(model) else [scores, 1 - scores], 1)
        columns = self._columns(model)
        if scores.min() < 0 or scores.max() > 1:
            scores = softmax(scores, axis=1)
        elif needs_probabilities and (rows := np.flatnonzero(not_summing_to_one(scores))).size:
            raise InputError(f"The probabilities of {model.name} do not sum to 1 in row {rows[0]}.")
        ordered = np.zeros((len(scores), len(self.names)))
        ordered[:, columns] = scores
        return ordered

    def _told_apart(self, model: ModelAnswers, score_wanted: bool) -> ModelAnswers:
        """For two classes, one column in floating point is a score, unless it holds just the classes."""
        if model.scores is None and self.labelled <= 2 and (score_wanted or is_fractional(model.predictions)):
            column = as_array(model.predictions)
            if column.dtype.kind == "f":
                return ModelAnswers(None, column, model.name)
        return model

    def _one_of_two(self, model: ModelAnswers) -> int:
        """The class that a single score is for."""
        if self.labelled != 2 or self.positive is None:
            raise InputError(
                f"A single score or a threshold takes two classes, and the labels have {self.labelled}. "
                f"Give the predicted classes of {model.name}, or a column of scores for each class."
            )
        scores = as_array(model.scores)
        if scores.size == len(scores) and not self._order_is_shown:
            own = self.labels == self.positive
            error = scores.std() * np.sqrt(1 / own.sum() + 1 / (~own).sum())
            allowed = 0 if self._positive_is_assumed else CLEARLY_LOWER * error
            if scores[~own].mean() - scores[own].mean() > allowed:
                raise InputError(
                    f"The scores of {model.name} are lower for {self.names[self.positive]!r} than for the "
                    f"other class. Which class are they for? {_NAME_IT} Or give both classes' scores."
                )
            self._order_is_shown = True
        return self.positive

    def _columns(self, model: ModelAnswers) -> np.ndarray:
        """The class of each column of scores: by its heading, by `class_names` or by its number."""
        width, labelled = np.shape(model.scores)[1], self.names[: self.labelled]
        if isinstance(model.scores, pd.DataFrame):
            titles = headings(model.scores)
            if len(matches(labelled, titles)) == len(labelled):
                return self._numbers(titles, model)
        if self._given is not None and len(self._given) == width:
            return self._numbers(self._given, model)
        if _are_places(self._values, width):
            return self._numbers(self._named(range(width)), model)
        # scikit-learn sorts the classes. The first model's hits show whether these columns do too.
        if width == self.labelled and not self._order_is_shown:
            picks = as_array(model.scores).argmax(1)
            confusion = np.bincount(picks * width + self.labels, minlength=width**2).reshape(width, width)
            self._order_is_shown = confusion.trace() >= 0.9 * confusion.max(1).sum()
        if width != self.labelled or not self._order_is_shown:
            raise InputError(
                f"Which class is each of the {width} columns of {model.name} for, among "
                f"{listing(labelled, 5)}? Give `class_names`: the class of each column, in order."
            )
        return np.arange(width)

    def _numbers(self, names: Sequence[str], model: ModelAnswers) -> np.ndarray:
        if tuple(names) == self.names:
            return np.arange(len(names))
        numbers, self.names = match_classes(names, self.names)
        if self.labelled > 1 and numbers.min() >= self.labelled:
            raise InputError(
                f"The classes of {model.name} ({listing(names, 5)}) are none of the labels' "
                f"({listing(self.names[: self.labelled], 5)}). Name them alike, or give `class_names`."
            )
        return numbers

    def _named(self, values: Sequence[Any]) -> list[str]:
        given, texts = self._given, [str(value) for value in values]
        if given is None or (not _are_places(values, len(given)) and set(texts) <= set(given)):
            return texts
        return [given[value] if _are_places([value], len(given)) else str(value) for value in values]

    def _find(self, positive: Any) -> int:
        name = self._named([int(positive) if isinstance(positive, bool | np.integer) else positive])[0]
        if name not in (found := matches([name], self.names)):
            raise InputError(f"The positive class {name!r} is none of the labels: {listing(self.names)}.")
        return found[name]


_NAME_IT = "Name it with `positive` (--positive)."


def headings(scores: pd.DataFrame) -> list[str]:
    """The classes that the columns are named for."""
    return scores.columns.astype(str).str.replace("^(?:prob|logit)_", "", regex=True).tolist()


def is_fractional(values: Any) -> bool:
    if getattr(getattr(values, "dtype", None), "kind", "f") != "f":  # a long column of text is not copied
        return False
    numbers = as_array(values)
    return numbers.dtype.kind == "f" and bool((numbers % 1 > 0).any())


def finite_numbers(values: Any, model: ModelAnswers, allow_minus_infinity: bool = False) -> np.ndarray:
    """Minus infinity is the logit of a class that is ruled out."""
    numbers = as_array(values)
    if numbers.dtype.kind not in "fiub":
        raise InputError(f"The values of {model.name} must be numbers, and are of type {numbers.dtype}.")
    table = numbers.reshape(len(numbers), -1)
    finite = np.isfinite(table.max(1)) if allow_minus_infinity else np.isfinite(table).all(1)
    if (broken := np.flatnonzero(~finite)).size:
        raise InputError(
            f"The values of {model.name} hold NaN or infinity in {len(broken):,} rows. "
            f"The first is row {broken[0]}. Correct them, or leave those rows out for every model."
        )
    return numbers


def reach_threshold(scores: np.ndarray, threshold: Any, model: ModelAnswers) -> np.ndarray:
    """Without a threshold, a probability must be over a half, as in scikit-learn."""
    if threshold is None:
        if scores.min() < 0 or scores.max() > 1:
            raise InputError(
                f"The scores of {model.name} are no probabilities, so they give no class by themselves. "
                "Give a `threshold` (--threshold), or choose a metric of scores, such as roc_auc."
            )
        return scores > 0.5
    if np.shape(threshold) not in ((), scores.shape[1:]) or not np.isfinite(threshold).all():
        raise InputError("The threshold is one number or, with several labels, one for each label.")
    return scores >= threshold


def require_probabilities(scores: np.ndarray, model: ModelAnswers) -> None:
    if scores.min() < 0 or scores.max() > 1:
        raise InputError(
            f"This metric takes probabilities, and the scores of {model.name} run from {scores.min():g} to "
            f"{scores.max():g}. Give probabilities, or choose a metric of ranks, such as roc_auc."
        )


def _scores_of(model: ModelAnswers, user: str) -> np.ndarray:
    if model.scores is None:
        raise InputError(
            f"{user} takes scores, and {model.name} has only predicted classes. Give its scores, or choose "
            "a metric of classes, such as f1 or balanced_accuracy, with no threshold."
        )
    scores = as_array(model.scores)
    return scores.reshape(-1) if scores.size == len(scores) else scores


def distinct_classes(column: Any, whose: str) -> tuple[np.ndarray, list[Any]]:
    """Each row's place among the distinct values, and those values in order. Whole numbers become `int`."""
    if not isinstance(getattr(column, "dtype", None), pd.CategoricalDtype):
        column = as_array(column)
        if column.shape[1:] not in ((), (1,)):
            raise InputError(f"In {whose}, each input must have one class, and the shape is {column.shape}.")
        column = column.reshape(-1)
    codes, distinct = pd.factorize(column, sort=True)
    if (missing := np.flatnonzero(codes < 0)).size:
        raise InputError(f"In {whose}, {len(missing):,} rows have no class. The first is row {missing[0]}.")
    values = distinct.tolist()
    if odd := next((value for value in values if isinstance(value, float) and not value.is_integer()), None):
        raise InputError(
            f"In {whose}, {odd:g} is no class. For a regression, name a metric such as mae or rmse. "
            "The scores of more than two classes need a column for each class."
        )
    return codes, [int(value) if isinstance(value, float | bool) else value for value in values]


def _are_places(values: Sequence[Any], count: int) -> bool:
    return all(isinstance(value, int) and 0 <= value < count for value in values)
