"""The columns of several files of answers, and those by which a comparison is sliced."""

from collections.abc import Collection, Sequence
from typing import Any

import numpy as np
import pandas as pd

from ..data.choosers import chooser_columns
from ..data.classes import folded, listing
from ..data.readers.answer_tables import AnswerTable
from ..data.readers.cleaned_lists import FLAGS, PLACE
from ..data.readers.columns import plain
from .same_rows import key_titles

MOST_VALUES = 50  # of a column that is sliced without being asked for
MOST_DIFFERING = 0.01  # of a column's cells, as slips of the hand


def joined_columns(tables: Sequence[AnswerTable]) -> pd.DataFrame:
    """Each column of tables of the same rows, from the first that has it under any spelling of its title."""
    columns: dict[str, tuple[str, Any]] = {}
    for table in tables:
        for title, cells in table.metadata.items():
            columns.setdefault(plain(str(title)) or str(title), (str(title), cells))
    return pd.DataFrame(dict(columns.values()), pd.RangeIndex(len(tables[0])))


def default_slices(
    old: AnswerTable, new: AnswerTable, groups: Collection[str]
) -> tuple[dict[str, Any], list[str]]:
    """The columns of numbers or of few values on which both files agree, and a note on the others."""
    joined, slices, left_out = joined_columns([old, new]), {}, []
    own = {*groups, *FLAGS, PLACE, "id", "sample", *chooser_columns(joined)}
    versions = [{plain(str(title)): cells for title, cells in each.metadata.items()} for each in (old, new)]
    for title in map(str, joined):
        both = [each[plain(title)] for each in versions if plain(title) in each]
        is_measure = title not in key_titles(old) and any(cells.dtype.kind in "iuf" for cells in both)
        if title in own or not _can_slice(joined[title], is_measure):
            continue
        if len(both) == 2 and (agreed := _agreed(both[0], both[1], old, new)) is not None:
            slices[title] = agreed
        else:
            left_out.append(title)
    note = f"The files do not agree on {listing(left_out)}, so that is no slice. --slices takes any column."
    return slices, [note] if left_out else []


def _can_slice(cells: Any, is_measure: bool) -> bool:
    """A measure with many values is cut at its quantiles."""
    most = min(MOST_VALUES, len(cells) // 10)
    if cells.head(20 * MOST_VALUES).nunique() > MOST_VALUES:
        return is_measure
    return 1 < (count := cells.nunique(dropna=False)) <= most or (is_measure and count > MOST_VALUES)


def _agreed(ours: Any, theirs: Any, old: AnswerTable, new: AnswerTable) -> Any:
    """The cells, with a gap in one file filled from the other, and a gap where the two contradict.

    None for a column that describes the model: it differs often, or only where the answers do.
    """
    if ours.equals(theirs):
        return ours
    if ours.dtype.kind in "iuf" and theirs.dtype.kind in "iuf":
        differs = ~np.isclose(ours.astype(float), theirs.astype(float), atol=0)
    else:
        ours, theirs = ours.astype(object), theirs.astype(object)
        codes, values = pd.factorize(pd.concat([ours, theirs]))
        spellings = np.append(pd.factorize(np.array([folded(str(value)) for value in values]))[0], -1)
        differs = np.not_equal(*spellings[codes].reshape(2, -1))
    if (differs := differs & (ours.notna() & theirs.notna()).to_numpy()).any():
        if differs.sum() > max(1, MOST_DIFFERING * len(ours)):
            return None
        if not any(np.array_equal(old.answers[row], new.answers[row]) for row in np.flatnonzero(differs)):
            return None
    return ours.where(ours.notna(), theirs).mask(differs)
