"""Random projections of rows, which pick subsamples and find copies whatever the order of the rows."""

from typing import NamedTuple

import numpy as np

from ..data import Trace
from .rows import chunks

_FEWEST_PER_CLASS = 3  # one to hold out, and two for a density


class Subsample(NamedTuple):
    size: int
    seed: int

    def of(self, latent: np.ndarray, rows_by_class: dict[int, np.ndarray]) -> dict[int, np.ndarray]:
        """Small classes stay whole, and the others share the rest of `size` equally."""
        sizes = np.sort([len(rows) for rows in rows_by_class.values()])
        if self.size >= sizes.sum():
            return rows_by_class
        # The share of each class from the ith smallest on, if those before it stay whole.
        shares = (self.size - (sizes.cumsum() - sizes)) // np.arange(len(sizes), 0, -1)
        most = max(shares.max(), _FEWEST_PER_CLASS)
        rng = np.random.default_rng([1, self.seed])
        projected, kept = projection(latent, rng), {}
        for c, rows in rows_by_class.items():
            order = np.lexsort((projected[rows], hashes(projected[rows], phase=rng.random())))
            kept[c] = np.sort(rows[order[:most]])
        return kept


def projection(latent: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Each vector's projection along one random direction."""
    direction = rng.standard_normal(latent.shape[1])
    return np.concatenate([(latent[part] * direction).sum(axis=1) for part in chunks(*latent.shape)])


def first_copies(pool: Trace) -> np.ndarray:
    """For each row, the first one with the same features (or else logits), label and prediction.

    A forest's few scores recur on unrelated inputs. That shows as equal logits with different labels, and
    then every row is its own.
    """
    with np.errstate(invalid="ignore", over="ignore"):  # rows that are not finite stay apart
        contents = pool.logits if pool.features is None else pool.features
        projected = projection(contents, np.random.default_rng(0))
    kinds = pool.labels * pool.class_count + pool.predictions
    _, firsts, groups = np.unique(
        projected + 1j * kinds, return_index=True, return_inverse=True, equal_nan=False
    )
    if pool.features is None and len(np.unique(projected)) < len(firsts):
        return np.arange(len(pool))
    return firsts[groups]


def hashes(projected: np.ndarray, phase: float) -> np.ndarray:
    """The fractional parts of the projections, on a scale that is fine beside their spread.

    A hash of the bytes would pick other rows whenever another batch size or device changed the last bit of
    the traces; this one barely moves.
    """
    lower, middle, upper = np.percentile(projected, [25, 50, 75])
    return (16 * (projected - middle) / ((upper - lower) or np.ptp(projected) or 1) + phase) % 1
