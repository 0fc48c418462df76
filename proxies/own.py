"""One's own proxy, as one function of two traces."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..data import Trace
from .base import Proxy
from .tables import RowBatch, Table
from .training import Training


@dataclass(frozen=True)
class FunctionProxy(Proxy):
    """`function(train, test)` returns one number. Without a training set, `train` has no rows."""

    function: Callable[[Trace, Trace], float]

    @property
    def settings(self) -> dict[str, Any]:
        return {}

    def learn(self, training: Training) -> Trace:
        return training.trace

    def tabulate(self, learnt: Trace, pool: Trace) -> Table:
        return _SetBySet(self, learnt, pool)


class _SetBySet(Table):
    def __init__(self, proxy: FunctionProxy, train: Trace, pool: Trace) -> None:
        self._function, self._train, self._pool = proxy.function, train, pool
        self.why_undefined = f"{proxy.name} returned no finite number."

    def values(self, sets: RowBatch) -> np.ndarray:
        values = np.array([float(self._function(self._train, self._pool.take(rows))) for rows in sets])
        return np.where(np.isfinite(values), values, np.nan)
