"""Exact copies of inputs, within a set or in another."""

import hashlib
from collections.abc import Hashable, Iterable, Sequence
from typing import cast

import numpy as np
import pandas as pd

# What a set is compared by: the fingerprints of its pictures, its texts, or a table.
Content = np.ndarray | Sequence[str] | pd.DataFrame

FEWEST_CHARACTERS = 20  # a shorter text may be equal by chance
FEWEST_COLUMNS = 3
TELLING_VALUES = (50, 2000)  # the distinct values that a telling column needs, in small sets and in large
FALSE_DISCOVERIES = 0.1


def exact_copies(test: Content, train: Content | None = None) -> tuple[np.ndarray, np.ndarray]:
    """For each test input, the training input and the earlier test input that it copies, or -1.

    Short texts, and rows of common values, can be equal by chance. They are copies only where the training
    set shows that chance to be small. A running id does not hide a copy.
    """
    found = _equals(test, train)
    if isinstance(test, pd.DataFrame) and isinstance(train, pd.DataFrame | None):
        columns = without_ids(test, test if train is None else train)
        if len(columns) < test.shape[1]:
            others = _equals(test[columns], None if train is None else train[columns])
            found = np.where(found >= 0, found, others)
    return found[0], found[1]


def without_ids(test: pd.DataFrame, train: pd.DataFrame) -> list[Hashable]:
    """The shared columns, but for those of names or whole numbers that differ in every row."""
    shared = [title for title in train if title in test]
    kept = [
        title
        for title in shared
        if test[title].dtype.kind == "f"
        or not test[title].is_unique
        or 2 * train[title].nunique() < len(train)
    ]
    return kept or shared


def telling_columns(table: pd.DataFrame) -> np.ndarray:
    """Which columns hardly ever agree by chance, as amounts and times do. In a narrow table, none."""
    enough = np.clip(len(table) / 2, *TELLING_VALUES)
    return (table.nunique().to_numpy() >= enough) & (table.shape[1] >= FEWEST_COLUMNS)


def _equals(test: Content, train: Content | None) -> np.ndarray:
    sets = [test] if train is None else [test, train]
    if isinstance(test, pd.DataFrame):
        tables = [pd.DataFrame(each) for each in sets]
        prints, telling = fingerprints(pd.concat(tables)), telling_columns(tables[-1]).any()
    elif isinstance(test, np.ndarray) and test.dtype == np.uint64:
        prints, telling = np.concatenate(sets), True
    else:
        prints = fingerprints(cast(str, text) for each in sets for text in each)
        telling = np.array([len(text) >= FEWEST_CHARACTERS for text in test])
    own, theirs = np.split(prints, [len(test)])
    found = np.stack([first_matches(own, theirs), first_matches(own)])
    recurring = (first_matches(theirs) >= 0).mean() if len(theirs) else 1
    beyond_chance = recurring <= FALSE_DISCOVERIES * (found >= 0).mean(axis=1, keepdims=True)
    return np.where(telling | beyond_chance, found, -1)


def first_matches(prints: np.ndarray, among: np.ndarray | None = None) -> np.ndarray:
    """For each fingerprint, its first row in `among`, or -1. Without `among`, its first earlier row."""
    keys, firsts = np.unique(prints if among is None else among, return_index=True)
    rows = np.append(firsts, -1)[pd.Index(keys).get_indexer(pd.Index(prints))]
    if among is None:
        rows[rows == np.arange(len(rows))] = -1
    return rows


def fingerprints(inputs: pd.DataFrame | Iterable[np.ndarray | str]) -> np.ndarray:
    if isinstance(inputs, pd.DataFrame):
        return pd.util.hash_pandas_object(inputs, index=False).to_numpy()  # pyright: ignore
    return np.fromiter(map(fingerprint, inputs), np.uint64)


def fingerprint(one: np.ndarray | str) -> int:
    content = (
        one.encode(errors="replace") if isinstance(one, str) else f"{one.shape[:2]}".encode() + one.tobytes()
    )
    return int.from_bytes(hashlib.sha256(content).digest()[:8])
