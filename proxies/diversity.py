"""Proxies that measure how widely the test inputs spread, with no regard to the training set."""

import numpy as np

from ..data import Trace
from ..data.errors import UndefinedError
from .base import Proxy
from .rows import moments, squared_lengths
from .tabulation import SetBySet, Tabulation

_WIDEST_LAYER = 8192  # its covariance takes 512 MB
_QUICK_CELLS = 2**19


class LayerCovariance(Proxy):
    """Neural coverage: how much the neurons vary, alone and together, over the test set.

    The sum over layers of the mean absolute entry of the layer's covariance matrix (divisor n).

    Yuan, Pang and Wang, "Revisiting Neuron Coverage for DNN Testing", ICSE 2023.
    """

    reads = ("neurons",)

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


class _Covariances(SetBySet):
    why_undefined = "A covariance needs at least two test inputs."

    def __init__(self, pool: Trace) -> None:
        self._layers = list(pool.neurons.values())

    def value(self, rows: np.ndarray) -> float:
        if len(rows) < 2:
            return np.nan
        return sum(np.abs(moments(values, rows)[1]).mean() for values in self._layers)


class _Directions(SetBySet):
    why_undefined = "Every latent vector is zero."

    def __init__(self, pool: Trace) -> None:
        self._units = pool.latent.astype(np.float64)
        lengths = np.sqrt(squared_lengths(self._units))
        self._units /= np.where(lengths > 0, lengths, 1)[:, None]
        if zeros := np.count_nonzero(lengths == 0):
            self.notes = [f"Left out {zeros:,} of {len(pool):,} inputs: a zero vector has no direction."]

    def value(self, rows: np.ndarray) -> float:
        units = self._units[rows]
        # det(I + ZᵀZ) = det(I + ZZᵀ), so take the smaller one.
        gram = units.T @ units if len(rows) > units.shape[1] else units @ units.T
        return np.linalg.slogdet(np.eye(len(gram)) + gram)[1] or np.nan
