"""A test set is a list of rows of a pool; many test sets are one sparse matrix."""

from collections.abc import Sequence

import numpy as np
from scipy.sparse import csr_array

from .errors import InputError


def membership(sets: Sequence[np.ndarray], pool_size: int) -> csr_array:
    """Sets × pool, so that `membership @ values` sums over each set. A repeated row counts each time."""
    parts = [np.asarray(rows) for rows in sets if len(rows)]
    rows = np.concatenate(parts) if parts else np.empty(0, np.int64)
    if rows.ndim != 1 or rows.dtype.kind not in "iu":
        raise InputError("A test set must be a list of row numbers of the pool.")
    if len(rows) and not 0 <= rows.min() <= rows.max() < pool_size:
        raise InputError(f"A test set names a row outside the pool's {pool_size} rows.")
    starts = np.cumsum([0, *map(len, sets)])
    return csr_array((np.ones(len(rows)), rows, starts), shape=(len(sets), pool_size))
