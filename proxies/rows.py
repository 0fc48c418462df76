"""A trace's rows by class, and arithmetic on them in chunks that keep temporaries small."""

from collections.abc import Iterable, Iterator

import numpy as np

_CHUNK_CELLS = 1 << 16
_SLAB_ROWS = 1024  # which keep a matrix product at full speed


def rows_by_class(classes: np.ndarray) -> dict[int, np.ndarray]:
    """The rows of each class that occurs."""
    counts = np.bincount(classes)
    order = np.argsort(classes.astype(np.min_scalar_type(len(counts))), kind="stable")  # a radix sort
    return {c: rows for c, rows in enumerate(np.split(order, counts.cumsum()[:-1])) if len(rows)}


def chunks(count: int, width: int, cells: int = _CHUNK_CELLS) -> Iterator[slice]:
    """Slices of `count` rows, such that temporaries of that width stay small."""
    step = max(1, cells // max(1, width))
    return (slice(start, min(start + step, count)) for start in range(0, count, step))


def moments(values: np.ndarray, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The mean and the covariance (divisor n) of these rows, in float64."""
    first = values[rows[0]].astype(np.float64)
    drift, squares = np.zeros_like(first), np.zeros((len(first), len(first)))
    for part in chunks(len(rows), 1, _SLAB_ROWS):
        offsets = values.take(rows[part], axis=0).astype(np.float64, copy=False)
        offsets -= first  # a large mean then costs no digits, and a constant feature is exactly zero
        drift += np.full(len(offsets), 1 / len(rows)) @ offsets
        squares += offsets.T @ offsets
    return first + drift, squares / len(rows) - np.outer(drift, drift)


def squared_lengths(vectors: np.ndarray) -> np.ndarray:
    return np.einsum("ij,ij->i", vectors, vectors)


def name_classes(classes: Iterable[int]) -> str:
    """'class 3', or 'classes 1, 2, … and 40 more'."""
    names = [str(c) for c in sorted(classes)]
    more = f" and {len(names) - 10:,} more" if len(names) > 10 else ""
    return f"{'class' if len(names) == 1 else 'classes'} {', '.join(names[:10])}{more}"
