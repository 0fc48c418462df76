"""Exact copies of inputs, within a set or in another."""

import hashlib
from collections.abc import Iterable

import numpy as np
import pandas as pd


def first_matches(prints: np.ndarray, among: np.ndarray | None = None) -> np.ndarray:
    """For each fingerprint, its first row in `among`, or -1. Without `among`, its first earlier row."""
    first: dict[int, int] = {}
    for row, key in enumerate((prints if among is None else among).tolist()):
        first.setdefault(key, row)
    rows = np.array([first.get(key, -1) for key in prints.tolist()], dtype=np.int64)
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
