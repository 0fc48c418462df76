"""Exact copies of inputs, within a set or in another."""

import hashlib
from collections.abc import Iterable

import numpy as np

from .image_set import ImageSet


def find_copies(images: ImageSet | np.ndarray, among: ImageSet | np.ndarray | None = None) -> np.ndarray:
    """For each image, the first row of `among` with the same pixels, or -1. Labels play no part.

    Without `among`, the first earlier row of its own set.
    """
    return first_matches(fingerprints(images), None if among is None else fingerprints(among))


def first_matches(prints: np.ndarray, among: np.ndarray | None = None) -> np.ndarray:
    """`find_copies`, from fingerprints."""
    first: dict[int, int] = {}
    for row, key in enumerate((prints if among is None else among).tolist()):
        first.setdefault(key, row)
    rows = np.array([first.get(key, -1) for key in prints.tolist()], dtype=np.int64)
    if among is None:
        rows[rows == np.arange(len(rows))] = -1
    return rows


def fingerprints(inputs: ImageSet | Iterable[np.ndarray]) -> np.ndarray:
    return np.fromiter(map(fingerprint, inputs.images if isinstance(inputs, ImageSet) else inputs), np.uint64)


def fingerprint(values: np.ndarray) -> int:
    return int.from_bytes(hashlib.sha256(f"{values.shape[:2]}".encode() + values.tobytes()).digest()[:8])
