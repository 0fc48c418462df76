"""Free baselines, which a proxy has to beat to be worth computing."""

import numpy as np

from ..data import Trace
from .base import Proxy
from .intervals import hits_interval
from .rows import chunks
from .tabulation import Hits, Mean, RowBatch, Tabulation


class Size(Proxy):
    """The number of inputs."""

    is_baseline = True
    grows_with_size = True

    def tabulate(self, learnt: None, pool: Trace) -> Tabulation:
        return _Count()


class ClassesPresent(Proxy):
    """The number of distinct true labels."""

    is_baseline = True
    grows_with_size = True

    def tabulate(self, learnt: None, pool: Trace) -> Tabulation:
        return Hits(pool.labels[:, None], pool.class_count, divisor=1)


class ErrorRate(Proxy):
    """The share of inputs that the model gets wrong."""

    reads = ("logits",)
    is_baseline = True
    has_per_input = True

    def tabulate(self, learnt: None, pool: Trace) -> Tabulation:
        return _Share((pool.predictions != pool.labels).astype(np.float64), pool)


class Gini(Proxy):
    """How unsure the model is of its answers, on average.

    The mean of 1 − Σp², with p the softmax of the logits.

    Feng et al., "DeepGini", ISSTA 2020.
    """

    reads = ("logits", "scores")
    is_baseline = True
    has_per_input = True

    def tabulate(self, learnt: None, pool: Trace) -> Tabulation:
        impurity = np.empty(len(pool))
        for part in chunks(*pool.logits.shape):
            logits = pool.logits[part].astype(np.float64)
            odds = np.exp(logits - logits.max(axis=1, keepdims=True))
            impurity[part] = 1 - np.square(odds).sum(axis=1) / np.square(odds.sum(axis=1))
        return Mean(impurity, pool)


class _Count(Tabulation):
    def values(self, sets: RowBatch) -> np.ndarray:
        return sets.sizes.astype(np.float64)


class _Share(Mean):
    def interval(self, value: float, groups: np.ndarray | None) -> tuple[float, float]:
        return hits_interval(self._numbers, groups)
