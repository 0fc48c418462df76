"""Read several models' predictions on one test set, and bring them into the same rows and classes."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ..data.classes import as_number, listing, matches
from ..data.errors import InputError
from ..data.files import as_path
from ..data.readers.predictions import read_predictions
from ..data.traced_sets import TracedSet, is_trace_file, load_trace

ID_COLUMNS = ("id", "path")
SAME_SET = "Run every model on the same test set."


def read_prediction_file(source: str | Path, *, labels_needed: bool) -> TracedSet:
    """Read a table of predictions or a saved trace."""
    if not is_trace_file(path := as_path(source)):
        return read_predictions(source, labels_needed=labels_needed)
    traced = load_trace(path, str(source))
    if labels_needed and not traced.labelled:
        raise InputError(f"{source} has no array named 'labels'.")
    return traced


def aligned(reference: TracedSet, other: TracedSet, rows: np.ndarray | None = None) -> np.ndarray:
    """The answers of `other`, as `compare` takes them beside the labels and class names of `reference`.

    Classes are matched by name. Pass the `matching_rows` if they are at hand.
    """
    rows = matching_rows(reference, other) if rows is None else rows
    if (absent := rows < 0).any():
        raise InputError(f"{other.name} leaves out {absent.sum():,} rows of {reference.name}. {SAME_SET}")
    numbers, names = _matching_classes(reference, other)
    if other.labelled and reference.labelled:
        _require_same_labels(reference, other, rows, numbers)
    if np.array_equal(numbers, np.arange(reference.trace.class_count)):
        return other.trace.answers[rows]
    if not np.isfinite(other.trace.logits.max(initial=0)):
        raise InputError(f"The scores in {other.name} hold NaN or infinity.")
    return (numbers if numbers.min() >= 0 else names)[other.trace.predictions[rows]]


def matching_rows(reference: TracedSet, other: TracedSet) -> np.ndarray:
    """For each row of `reference`, the row of `other`: by id where both have one, and otherwise by position.

    It is -1 for a row that a cleaned list leaves out.
    """
    if not (column := _id_column(reference, other)):
        partial = is_partial(reference) + is_partial(other)
        if partial == 2 or (partial and len(reference.trace) != len(other.trace)):
            return _by_key(reference, other, "row number", reference.indices, other.indices)
        if len(reference.trace) != len(other.trace):
            raise InputError(
                f"{reference.name} has {len(reference.trace):,} rows, and {other.name} has "
                f"{len(other.trace):,}. {SAME_SET}"
            )
        return np.arange(len(other.trace))
    return _by_key(reference, other, column, reference.metadata[column], other.metadata[column])


def is_partial(traced: TracedSet) -> bool:
    """Whether it holds only some of its file's rows, as a cleaned list does."""
    return "dataset_index" in traced.metadata


def ids_of(traced: TracedSet) -> np.ndarray | None:
    return traced.metadata[column].to_numpy() if (column := _id_column(traced)) else None


def _id_column(*sets: TracedSet) -> str | None:
    return next((name for name in ID_COLUMNS if all(name in each.metadata for each in sets)), None)


def _by_key(reference: TracedSet, other: TracedSet, key: str, *columns: Any) -> np.ndarray:
    indices: list[Any] = [pd.Index(column) for column in columns]
    ours, theirs = indices
    if ours.dtype != theirs.dtype and "O" in (ours.dtype.kind, theirs.dtype.kind):
        # A spreadsheet turns 007 into 7, and a Parquet file may keep it as text.
        numbers = [pd.Index(pd.to_numeric(each, errors="coerce")) for each in (ours, theirs)]
        whole = not any(each.hasnans for each in numbers)
        ours, theirs = numbers if whole else (ours.astype(str), theirs.astype(str))
    if ours.equals(theirs):
        return np.arange(len(ours))
    for traced, keys in ((reference, ours), (other, theirs)):
        if not keys.is_unique:
            raise InputError(
                f"{traced.name} has the {key} {keys[keys.duplicated()].tolist()[0]!r} more than once, so its "
                f"rows cannot be matched. Give each input its own {key}."
            )
    rows = theirs.get_indexer(ours)
    unmatched = np.bincount(rows + 1, minlength=len(theirs) + 1)[1:] == 0
    causes = [
        f"{lacks.name} lacks {len(keys):,} of the {key}s of {has.name}: {listing(keys[:4].tolist(), 3)}."
        for has, lacks, keys in ((reference, other, ours[rows < 0]), (other, reference, theirs[unmatched]))
        if len(keys) and (not is_partial(lacks) or unmatched.all())
    ]
    if causes:
        raise InputError(f"{' '.join(causes)} {SAME_SET}")
    return rows


def _matching_classes(reference: TracedSet, other: TracedSet) -> tuple[np.ndarray, np.ndarray]:
    """For each class of `other`, its number in `reference` (-1 if it has none there) and its name."""
    ours, theirs = (list(map(each.class_name, range(each.trace.class_count))) for each in (reference, other))
    if not (reference.class_names and other.class_names) and None in map(as_number, [*ours, *theirs]):
        theirs = [*ours, *theirs[len(ours) :]][: len(theirs)]  # a trace with no names has only its order
    found = matches(theirs, ours)
    if not found:
        raise InputError(
            f"The classes of {other.name} ({listing(theirs, 5)}) are none of those of {reference.name} "
            f"({listing(ours, 5)}). Name them alike."
        )
    names = [ours[found[name]] if name in found else name for name in theirs]
    return np.array([found.get(name, -1) for name in theirs]), np.array(names, object)


def _require_same_labels(
    reference: TracedSet, other: TracedSet, rows: np.ndarray, numbers: np.ndarray
) -> None:
    ours, theirs = reference.trace.labels, other.trace.labels[rows]
    if not (differing := np.flatnonzero(ours != numbers[theirs])).size:
        return
    row, column = differing[0], _id_column(reference, other)
    where = (
        f"{column} {reference.metadata[column].iloc[row]}" if column else f"input {reference.indices[row]}"
    )
    remedy = (
        "Give both the same labels."
        if column
        else "If the rows are in another order, give both an id column."
    )
    raise InputError(
        f"{reference.name} and {other.name} differ in {len(differing):,} of their labels. "
        f"The first is that of {where}: {reference.class_name(int(ours[row]))!r} and "
        f"{other.class_name(int(theirs[row]))!r}. {remedy}"
    )
