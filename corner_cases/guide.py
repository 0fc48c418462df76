"""Which candidates raise a proxy."""

import numpy as np

from ..data import InputError, Trace
from ..proxies import Fitted

# Any proxy can score any set, at a cost that grows with the set. The window keeps the search linear in time.
WINDOW = 512


class Guide:
    """Follows a proxy on the latest `WINDOW` images: seeds at first, which the search's finds push out."""

    def __init__(self, fitted: Fitted, seeds: Trace) -> None:
        self._fitted = fitted
        self._pool = seeds.take(slice(WINDOW))
        self._window = np.arange(len(self._pool))
        self._first_candidate = len(self._pool)
        self._scorer = fitted.on(self._pool)
        if np.isnan(self._scorer([self._window])[0]):
            raise InputError(
                f"{fitted.proxy.name} cannot guide the search. {fitted.score(self._pool).reason}"
            )

    def consider(self, candidates: Trace) -> None:
        """From now on, `gains` and `add` take rows of `candidates`."""
        recent = self._pool.take(self._window[-WINDOW:])
        self._pool = Trace(
            np.concatenate([recent.logits, candidates.logits]),
            np.concatenate([recent.labels, candidates.labels]),
            np.concatenate([recent.latent, candidates.latent]),
            {name: np.concatenate([recent.neurons[name], new]) for name, new in candidates.neurons.items()},
            None
            if recent.features is None
            else np.concatenate([recent.features, np.asarray(candidates.features)]),
        )
        self._window, self._first_candidate = np.arange(len(recent)), len(recent)
        self._scorer = self._fitted.on(self._pool)

    def gains(self, rows: np.ndarray) -> np.ndarray:
        """By how much each of these candidates, on its own, raises the proxy."""
        values = self._scorer([self._window, *(self._with(row) for row in rows)])
        return np.nan_to_num(values[1:] - values[0])

    def add(self, row: int) -> None:
        self._window = self._with(row)

    def _with(self, row: int) -> np.ndarray:
        return np.append(self._window, self._first_candidate + row)
