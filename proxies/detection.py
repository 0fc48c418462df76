"""A forecast of the `detection` score: the power of its test, worked out from the model's own margins."""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array
from scipy.special import expit, ndtr

from ..data import Trace
from .base import Proxy
from .projections import first_copies
from .rows import chunks
from .tabulation import RowBatch, Tabulation
from .training import Training

# docs/forecast.md says which subjects these were fitted on. Margins are in the units of `margin_unit`.
SEVERITIES = np.array([0.05, 0.2, 0.5, 1, 1.6])  # of the five faults that stand in for mutants
BLUR, BLUR_BY_FAULT = 0.5, 0.35  # how far a margin moves in a retraining, and how much more in a fault
LOSS, LOSS_BY_RARITY = 1.1, 0.75  # the margin that a fault takes, and more from a class rarer than its rival
SHARED, SHARED_BY_CLASS, FAULT_BY_CLASS = 0.04, 0.15, 0.2  # variances of what moves many inputs together
BOUND = 1.75  # t(0.95, k − 1) · √(1 + 1/k), for about 25 retrainings
LEAST_VARIANCE = 0.02  # errors are counted in whole numbers, so a bound of almost none is still missed


class Prior(NamedTuple):
    """What the training set adds, where there is one."""

    margin_unit: float
    log_class_sizes: np.ndarray


class DetectionForecast(Proxy):
    """A forecast of the share of faulty models that the test set tells from harmless retrainings.

    The chance that a faulty model's errors exceed what harmless retrainings reach, over five severities.

    It needs only the test set's logits. A training set adds the classes' sizes and the scale of the logits.
    """

    reads, forecasts = ("logits",), "detection"

    def learn(self, training: Training) -> Prior:
        train = training.trace
        sizes = np.bincount(train.labels, minlength=train.class_count)
        return Prior(margin_unit(train), np.log(sizes + 1.0))

    def tabulate(self, learnt: Prior, pool: Trace) -> Tabulation:
        return _Power(learnt, pool)


def margins(logits: np.ndarray, classes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """By how much each input's given class leads its strongest rival, and that rival."""
    leads, rivals = np.empty(len(logits)), np.empty(len(logits), np.intp)
    for part in chunks(*logits.shape):
        others = logits[part].astype(np.float64)
        rows = np.arange(len(others))
        own = others[rows, classes[part]]
        others[rows, classes[part]] = -np.inf
        rivals[part] = others.argmax(axis=1)
        leads[part] = own - others[rows, rivals[part]]
    return leads, rivals


def margin_unit(train: Trace) -> float:
    """About one logit. It is less for a model whose logits are all small, as an underconfident one's are."""
    with np.errstate(invalid="ignore"):
        leads = margins(train.logits, train.predictions)[0]
    leads = leads[leads > 0]
    return float(np.interp(np.median(leads), [0, 2, 10], [0, 0.85, 1.25])) if len(leads) else 1.0


class _Power(Tabulation):
    def __init__(self, prior: Prior, pool: Trace) -> None:
        self._labels, self._class_count = pool.labels, pool.class_count
        leads, self._rivals = margins(pool.logits, pool.labels)
        leads /= prior.margin_unit
        rarity = prior.log_class_sizes[self._rivals] - prior.log_class_sizes[pool.labels]
        losses = np.outer(LOSS + LOSS_BY_RARITY * rarity, SEVERITIES)
        faulty = expit((losses - leads[:, None]) / (BLUR + BLUR_BY_FAULT * SEVERITIES))
        # (inputs, 1 + faults): the chance of an error, first for a harmless retraining
        self._chances = np.column_stack([expit(-leads / BLUR), faulty])
        self._variances = self._chances * (1 - self._chances)
        self._first_copies = first_copies(pool)

    def values(self, sets: RowBatch) -> np.ndarray:
        shape = (len(sets), len(self._labels))
        counts = csr_array((np.ones(len(sets.rows)), (sets.owners, self._first_copies[sets.rows])), shape)
        errors = counts @ self._chances
        variances = counts.power(2) @ self._variances + LEAST_VARIANCE  # copies err together
        variances += SHARED * np.square(counts @ self._variances[:, :1])
        exposure = self._exposure_to_classes(sets)[:, None]
        bound = errors[:, :1] + BOUND * np.sqrt(variances[:, :1] + SHARED_BY_CLASS * exposure)
        spread = np.sqrt(variances[:, 1:] + FAULT_BY_CLASS * SEVERITIES * exposure)
        return ndtr((errors[:, 1:] - bound) / spread).mean(axis=1)

    def _exposure_to_classes(self, sets: RowBatch) -> np.ndarray:
        """Favouring a class mends its inputs and breaks its rivals'. In a balanced set the two cancel."""
        slopes, cells = self._variances[sets.rows, 0], len(sets) * self._class_count
        mended, broken = (
            np.bincount(sets.owners * self._class_count + classes[sets.rows], slopes, cells)
            for classes in (self._labels, self._rivals)
        )
        return np.square(mended - broken).reshape(len(sets), -1).sum(axis=1)
