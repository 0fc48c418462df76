"""Patients, speakers and other groups: within a test set, and on both sides of a split."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import fdtrc

from ..data import InputError
from ..data.checks import some_of
from ..data.choosers import chooser_columns
from ..data.traced_sets import TracedSet
from ..decisions.partitions import FEWEST_GROUPS, number_groups

ENTITIES = frozenset(
    "account author case client customer document household individual participant patient person "  # noqa: SIM905
    "photographer recording reviewer scene sequence session slide speaker study subject track user video "
    "writer".split()
)
ID_WORDS = frozenset(("id", "ids", "uid", "uuid", "guid", "mrn"))
NAMING_WORDS = ID_WORDS | {"code", "key", "name", "nbr", "no", "nr", "num", "number"}
TIME_WORDS = frozenset(("created", "date", "datetime", "day", "month", "time", "timestamp"))
INPUT_COLUMNS = ("path", "text")
GENERATED_COLUMNS = frozenset(("corruption", "severity", "corruption_seed"))
SOURCE_COLUMNS = ("seed_row", "source")  # of a generated set: the picture that each row was made from
# The distinct values that a key needs, unless its title names a patient or the like. A few are slices.
FEWEST_IDS, FEWEST_UNTITLED = 20, 50
LARGEST_UNTITLED, FEWEST_SHARED = 0.1, 0.01  # shares of the rows
CLUSTERING_LEVEL = 0.001  # a table may have dozens of keys


@dataclass(frozen=True)
class Grouping:
    """Each row's group, or None where every row counts alone. `note` tells of groups that nobody named."""

    numbers: np.ndarray | None = None
    columns: tuple[str, ...] = ()
    note: str | None = None


@dataclass(frozen=True)
class SharedGroups:
    """The groups of `column` that are on both sides. `rows` says which test inputs belong to them."""

    column: str
    named: bool  # by the user, and not guessed
    groups: int  # in the test set
    shared: list[str]  # the largest first
    rows: np.ndarray


def choose_groups(
    metadata: pd.DataFrame,
    named: str | None,
    values: np.ndarray,
    classes: Sequence[np.ndarray] = (),
    first_copies: np.ndarray | None = None,
) -> Grouping:
    """Return the groups of the `named` column, or none for "". Without a name, find them.

    Rows that share an input are then a group, and so are those of the key within which `values` cluster most,
    if they clearly do. `values` has a row for each input, such as whether each run got it wrong. A column
    that only spells one of the `classes` again is no key. `first_copies` gives each row's first exact copy.
    """
    count = len(values)
    if named is not None:
        return Grouping(number_groups(metadata[named], count), (named,)) if named else Grouping()
    inputs, keys = _input_columns(metadata), _key_columns(metadata)
    numbered = {title: _numbered(metadata[title]) for title in (*inputs, *keys)}
    usable = {
        title: numbers
        for title, numbers in numbered.items()
        if _fewest_values(title, inputs) <= numbers.max() + 1 < count and not _spells(numbers, classes)
    }
    found = {title: usable[title] for title in inputs if title in usable}
    clustering = {
        title: _clustering(values, usable[title])
        for title in keys
        if title in usable and (_title_names_key(title) or _is_spread(usable[title]))
    }
    shared = [f"a value of {title!r}" for title in found]
    if clustering and max(clustering.values()) > 1:
        key = max(clustering, key=clustering.__getitem__)
        found[key] = usable[key]
        shared.append(f"a value of {key!r}, within which the answers cluster,")
    partitions = list(found.values())
    if first_copies is not None and (first_copies != np.arange(count)).any():
        partitions.append(first_copies)
        shared.insert(0, "an input")
    if not partitions:
        return Grouping()
    numbers = _joined(partitions)
    note = (
        f"Rows that share {' or '.join(shared)} count as one group: {numbers.max() + 1:,} groups in "
        f"{count:,} rows. --groups names another column, and --groups '' counts rows."
    )
    return Grouping(numbers, tuple(found), note)


def generated_rows(metadata: pd.DataFrame) -> np.ndarray | None:
    """Return which rows we made by corrupting a picture, or None if this is no set of ours."""
    if not GENERATED_COLUMNS.issubset(metadata.columns):
        return None
    return (metadata["corruption"] != "none").to_numpy(bool)


def shared_groups(test: TracedSet, train: TracedSet, column: str | None) -> list[SharedGroups]:
    """Look at the named `column` or, without one, at every column that looks like a key."""
    own, theirs = _columns(test), _columns(train)
    if column:
        if column not in own:
            known = some_of([repr(name) for name in own], 10) or "none"
            raise InputError(
                f"{test.name} has no column {column!r} to take groups from. Its columns: {known}."
            )
        return [_shared(column, own[column], theirs[column], named=True)] if column in theirs else []
    labels = np.r_[test.trace.labels, train.trace.labels]
    titles = [title for title in _key_columns(own) if title in theirs]
    keys = [title for title in titles if _is_common_key(title, own[title], theirs[title], labels)]
    found = [_shared(title, own[title], theirs[title], named=False) for title in keys]
    return [each for each in found if each.rows.mean() >= FEWEST_SHARED]


