"""Pair the rows of several models' tables of answers on one test set."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from ..data.classes import listing
from ..data.errors import InputError
from ..data.readers.answer_tables import AnswerTable
from ..data.readers.cleaned_lists import FLAGS, PLACE
from ..data.readers.columns import candidates, plain
from ..data.readers.tables import INDEX

SAME_SET = "Run every model on the same test set."
FEWEST_VALUES = 5  # a column with fewer may have the same counts in two runs by chance
KEY = re.compile(r"(?i:(^|[\W_])(u?u?id|guid|key|idx|index|name|no|nr|number)$)|[a-z]I[dD]$|^[a-z]id$")
# Each run has its own of these.
NOT_A_KEY = ("run", "job", "request", "response", "trace", "prediction", "model", "rank")


def in_same_rows(
    tables: Sequence[AnswerTable], *, shared_only: bool = False
) -> tuple[list[AnswerTable], list[str]]:
    """The rows that all the tables keep, in the order of the first, and notes on how they were read.

    Only a cleaned list may lack rows of the others, unless the user asked for the `shared_only`.
    """
    first, *others = tables
    matched = [_matching_rows(first, other, shared_only) for other in others]
    places = np.array([np.arange(len(first)), *(rows for rows, _ in matched)])
    if not (places := places[:, (places >= 0).all(axis=0)]).size:
        raise InputError(f"No row of {first.name} is in all the other files. {SAME_SET}")
    keys = dict.fromkeys("their order" if key is None else repr(key) for _, key in matched)
    notes = [note for table in tables for note in table.notes]
    if keys:
        notes.append(f"Rows were paired by {' or '.join(keys)}.")
    if shared_only:
        lost = ", ".join(f"{len(table) - places.shape[1]:,} of {table.name}" for table in tables)
        notes.append(f"Compared the {places.shape[1]:,} inputs that all files have, and left out {lost}.")
    return [table.take(rows) for table, rows in zip(tables, places, strict=True)], list(dict.fromkeys(notes))


def _matching_rows(
    reference: AnswerTable, other: AnswerTable, shared_only: bool
) -> tuple[np.ndarray, str | None]:
    """For each row of `reference` the row of `other`, and the key that paired them, if one did.

    It is -1 for a row that a cleaned list leaves out and, with `shared_only`, for any that `other` lacks.
    """
    pairs = _key_columns(reference, other)
    unique = [title for title, pair in pairs.items() if title == "id" or all(each.is_unique for each in pair)]
    is_whole = not (shared_only or reference.is_partial or other.is_partial)
    if is_whole and all(_counts_rows(pairs[key]) for key in unique):
        moved = _moved_columns(reference, other)
        reordered = {key: pair for key, pair in moved.items() if _reorders(reference, other, *pair)}
        if reference.labels is None or other.labels is None:  # then nothing else would show a wrong order
            pairs |= {key: pair for key, pair in moved.items() if pair[0].nunique() >= FEWEST_VALUES}
        # Beside an id, whole numbers in another order may only tell in which order the rows were run.
        reordered = {key: pair for key, pair in reordered.items() if not unique or pair[0].dtype.kind != "i"}
        pairs, unique = pairs | reordered, [*unique, *reordered]
    if unique:
        found = {key: _by_key(reference, other, key, pairs[key], shared_only) for key in unique}
        # A mere count of the rows says nothing against a key that pairs them otherwise.
        telling = [key for key in unique if not _counts_rows(pairs[key])] or unique
        if any(not np.array_equal(found[key], found[telling[0]]) for key in telling):
            raise InputError(
                f"The columns {listing(telling)} pair the rows of {reference.name} and {other.name} "
                "differently. Choose the key with --id-column."
            )
        return found[telling[0]], telling[0]
    if shared_only:
        raise InputError(f"--shared needs a column 'id' in {reference.name} and in {other.name}.")
    rows = np.arange(len(reference))
    if reference.is_partial + other.is_partial > (len(reference) == len(other)):
        places = (pd.Index(reference.indices), pd.Index(other.indices))
        rows = _by_key(reference, other, "row number", places, False)
    elif len(reference) != len(other):
        raise InputError(
            f"{reference.name} has {len(reference):,} rows, and {other.name} has {len(other):,}. {SAME_SET}"
        )
    for title, (ours, theirs) in pairs.items():  # such as a patient's id, which at least must agree
        ours, theirs = ours[rows >= 0], theirs[rows[rows >= 0]]
        if (differs := np.all([ours.notna(), theirs.notna(), ours != theirs], axis=0)).any():
            raise InputError(
                f"{reference.name} and {other.name} differ in {title!r} in {differs.sum():,} rows, so they "
                "are not in the same order. Give both a column 'id' with one value for each input."
            )
    return rows, None


def _key_columns(reference: AnswerTable, other: AnswerTable) -> dict[str, tuple[pd.Index, pd.Index]]:
    """The columns that may say which input a row is about, as both tables have them. `id` stands alone."""
    ours, theirs = ({plain(title): title for title in key_titles(each)} for each in (reference, other))
    if "id" in ours and "id" in theirs:
        return {"id": comparable(reference.metadata["id"], other.metadata["id"])}
    pairs = {
        ours[name]: comparable(reference.metadata[ours[name]], other.metadata[theirs[name]])
        for name in ours
        if name in theirs
    }
    if not pairs and len(ours) == len(theirs) == 1:  # one key under two titles
        (one,), (another,) = ours.values(), theirs.values()
        first, second = comparable(reference.metadata[one], other.metadata[another])
        pairs = {one: (first, second)} if first.isin(second).all() and second.isin(first).all() else {}
    return pairs


def _moved_columns(reference: AnswerTable, other: AnswerTable) -> dict[str, tuple[pd.Index, pd.Index]]:
    """Whatever their titles, those that hold the same values in both tables, in another order."""
    ours, theirs = (dict(each.metadata.items()) | {INDEX: each.saved_index} for each in (reference, other))
    pairs = {
        str(title): comparable(cells, theirs[title])
        for title, cells in ours.items()
        if cells is not None and theirs.get(title) is not None and not plain(str(title)).startswith(NOT_A_KEY)
    }
    return {title: pair for title, pair in pairs.items() if _is_shuffle(*pair)}


def _is_shuffle(ours: pd.Index, theirs: pd.Index) -> bool:
    if len(ours) != len(theirs) or ours.equals(theirs):
        return False
    codes = pd.factorize(ours.append(theirs))[0]
    return np.array_equal(*np.sort(codes.reshape(2, -1)))


def _reorders(reference: AnswerTable, other: AnswerTable, ours: pd.Index, theirs: pd.Index) -> bool:
    """An index that was reset in only one of the tables would pair their rows worse than the order does."""
    if not ours.is_unique:
        return False
    has_labels = reference.labels is not None and other.labels is not None
    first, second = (
        _values(each, each.labels if has_labels else each.answers) for each in (reference, other)
    )
    if first.shape != second.shape or first.dtype.kind != second.dtype.kind:
        return True
    if _distance(first, second[theirs.get_indexer(ours)]) <= _distance(first, second):
        return True
    if not has_labels and (_counts_rows([ours]) or _counts_rows([theirs])):
        raise InputError(
            f"{reference.name} and {other.name} number their rows differently, yet their answers are closer "
            "in the order of the files. Was an index reset in one of them? Give both a column 'id'."
        )
    return not has_labels


def _values(table: AnswerTable, values: Any) -> np.ndarray:
    """Classes go by their names, as each table has its own numbering."""
    return np.array([*table.class_names, ""])[values] if table.class_names else np.asarray(values)


def _distance(first: np.ndarray, second: np.ndarray) -> float:
    return float(np.nansum(np.abs(first - second) if first.dtype.kind == "f" else first != second))


def key_titles(table: AnswerTable) -> list[str]:
    titles = [str(title) for title in table.metadata if title not in (*FLAGS, PLACE)]
    named = [title for title in titles if KEY.search(title) and not plain(title).startswith(NOT_A_KEY)]
    named = [title for title in named if not re.match(r"pred|label|class", plain(title))]
    return [*named, *candidates(titles, "path"), *candidates(titles, "text")]


def comparable(*columns: Any) -> tuple[pd.Index, pd.Index]:
    """A spreadsheet turns 007 into 7, and a Parquet file may keep it as text."""
    ours, theirs = map(pd.Index, columns)
    if ours.dtype == theirs.dtype or "O" not in (ours.dtype.kind, theirs.dtype.kind):
        return ours, theirs
    ours, theirs = (
        each.astype("string").str.replace(r"^0+(\d+)$", r"\1", regex=True) for each in (ours, theirs)
    )
    return ours, theirs


def _counts_rows(keys: Sequence[pd.Index]) -> bool:
    return all(each.dtype.kind in "iu" and (np.diff(each) == 1).all() for each in keys)


def _by_key(
    reference: AnswerTable, other: AnswerTable, key: str, keys: Sequence[pd.Index], shared_only: bool
) -> np.ndarray:
    ours, theirs = keys
    if ours.equals(theirs):
        return np.arange(len(ours))
    for table, own in ((reference, ours), (other, theirs)):
        if not own.is_unique:
            raise InputError(
                f"{table.name} has the {key} {own[own.duplicated()].tolist()[0]!r} more than once, so its "
                f"rows cannot be matched. Give each input its own {key}."
            )
    rows = theirs.get_indexer(ours)
    unmatched = np.bincount(rows + 1, minlength=len(theirs) + 1)[1:] == 0
    causes = [
        f"{lacks.name} lacks {len(lost):,} of the {key}s of {has.name}: {listing(lost[:4].tolist(), 3)}."
        for has, lacks, lost in ((reference, other, ours[rows < 0]), (other, reference, theirs[unmatched]))
        if len(lost) and (unmatched.all() or not (lacks.is_partial or shared_only))
    ]
    if causes:
        remedy = "" if unmatched.all() else " compare --shared takes the rows that both have."
        raise InputError(f"{' '.join(causes)} {SAME_SET}{remedy}")
    return rows
