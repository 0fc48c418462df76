"""Number a test set's groups, and the slices of its columns."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from ..data.arrays import as_array
from ..data.errors import InputError

FEWEST_INPUTS, FEWEST_GROUPS = 20, 5
MOST_SLICES = 1000
MISSING = "(missing value)"


def number_groups(groups: Any, count: int) -> np.ndarray | None:
    """An input with no group is a group of its own."""
    if groups is None:
        return None
    codes, names = _numbered(groups, count, "groups")
    alone = codes == (names.index(MISSING) if MISSING in names else -1)
    return pd.factorize(np.where(alone, -1 - np.arange(count), codes))[0]


def number_slices(slices: Any, count: int) -> dict[str, tuple[np.ndarray, list[str]]]:
    """For each column, each input's slice and the slices' names. Missing values are a slice too."""
    if isinstance(slices, pd.Series):
        slices = {slices.name or "slice": slices}
    if not isinstance(slices, Mapping | pd.DataFrame | None):
        raise InputError("`slices` is a DataFrame, or a mapping from a column's name to each input's value.")
    columns = {} if slices is None else {str(column): values for column, values in slices.items()}
    numbered = {
        column: _numbered(values, count, f"values of {column!r}") for column, values in columns.items()
    }
    for column, (_, names) in numbered.items():
        if len(names) > MOST_SLICES:
            raise InputError(
                f"The column {column!r} has {len(names):,} values, and the limit for slices is "
                f"{MOST_SLICES:,}. Put its values into ranges."
            )
    return numbered


def why_too_small(count: int, groups: np.ndarray | None) -> str | None:
    if count < FEWEST_INPUTS:
        return (
            f"A test set of {count} inputs is too small to decide anything. It takes {FEWEST_INPUTS} or more."
        )
    if groups is not None and groups.max() + 1 < FEWEST_GROUPS:
        return (
            f"A test set of {groups.max() + 1} groups is too small to decide anything, however many inputs "
            f"they hold. It takes {FEWEST_GROUPS} or more."
        )
    return None


def _numbered(values: Any, count: int, what: str) -> tuple[np.ndarray, list[str]]:
    """Values that differ only in letter case or spacing are one."""
    column = as_array(values)
    if column.shape != (count,):
        raise InputError(f"There are {count:,} labels, and the {what} have the shape {column.shape}.")
    codes, distinct = pd.factorize(column, sort=True, use_na_sentinel=False)
    names = [_name(value) for value in distinct.tolist()]
    merged, _ = pd.factorize(np.array([" ".join(name.casefold().split()) for name in names], object))
    return merged[codes], [names[first] for first in np.unique(merged, return_index=True)[1]]


def _name(value: Any) -> str:
    if isinstance(value, float) and value.is_integer():  # a missing value turns 1 into 1.0
        return str(int(value))
    return MISSING if pd.isna(value) else str(value).strip() or MISSING
