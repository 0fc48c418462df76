"""Proxies that measure how widely the test inputs spread, with no regard to the training set."""

from collections.abc import Iterable

import numpy as np

from ..data import Trace
from ..data.errors import UndefinedError
from .base import Proxy
from .rows import SLAB_CELLS, slabs
from .tabulation import RowBatch, Tabulation

_WIDEST_LAYER = 8192  # its covariance takes 512 MB
_QUICK_CELLS = 2**19


class LayerCovariance(Proxy):
    """Neural coverage: how much the neurons vary, alone and together, over the test set.

    The sum over layers of the mean absolute entry of the layer's covariance matrix (divisor n).

    Yuan, Pang and Wang, "Revisiting Neuron Coverage for DNN Testing", ICSE 2023.
    """

    reads = ("neurons",)
    cost = "a covariance matrix for each layer and test set"

    def suits_many_sets(self, train: Trace) -> bool:
        return sum(values.shape[1] ** 2 for values in train.neurons.values()) <= _QUICK_CELLS

    def tabulate(self, learnt: None, pool: Trace) -> Tabulation:
        for layer, values in pool.neurons.items():
            if values.shape[1] > _WIDEST_LAYER:
                raise UndefinedError(
                    f"Layer {layer} has {values.shape[1]:,} neurons, and the limit for a covariance matrix "
                    f"is {_WIDEST_LAYER:,}. Trace narrower layers with --layers."
                )
        return _Covariances(pool)


class GeometricDiversity(Proxy):
    """Geometric diversity: how many directions of the latent space the test inputs span.

    log det(I + ZᵀZ), where the rows of Z are the latent vectors scaled to unit length.

    After Aghababaeyan et al., "Black-Box Testing of Deep Neural Networks through Test Case Diversity",
    TSE 2023. The identity keeps the value finite for sets with more inputs than dimensions.
    """

    reads = ("latent",)
    grows_with_size = True

    def tabulate(self, learnt: None, pool: Trace) -> Tabulation:
        return _Directions(pool)


class _Covariances(Tabulation):
    why_undefined = "A covariance needs at least two test inputs."

    def __init__(self, pool: Trace) -> None:
        self._layers = [(_varying(values), values.shape[1]) for values in pool.neurons.values()]

    def values(self, sets: RowBatch) -> np.ndarray:
        return np.fromiter(map(self._value, sets), np.float64, len(sets))

    def _value(self, rows: np.ndarray) -> float:
        if len(rows) < 2:
            return np.nan
        total, weights = 0.0, np.full(len(rows), 1 / len(rows))
        for values, width in self._layers:
            scatter = _scatter(values, rows, weights)
            total += np.abs(scatter, out=scatter).sum() / width**2
        return total / len(rows)


class _Directions(Tabulation):
    why_undefined = "Every latent vector is zero."

    def __init__(self, pool: Trace) -> None:
        self._latent = pool.latent
        if zeros := np.count_nonzero(~pool.latent.any(axis=1)):
            self.notes = [f"Left out {zeros:,} of {len(pool):,} inputs: a zero vector has no direction."]

    def values(self, sets: RowBatch) -> np.ndarray:
        values = np.fromiter(map(self._value, sets), np.float64, len(sets))
        return np.where(values > 0, values, np.nan)

    def _value(self, rows: np.ndarray) -> float:
        # det(I + ZᵀZ) = det(I + ZZᵀ), so take the smaller one.
        if len(rows) > self._latent.shape[1]:
            gram = _gram(map(_units, slabs(self._latent, rows)))
        else:
            units = _units(self._latent[rows].astype(np.float64, copy=False))
            gram = units @ units.T
        gram.flat[:: len(gram) + 1] += 1
        return np.linalg.slogdet(gram)[1]


def _varying(values: np.ndarray) -> np.ndarray:
    """Neurons that never vary add only zeros. Dropping them takes a copy, so a large layer keeps them."""
    return values if values.size > 4 * SLAB_CELLS else values.compress(np.ptp(values, axis=0) > 0, axis=1)


def _units(vectors: np.ndarray) -> np.ndarray:
    lengths = np.sqrt(np.einsum("ij,ij->i", vectors, vectors))
    return np.divide(vectors, np.where(lengths > 0, lengths, 1)[:, None], out=vectors)


def _scatter(values: np.ndarray, rows: np.ndarray, weights: np.ndarray) -> np.ndarray:
    if len(rows) * values.shape[1] > SLAB_CELLS:
        mean = sum(slab.sum(axis=0) for slab in slabs(values, rows)) / len(rows)
        return _gram(np.subtract(slab, mean, out=slab) for slab in slabs(values, rows))
    centred = values.take(rows, axis=0).astype(np.float64, copy=False)
    centred -= weights @ centred
    return centred.T @ centred


def _gram(parts: Iterable[np.ndarray]) -> np.ndarray:
    products = (part.T @ part for part in parts)
    total = next(products)
    for product in products:
        total += product
    return total
