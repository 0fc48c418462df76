"""Proxies that measure how widely the test inputs spread, with no regard to the training set."""

import numpy as np

from ..data import Trace
from .base import Proxy
from .parts import UndefinedError
from .tables import Sets, Table

_WIDEST_LAYER = 8192  # its covariance takes 512 MB


class LayerCovariance(Proxy):
    """The sum over layers of the mean absolute entry of the layer's covariance matrix (divisor n).

    Yuan, Pang and Wang, "Revisiting Neuron Coverage for DNN Testing", ICSE 2023.
    """

    reads = ("neurons",)

    def tabulate(self, learnt: None, pool: Trace) -> Table:
        for layer, values in pool.neurons.items():
            if values.shape[1] > _WIDEST_LAYER:
                raise UndefinedError(
                    f"Layer {layer} has {values.shape[1]:,} neurons, and the limit for a covariance matrix "
                    f"is {_WIDEST_LAYER:,}. Trace narrower layers."
                )
        return _Covariances(pool)


class GeometricDiversity(Proxy):
    """log det(I + ZᵀZ), where the rows of Z are the latent vectors scaled to unit length.

    After Aghababaeyan et al., "Black-Box Testing of Deep Neural Networks through Test Case Diversity",
    TSE 2023. The identity keeps the value finite for sets with more inputs than dimensions.
    """

    reads = ("latent",)
    grows_with_size = True

    def tabulate(self, learnt: None, pool: Trace) -> Table:
        return _Directions(pool)


class _Covariances(Table):
    why_undefined = "A covariance needs at least two test inputs."

    def __init__(self, pool: Trace) -> None:
        # Neurons that never vary add only zeros.
        self._layers = [
            (values.compress(np.ptp(values, axis=0) > 0, axis=1), values.shape[1])
            for values in pool.neurons.values()
        ]

    def values(self, sets: Sets) -> np.ndarray:
        return np.fromiter(map(self._value, sets), np.float64, len(sets))

    def _value(self, rows: np.ndarray) -> float:
        if len(rows) < 2:
            return np.nan
        total, weights = 0.0, np.full(len(rows), 1 / len(rows))
        for values, width in self._layers:
            centred = values.take(rows, axis=0).astype(np.float64, copy=False)
            centred -= weights @ centred
            scatter = centred.T @ centred
            total += np.abs(scatter, out=scatter).sum() / width**2
        return total / len(rows)


class _Directions(Table):
    why_undefined = "Every latent vector is zero."

    def __init__(self, pool: Trace) -> None:
        self._units = pool.latent.astype(np.float64)
        lengths = np.sqrt(np.einsum("ij,ij->i", self._units, self._units))
        self._units /= np.where(lengths > 0, lengths, 1)[:, None]
        if zeros := np.count_nonzero(lengths == 0):
            self.notes = [f"Left out {zeros:,} of {len(pool):,} inputs: a zero vector has no direction."]

    def values(self, sets: Sets) -> np.ndarray:
        values = np.fromiter(map(self._value, sets), np.float64, len(sets))
        return np.where(values > 0, values, np.nan)

    def _value(self, rows: np.ndarray) -> float:
        units = self._units.take(rows, axis=0)
        # det(I + ZᵀZ) = det(I + ZZᵀ), so take the smaller one.
        gram = units.T @ units if len(units) > units.shape[1] else units @ units.T
        gram.flat[:: len(gram) + 1] += 1
        return np.linalg.slogdet(gram)[1]