def _columns(traced: TracedSet) -> pd.DataFrame:
    tables = [traced.metadata]
    if traced.inputs is not None and isinstance(traced.inputs.inputs, pd.DataFrame):
        tables.insert(0, traced.inputs.inputs.reset_index(drop=True))
    return pd.DataFrame({str(title): values for table in tables for title, values in table.items()})


def _as_text(values: pd.Series) -> pd.Series:
    """One file may hold 7 and the other 7.0 or " 7". A gap is no group."""
    text = values.astype("string").str.strip().str.removesuffix(".0").reset_index(drop=True)
    return text.mask(text.isin(["", "?"]))


def _numbered(values: pd.Series) -> np.ndarray:
    numbers = pd.factorize(_as_text(values))[0]
    gaps = numbers < 0
    numbers[gaps] = numbers.max() + 1 + np.arange(gaps.sum())
    return numbers


def _shared(column: str, own: pd.Series, theirs: pd.Series, named: bool) -> SharedGroups:
    own = _as_text(own)
    rows = own.isin(_as_text(theirs).dropna()).to_numpy(bool)
    return SharedGroups(column, named, own.nunique(), own[rows].value_counts().index.tolist(), rows)


def _input_columns(table: pd.DataFrame) -> list[str]:
    titles = INPUT_COLUMNS if generated_rows(table) is None else (*INPUT_COLUMNS, *SOURCE_COLUMNS)
    return [title for title in titles if title in table]


def _key_columns(table: pd.DataFrame) -> list[str]:
    """Those whose title names a key, and those of other names than numbers and times."""

    def holds_names(title: str) -> bool:
        first = table[title].head(100).astype("string")
        is_numeric = pd.to_numeric(first, errors="coerce").notna().sum() > first.count() / 2
        return not is_numeric and not TIME_WORDS.intersection(_words(title))

    others = {*_input_columns(table), *chooser_columns(table.columns), "copy_of", "duplicate_of"}
    titles = [title for title in table.columns if isinstance(title, str) and title not in others]
    return [title for title in titles if _title_names_key(title) or holds_names(title)]


def _words(title: str) -> list[str]:
    return re.findall(r"[a-z]+", re.sub(r"(?<=[a-z])(?=[A-Z])", "_", title).lower())


def _title_names_entity(title: str) -> bool:
    stems = [word.removesuffix("id") for word in _words(title) if word not in NAMING_WORDS]
    return bool(stems) and stems[-1] in ENTITIES


def _title_names_key(title: str) -> bool:
    words = _words(title)
    return _title_names_entity(title) or bool(ID_WORDS.intersection(words[:1] + words[-1:]))


def _fewest_values(title: str, inputs: Sequence[str] = ()) -> int:
    if title in inputs or _title_names_entity(title):
        return FEWEST_GROUPS
    return FEWEST_IDS if _title_names_key(title) else FEWEST_UNTITLED


def _is_spread(numbers: np.ndarray) -> bool:
    """Whether there are many small groups, as with people, and not a few large ones, as with countries."""
    sizes = np.bincount(numbers)
    return len(sizes) >= np.sqrt(len(numbers)) and sizes.max() <= LARGEST_UNTITLED * len(numbers)


def _spells(numbers: np.ndarray, classes: Sequence[np.ndarray]) -> bool:
    """Whether every class has one value, so that the column is the class under another title."""
    return any(pd.Series(numbers).groupby(each).nunique().max() == 1 for each in classes)


def _is_common_key(title: str, own: pd.Series, theirs: pd.Series, labels: np.ndarray) -> bool:
    own, theirs = _as_text(own), _as_text(theirs)
    numbers = pd.factorize(pd.concat([own, theirs]))[0]
    numbers, labels = numbers[numbers >= 0], labels[numbers >= 0]
    if numbers.max(initial=-1) + 1 < _fewest_values(title) or _spells(numbers, [labels]):
        return False
    if own.is_unique and theirs.is_unique:  # each set may number its rows, or name its files, from 0
        from_zero = own.isin(["0", "1"]).any() and theirs.isin(["0", "1"]).any()
        return _title_names_entity(title) and not from_zero
    return _title_names_key(title) or _is_spread(numbers)


def _clustering(values: np.ndarray, numbers: np.ndarray) -> float:
    """The F ratio of a one-way analysis of variance, or 1 if chance could give it."""
    values = values.reshape(len(values), -1).mean(axis=1)
    sizes = np.bincount(numbers)
    means = np.bincount(numbers, values) / sizes
    between = sizes @ (means - values.mean()) ** 2 / (len(sizes) - 1)
    within = ((values - means[numbers]) ** 2).sum() / (len(values) - len(sizes)) + 1e-12
    chance = fdtrc(len(sizes) - 1, len(values) - len(sizes), between / within)
    return between / within if chance < CLUSTERING_LEVEL else 1


def _joined(partitions: list[np.ndarray]) -> np.ndarray:
    """Two rows are in one group if any partition, or a chain of them, has them together."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    count = len(partitions[0])
    rows = np.tile(np.arange(count), len(partitions))
    groups = np.concatenate([count * place + each for place, each in enumerate(partitions, start=1)])
    nodes = count * (len(partitions) + 1)
    links = coo_array((np.ones(len(rows), bool), (rows, groups)), (nodes, nodes))
    return pd.factorize(connected_components(links, directed=False)[1][:count])[0]
