"""Bring labels and models' answers, in the forms that users have them, to one numbering of the classes."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from ..data.arrays import as_array
from ..data.classes import folded, listing
from ..data.errors import InputError

SCORE_PREFIXES = "^(?:prob|logit)_"
FEW_ERRORS = 25  # with fewer, two real trainings now and then predict alike


@dataclass(frozen=True)
class Answers:
    """Classes are numbered as in `names`. The first `labelled` of them are those that occur as a label."""

    labels: np.ndarray
    predictions: np.ndarray  # one row per model
    names: tuple[str, ...]
    labelled: int

    @cached_property
    def wrong(self) -> np.ndarray:
        return self.predictions != self.labels


def read_answers(labels: Any, models: Mapping[str, Any], class_names: Sequence[Any] | None) -> Answers:
    """`models` maps what a message should call each model to its predicted classes or its scores."""
    _refuse_reordered({"the labels": labels, **models})
    given = None if class_names is None else [str(name) for name in class_names]
    codes, values = _classes(_column(as_array(labels), "The labels"), "the labels")
    names = _named(values, given)
    numbers = {name: number for number, name in enumerate(dict.fromkeys(names))}
    codes, labelled = np.array([numbers[name] for name in names], np.intp)[codes], len(numbers)
    spellings = {folded(name): name for name in numbers}

    rows = []
    for model, answers in models.items():
        table = as_array(answers)
        if table.shape[:1] != codes.shape:
            raise InputError(
                f"There are {len(codes):,} labels, and {model} has {len(np.atleast_1d(table)):,} rows. "
                "Run every model on the same test set."
            )
        if table.ndim == 2 and table.shape[1] > 1:
            picks, picked = _best(table, model), _score_columns(answers, table.shape[1], values, given)
            if picked is None:
                # scikit-learn sorts the classes. The first model's hits show whether these columns do too.
                if table.shape[1] != labelled or not (rows or _in_order(picks, codes, labelled)):
                    raise InputError(
                        f"Which class is each of the {table.shape[1]} columns of {model} for, among "
                        f"{listing(names, 5)}? Give `class_names`: the class of each column, in order."
                    )
                picked = names
        else:
            picks, found = _classes(_column(table, f"The answers of {model}"), model)
            picked = _named(found, given)
        picked = [name if name in numbers else spellings.get(folded(name), name) for name in picked]
        own = np.array([numbers.setdefault(name, len(numbers)) for name in picked], np.intp)
        if labelled > 1 and own.min(initial=labelled) >= labelled:
            raise InputError(
                f"The classes of {model} ({listing(picked, 5)}) are none of the labels' "
                f"({listing(names, 5)}). Name them alike, or give `class_names`."
            )
        rows.append(own[picks])
    return Answers(codes, np.stack(rows), tuple(numbers), labelled)


def with_reseeds(model: str, answers: Any, reseeds: Any) -> dict[str, Any]:
    """The answers of the model and of its reseeds, by what a message should call each."""
    reseeds = [] if reseeds is None else list(reseeds)
    if reseeds and np.isscalar(reseeds[0]):
        raise InputError("`reseeds` is a list with each reseed's predictions or scores, even for one reseed.")
    return {model: answers} | {f"reseed {place}": each for place, each in enumerate(reseeds, 1)}


def refuse_copies(models: Mapping[str, Any], read: Answers) -> None:
    """`models` are the first ones of `read`, as the user gave them."""
    for (one, (first, given)), (other, (second, again)) in combinations(enumerate(models.items()), 2):
        if not np.array_equal(read.predictions[one], read.predictions[other]):
            continue
        scored = all(np.shape(each)[1:] > (1,) for each in (given, again))
        if scored and not np.array_equal(as_array(given), as_array(again)):
            continue
        message = (
            f"{second.capitalize()} gives exactly the answers of {first}, so it shows no retraining noise. "
            "Train it with another seed. If the seed changes nothing in your training, leave the reseeds "
            "out and say that nothing was retrained."
        )
        if scored or given is again or read.wrong[one].sum() >= FEW_ERRORS:
            raise InputError(message)
        warnings.warn(message, stacklevel=3)


def _refuse_reordered(columns: Mapping[str, Any]) -> None:
    indexed = [
        (name, each.index) for name, each in columns.items() if isinstance(each, pd.Series | pd.DataFrame)
    ]
    for (first, one), (second, other) in combinations(indexed, 2):
        if len(one) == len(other) and not one.equals(other) and one.is_unique and one.isin(other).all():
            raise InputError(
                f"The index of {second} is that of {first} in another order, and rows match by position. "
                "Sort them alike, or pass arrays if the positions are right."
            )


def _column(values: np.ndarray, what: str) -> np.ndarray:
    if not values.ndim or values.shape[1:] not in ((), (1,)):
        raise InputError(f"{what} must be one class for each input, and their shape is {values.shape}.")
    return values.reshape(-1)


def _classes(column: np.ndarray, whose: str) -> tuple[np.ndarray, list[Any]]:
    """Each row's place among the distinct values, and those values in order. Whole numbers become `int`."""
    codes, distinct = pd.factorize(column, sort=True)
    if (missing := np.flatnonzero(codes < 0)).size:
        raise InputError(f"In {whose}, {len(missing):,} rows have no class. The first is row {missing[0]}.")
    values = distinct.tolist()
    if odd := next((value for value in values if isinstance(value, float) and not value.is_integer()), None):
        raise InputError(
            f"In {whose}, {odd:g} is no class. Scores need a column for each class: for one probability p, "
            "pass the columns 1 - p and p."
        )
    return codes, [int(value) if isinstance(value, float | bool) else value for value in values]


def _named(values: Sequence[Any], class_names: Sequence[str] | None) -> list[str]:
    if class_names is None or (_beyond(values, class_names) and set(map(str, values)) <= set(class_names)):
        return [str(value) for value in values]
    places = range(len(class_names))
    return [
        class_names[value] if isinstance(value, int) and value in places else str(value) for value in values
    ]


def _beyond(values: Sequence[Any], columns: Sequence[Any]) -> bool:
    return not all(isinstance(value, int) and 0 <= value < len(columns) for value in values)


def _best(scores: np.ndarray, model: str) -> np.ndarray:
    if scores.dtype.kind not in "fiub":
        raise InputError(f"The scores of {model} must be numbers, and they are of type {scores.dtype}.")
    picks = scores.argmax(1)  # NaN wins it
    if (broken := np.flatnonzero(~np.isfinite(scores[np.arange(len(scores)), picks]))).size:
        raise InputError(
            f"The scores of {model} hold NaN or infinity in {len(broken):,} rows. "
            f"The first is row {broken[0]}."
        )
    return picks


def _score_columns(
    scores: Any, width: int, labels: Sequence[Any], class_names: Sequence[str] | None
) -> list[str] | None:
    """The class of each column: by its heading, by `class_names` or by its number."""
    if isinstance(scores, pd.DataFrame):
        headings = scores.columns.astype(str).str.replace(SCORE_PREFIXES, "", regex=True).tolist()
        if set(_named(labels, class_names)) <= set(headings):
            return headings
    if class_names is not None and len(class_names) == width:
        return list(class_names)
    return None if _beyond(labels, range(width)) else _named(range(width), class_names)


def _in_order(picks: np.ndarray, labels: np.ndarray, classes: int) -> bool:
    confusion = np.bincount(picks * classes + labels, minlength=classes**2).reshape(classes, classes)
    return confusion.trace() >= 0.9 * confusion.max(1).sum()
