"""Patients, speakers and other groups that have inputs in both the training set and the test set."""

import re
from dataclasses import dataclass

import numpy as np
import pandas as pd

from ..data import InputError
from ..data.checks import some_of
from ..data.traced_sets import TracedSet

ENTITIES = frozenset(
    "account author case client customer document household individual participant patient person "  # noqa: SIM905
    "photographer recording reviewer scene sequence session slide speaker study subject track user video "
    "writer".split()
)
ID_WORDS = frozenset(("id", "ids", "uid", "uuid", "guid", "mrn"))
NAMING_WORDS = ID_WORDS | {"code", "key", "name", "nbr", "no", "nr", "num", "number"}
TIME_WORDS = frozenset(("created", "date", "datetime", "day", "month", "time", "timestamp"))
FEWEST_NAMED, FEWEST_UNNAMED = (
    4,
    50,
)  # distinct values of a column whose name does, or does not, suggest an id
LARGEST_UNNAMED, FEWEST_SHARED = 0.1, 0.01  # shares of the rows


@dataclass(frozen=True)
class SharedGroups:
    """The groups of `column` that are on both sides. `rows` says which test inputs belong to them."""

    column: str
    named: bool  # by the user, and not guessed
    groups: int  # in the test set
    shared: list[str]  # the largest first
    rows: np.ndarray


def shared_groups(test: TracedSet, train: TracedSet, column: str | None) -> list[SharedGroups]:
    """Look at the named `column` or, without one, at every column that looks like an id."""
    own, theirs = _columns(test), _columns(train)
    if column is not None:
        if column not in own:
            known = some_of([repr(name) for name in own], 10) or "none"
            raise InputError(
                f"{test.name} has no column {column!r} to take groups from. Its columns: {known}."
            )
        return [_shared(column, own[column], theirs[column], named=True)] if column in theirs else []
    labels = np.r_[test.trace.labels, train.trace.labels]
    ids = [name for name in own if name in theirs and _looks_like_id(name, own[name], theirs[name], labels)]
    found = [_shared(name, own[name], theirs[name], named=False) for name in ids]
    return [each for each in found if each.rows.mean() >= FEWEST_SHARED]


def _columns(traced: TracedSet) -> dict[str, pd.Series]:
    tables = [traced.metadata]
    if traced.inputs is not None and isinstance(traced.inputs.inputs, pd.DataFrame):
        tables.insert(0, traced.inputs.inputs)
    return {str(name): values for table in tables for name, values in table.items()}


def _as_text(values: pd.Series) -> pd.Series:
    """One file may hold 7 and the other 7.0 or " 7". A gap is no group."""
    text = values.astype("string").str.strip().str.removesuffix(".0").reset_index(drop=True)
    return text.mask(text.isin(["", "?"]))


def _shared(column: str, own: pd.Series, theirs: pd.Series, named: bool) -> SharedGroups:
    own = _as_text(own)
    rows = own.isin(_as_text(theirs).dropna()).to_numpy(bool)
    return SharedGroups(column, named, own.nunique(), own[rows].value_counts().index.tolist(), rows)


def _looks_like_id(name: str, own: pd.Series, theirs: pd.Series, labels: np.ndarray) -> bool:
    words = re.findall(r"[a-z]+", re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name).lower())
    stems = [word.removesuffix("id") for word in words if word not in NAMING_WORDS]
    of_entity = bool(stems) and stems[-1] in ENTITIES
    named = of_entity or bool(ID_WORDS.intersection(words[-1:] + words[:1]))
    if not named and (pd.api.types.is_numeric_dtype(own) or TIME_WORDS.intersection(words)):
        return False
    own, theirs = _as_text(own), _as_text(theirs)
    values = pd.concat([own, theirs], ignore_index=True)
    sizes = values.value_counts()
    if len(sizes) < FEWEST_NAMED or (values.groupby(labels).nunique() <= 1).all():  # or the label again
        return False
    if own.is_unique and theirs.is_unique:  # each set may number its rows, or name its files, from 0
        return of_entity and not (own.isin(["0", "1"]).any() and theirs.isin(["0", "1"]).any())
    numbers = pd.to_numeric(pd.Series(sizes.index[:100]), errors="coerce").notna().mean() > 0.5
    spread = len(sizes) >= FEWEST_UNNAMED and sizes.iloc[0] <= LARGEST_UNNAMED * len(values)
    return named or bool(spread and not numbers and len(sizes) >= np.sqrt(len(values)))
