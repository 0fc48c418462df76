"""Forecasts of two mutation scores: the same scores, with refitted heads in the place of mutants."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
from scipy.sparse import csr_array

from ..data import Trace
from ..decisions.partitions import design_effect
from .base import Proxy
from .intervals import groups_of
from .projections import first_copies
from .tabulation import Mean, RowBatch, Tabulation
from .training import Training

if TYPE_CHECKING:
    from .heads import Heads

Z_95 = 1.96


class _Forecast(Proxy):
    learns_from = reads = ("logits", "features")

    def learn(self, training: Training) -> Heads:
        from .heads import Heads  # torch is imported only once there is work for it

        return training.shared(Heads)


class DisagreementForecast(_Forecast):
    """A forecast of how often mutants predict differently from the model.

    The mean over inputs and heads of the chance that the head predicts differently from the model.
    """

    has_per_input, is_surprise, forecasts = True, True, "disagreement"

    def tabulate(self, learnt: Heads, pool: Trace) -> Tabulation:
        return Mean(learnt.flips(pool).mean(axis=1), pool)


class ClassesForecast(_Forecast):
    """A forecast of the share of classes in which the test set exposes a mutant.

    The mean over heads h and training classes c of 1 − Π(1 − q(h, x)).

    x runs over the test inputs of c that the model gets right, and q is the chance that h gets x wrong.
    """

    grows_with_size, forecasts = True, "classes"

    def tabulate(self, learnt: Heads, pool: Trace) -> Tabulation:
        return _Kills(learnt.flips(pool), learnt.classes, pool)


class Confidence(Proxy):
    """The share of classes with an unsure right answer. It needs labels, and is 1 on most large sets.

    This is our own formula, and not the mean confidence: `forecast_classes` with q = 1 − the confidence.
    """

    reads = ("logits", "scores")
    is_baseline, forecasts = True, "classes"
    grows_with_size = True

    def learn(self, training: Training) -> np.ndarray:
        train = training.trace
        return np.unique(train.labels) if len(train) else np.arange(train.class_count)

    def tabulate(self, learnt: np.ndarray, pool: Trace) -> Tabulation:
        return _Kills(1 - pool.confidences[:, None].astype(np.float64), learnt, pool)


class _Kills(Tabulation):
    def __init__(self, flips: np.ndarray, trained: np.ndarray, pool: Trace) -> None:
        self._trained = trained
        self._labels = pool.labels
        right = pool.predictions == pool.labels
        chances = flips * (right * np.isin(self._labels, self._trained))[:, None]
        self._log_spared = np.log1p(-chances.clip(max=1 - 1e-12))  # (inputs, heads)
        self._class_count = pool.class_count
        self._first_copies = first_copies(pool)  # a second copy exposes nothing that the first did not

    def values(self, sets: RowBatch) -> np.ndarray:
        return (1 - self._spared(sets)[:, self._trained]).mean(axis=(1, 2))

    def per_class(self) -> dict[int, float | None]:
        killed = 1 - self._spared(RowBatch.whole(self._labels))[0].mean(axis=1)
        return {c: float(killed[c]) for c in self._trained.tolist()}

    def interval(self, value: float, groups: np.ndarray | None) -> tuple[float, float] | None:
        """From the jackknife, which errs on the wide side. A bootstrap would lie too low."""
        spared = self._spared(RowBatch.whole(self._labels))[0, self._labels]
        losses = (spared * np.expm1(-self._log_spared)).mean(axis=1) / len(self._trained)
        losses = losses[distinct := np.unique(self._first_copies)]
        effect = design_effect(losses, groups_of(distinct, groups))
        error = Z_95 * float(losses.std() * np.sqrt((len(losses) - 1) * effect))
        return (max(0.0, value - error), min(1.0, value + error)) if error else None

    def _spared(self, sets: RowBatch) -> np.ndarray:
        """(sets, classes, heads): the chance that no input of the set kills the pair."""
        rows = self._first_copies[sets.rows]
        members = csr_array(  # of truth values, so that a row counts once however often it is listed
            (np.ones(len(rows), bool), (sets.owners * self._class_count + self._labels[rows], rows)),
            shape=(len(sets) * self._class_count, len(self._labels)),
        )
        return np.exp(members @ self._log_spared).reshape(len(sets), self._class_count, -1)
