"""A trace's rows by class, and in chunks that keep temporaries small."""

from collections.abc import Iterable, Iterator

import numpy as np

_CHUNK_CELLS = 1 << 16
SLAB_CELLS = 1 << 23


def rows_by_class(classes: np.ndarray) -> dict[int, np.ndarray]:
    """The rows of each class that occurs."""
    counts = np.bincount(classes)
    order = np.argsort(classes.astype(np.min_scalar_type(len(counts))), kind="stable")  # a radix sort
    return {c: rows for c, rows in enumerate(np.split(order, counts.cumsum()[:-1])) if len(rows)}


def chunks(count: int, width: int, cells: int = _CHUNK_CELLS) -> Iterator[slice]:
    """Slices of `count` rows, such that temporaries of that width stay small."""
    step = max(1, cells // max(1, width))
    return (slice(start, min(start + step, count)) for start in range(0, count, step))


def slabs(values: np.ndarray, rows: np.ndarray) -> Iterator[np.ndarray]:
    """Float64 copies of these rows: 64 MB at a time, which keeps matrix products at full speed."""
    for part in chunks(len(rows), values.shape[1], SLAB_CELLS):
        yield values.take(rows[part], axis=0).astype(np.float64, copy=False)


def name_classes(classes: Iterable[int]) -> str:
    """'class 3', or 'classes 1, 2, … and 40 more'."""
    names = [str(c) for c in sorted(classes)]
    more = f" and {len(names) - 10:,} more" if len(names) > 10 else ""
    return f"{'class' if len(names) == 1 else 'classes'} {', '.join(names[:10])}{more}"
