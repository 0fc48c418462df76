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
from .prediction_files import key_titles

MOST_VALUES = 50  # of a column that is sliced without being asked for
MOST_DIFFERING = 0.01  # of its cells; with more, a column describes the model, as `correct` does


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
    keys = key_titles(old)
    versions = [{plain(str(title)): cells for title, cells in each.metadata.items()} for each in (old, new)]
    for title in map(str, joined):
        both = [each[plain(title)] for each in versions if plain(title) in each]
        if title in own:
            continue
        if not _has_few_values(joined[title]):  # numbers are cut at their quantiles
            if len(both) == 2 and title not in keys and _are_same_numbers(*both):
                slices[title] = joined[title]
        elif len(both) == 2 and (agreed := _agreed(*both)) is not None:
            slices[title] = agreed
        else:
            left_out.append(title)
    note = f"The files do not agree on {listing(left_out)}, so that is no slice. --slices takes any column."
    return slices, [note] if left_out else []


def _has_few_values(cells: Any) -> bool:
    most = min(MOST_VALUES, len(cells) // 10)
    return cells.head(20 * MOST_VALUES).nunique() <= most and 1 < cells.nunique(dropna=False) <= most


def _are_same_numbers(old: Any, new: Any) -> bool:
    if old.dtype.kind not in "iuf" or new.dtype.kind not in "iuf" or old.nunique() <= MOST_VALUES:
        return False
    return np.allclose(old.astype(float), new.astype(float), atol=0, equal_nan=True)


def _agreed(old: Any, new: Any) -> Any:
    """The cells, with a gap in one file filled from the other, and a gap where the two contradict."""
    if old.equals(new):
        return old
    codes, values = pd.factorize(pd.concat([old.astype(object), new.astype(object)]))
    spellings = np.append(pd.factorize(np.array([folded(str(value)) for value in values]))[0], -1)
    ours, theirs = spellings[codes].reshape(2, -1)
    differs = (ours != theirs) & (ours >= 0) & (theirs >= 0)
    if differs.mean() > MOST_DIFFERING:
        return None
    return old.astype(object).where(old.notna(), new.astype(object)).mask(differs)
