"""A test set's groups, and the parts that are judged: the whole, the classes and the slices."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any
from unicodedata import normalize

import numpy as np
import pandas as pd
from scipy.special import ndtri, stdtrit

from ..data.arrays import as_array, as_pandas
from ..data.errors import InputError

FEWEST_INPUTS, FEWEST_GROUPS = 20, 5
MOST_SLICES = 1000
MISSING = "(missing value)"
MOST_NUMBERS = 50  # a numeric column with more values is a measurement, and no list of sites or versions
QUANTILES = 5


class Partition:
    """A test set cut into parts: the whole, its classes, or a column's slices.

    A unit is what was drawn independently: an input or, with groups, a group's inputs within one part.
    `parts` and `groups` number the inputs from 0, with no number unused.
    """

    def __init__(self, parts: np.ndarray, groups: np.ndarray | None) -> None:
        self.parts, self.sizes = parts, np.bincount(parts)
        self.unit_of: np.ndarray | None = None
        self.owners, self.units = parts, self.sizes  # each unit's part, and each part's number of units
        if groups is not None:
            span = int(groups.max()) + 1
            pairs, self.unit_of = np.unique(parts * span + groups, return_inverse=True)
            self.owners = pairs // span
            self.units = np.bincount(self.owners)

    @cached_property
    def concentration(self) -> np.ndarray:
        """The sum of the units' squared shares of each part. It is 1 / size without groups."""
        if self.unit_of is None:
            return 1 / self.sizes
        return np.bincount(self.owners, np.bincount(self.unit_of) ** 2) / self.sizes**2

    def by_part(self, values: np.ndarray, rows: np.ndarray | slice = slice(None)) -> np.ndarray:
        """The sums of each model's values, which are those of `rows`."""
        return sum_by(self.parts[rows], values, len(self.sizes))

    def by_unit(self, values: np.ndarray, rows: np.ndarray | slice = slice(None)) -> np.ndarray:
        if self.unit_of is None and isinstance(rows, slice):
            return values
        units = np.arange(len(self.parts)) if self.unit_of is None else self.unit_of
        return sum_by(units[rows], values, len(self.owners))

    @cached_property
    def rows(self) -> list[np.ndarray]:
        return np.split(np.argsort(self.parts, kind="stable"), self.sizes.cumsum()[:-1])


def sum_by(codes: np.ndarray, values: np.ndarray, count: int) -> np.ndarray:
    """Sum the last axis of `values` within each of `count` codes."""
    if count == 1:
        return values.sum(-1, keepdims=True, dtype=float)
    sums = [np.bincount(codes, row, count) for row in np.atleast_2d(values)]
    return np.reshape(sums, (*values.shape[:-1], count))


def design_effect(numbers: np.ndarray, groups: np.ndarray | None) -> float:
    """By how many times the groups raise the variance of the numbers' mean.

    Few groups show that only roughly, which Student's t allows for. The most is Kish's figure for groups
    whose inputs all agree, and that stands in where the numbers show no spread.
    """
    if groups is None:
        return 1
    codes = np.unique(groups, return_inverse=True)[1]
    sizes, errors = np.bincount(codes), numbers - numbers.mean()
    most = float(sizes @ sizes / len(numbers))
    if len(sizes) == 1 or not errors.any():
        return most
    totals = np.bincount(codes, errors)
    seen = len(sizes) * totals.var(ddof=1) / (len(errors) * errors.var(ddof=1))
    return float(np.clip(seen * (stdtrit(len(sizes) - 1, 0.975) / ndtri(0.975)) ** 2, 1, most))


def number_groups(groups: Any, count: int) -> np.ndarray | None:
    """An input with no group is a group of its own."""
    if groups is None:
        return None
    codes, names = _numbered(groups, count, "groups")
    alone = codes == (names.index(MISSING) if MISSING in names else -1)
    return pd.factorize(np.where(alone, -1 - np.arange(count), codes))[0]


def number_slices(slices: Any, count: int) -> dict[str, tuple[np.ndarray, list[str]]]:
    """For each column, each input's slice and the slices' names. Missing values are a slice too."""
    slices = as_pandas(slices)
    if isinstance(slices, pd.Series):
        slices = {slices.name or "slice": slices}
    if not isinstance(slices, Mapping | pd.DataFrame | None):
        raise InputError("`slices` is a DataFrame, or a mapping from a column's name to each input's value.")
    columns = {} if slices is None else {str(column): values for column, values in slices.items()}
    numbered = {
        column: _ranges(values, count) or _numbered(values, count, f"values of {column!r}")
        for column, values in columns.items()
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


def _ranges(values: Any, count: int) -> tuple[np.ndarray, list[str]] | None:
    """A numeric column with many values is cut at its quantiles. Each slice is named for its two ends."""
    if np.shape(values) != (count,):
        return None
    column = values if isinstance(values, pd.Series) else pd.Series(as_array(values))
    if not pd.api.types.is_numeric_dtype(column) or column.nunique() <= MOST_NUMBERS:
        return None
    numbers = column.to_numpy(float, na_value=np.nan)
    edges = np.nanquantile(numbers, np.arange(1, QUANTILES) / QUANTILES, method="lower")
    codes = pd.factorize(np.where(np.isnan(numbers), QUANTILES, edges.searchsorted(numbers)), sort=True)[0]
    ends = pd.Series(numbers).groupby(codes).agg(["min", "max"]).to_numpy()
    spans = (dict.fromkeys(f"{end:.6g}" for end in pair) for pair in ends)
    return codes, [MISSING if "nan" in span else " to ".join(span) for span in spans]


def _numbered(values: Any, count: int, what: str) -> tuple[np.ndarray, list[str]]:
    """Values that differ only in letter case or spacing are one."""
    column = values if isinstance(values, pd.Series) else as_array(values)
    if column.shape != (count,):
        raise InputError(f"There are {count:,} labels, and the {what} have the shape {column.shape}.")
    codes, distinct = pd.factorize(column, sort=True, use_na_sentinel=False)
    names = [_name(value) for value in distinct.tolist()]
    merged, _ = pd.factorize(
        np.array([" ".join(normalize("NFKC", name).casefold().split()) for name in names], object)
    )
    return merged[codes], [names[first] for first in np.unique(merged, return_index=True)[1]]


def _name(value: Any) -> str:
    if isinstance(value, float) and value.is_integer():  # a missing value turns 1 into 1.0
        return str(int(value))
    return MISSING if pd.isna(value) else str(value).strip() or MISSING
