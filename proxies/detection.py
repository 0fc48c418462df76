"""A forecast of the `detection` score: the power of its test, worked out from the model's own margins."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array
from scipy.special import chdtri, expit, ndtr

from ..data import Trace
from .base import Proxy
from .dispersion import RelativeDispersion
from .fitted import Fitted, Score
from .projections import first_copies
from .rows import chunks
from .tabulation import RowBatch, Tabulation
from .training import Training

# docs/forecast.md says which subjects these were fitted on. Margins are in the units of `margin_unit`.
SEVERITIES = np.array([0.05, 0.2, 0.5, 1, 1.6])  # of the five faults that stand in for mutants
BLUR, BLUR_BY_FAULT = 0.5, 0.7  # how far a margin moves in a retraining, and how much more in a fault
LOSS, LOSS_BY_RARITY = 1.1, 0.75  # the margin that a fault takes, and more from a class rarer than its rival
SHARED, SHARED_BY_CLASS, FAULT_BY_CLASS = 0.04, 0.15, 0.2  # variances of what moves many inputs together
NEAR, DRIFT_BY_DISTANCE = 0.2, 3  # no input counts as nearer to its class; drift grows with this power
LEAD_BY_RESEEDS = 3  # the margin that an input loses if many reseeds all fail it against the odds
BOUND = 1.75  # t(0.95, k − 1) · √(1 + 1/k), for about 25 retrainings
LEAST_VARIANCE = 0.02  # errors are counted in whole numbers, so a bound of almost none is still missed
LARGE, AMPLE_POWER = 3000, 0.7  # from this size and power on, real scores level off, whatever the margins

# The weights of `level_terms` and `width_terms`, as benchmarks/forecast.py fits them.
LEVEL_WEIGHTS = np.array([-0.144, 1.162, 0.91])
WIDTH_WEIGHTS = np.array([0.102, 0.187, 0.339, 0.508, 0.174])
MOST_OVERRULED = 0.01  # the share of answers that may differ from the highest score
HALF_WIDTH = 0.15  # narrower intervals did not hold on new subjects, and with a wider one it declines


class Prior(NamedTuple):
    """What the training set adds, where there is one."""

    margin_unit: float
    log_class_sizes: np.ndarray
    dispersion: Fitted


class Evidence(NamedTuple):
    """What a forecast rests on. Each array has one value for each set."""

    power: np.ndarray
    size: np.ndarray  # the number of independent inputs
    distance: np.ndarray  # from the class centres, as a multiple of the training set's
    has_training: bool

    def level_terms(self) -> np.ndarray:
        small = LARGE / (LARGE + self.size)
        ample = np.minimum(self.power / AMPLE_POWER, 1)
        return np.column_stack([small, small * self.power, (1 - small) * ample])

    def width_terms(self) -> np.ndarray:
        """Errors that add up in squares: any subject's own, and a small, a far or a weak set's.

        A small set errs more without a training set, which alone shows the scale of the margins.
        """
        small = LARGE / (LARGE + self.size)
        weak = np.sqrt((1 - small) * (AMPLE_POWER - self.power).clip(0))
        far, unscaled = np.log(self.distance.clip(NEAR)), small * (not self.has_training)
        return np.column_stack([np.ones_like(small), small, far, weak, unscaled])


@dataclass(frozen=True)
class Forecast(Score):
    """It has no `value` where it declines. `rank_value` is what a study ranks and sets its threshold on."""

    rank_value: float | None = None


class DetectionForecast(Proxy):
    """A forecast of the share of faulty models that the test set tells from harmless retrainings.

    The chance that a faulty model's errors exceed what harmless retrainings reach, over five severities.

    It needs only the test set's logits. A training set adds the classes' sizes and centres, and the scale of
    the logits. The interval is meant to hold the real score for nine in ten sets of a new subject.
    """

    reads, forecasts = ("logits", "scores"), "detection"

    def learn(self, training: Training) -> Prior:
        train = training.trace
        sizes = np.bincount(train.labels, minlength=train.class_count)
        dispersion = RelativeDispersion("lscd_relative").fit(Trace(train.logits, train.labels))
        return Prior(margin_unit(train), np.log(sizes + 1.0), dispersion)

    def tabulate(self, learnt: Prior, pool: Trace) -> Tabulation:
        return Power(learnt, pool)


def forecast_or_decline(
    fitted: Fitted,
    test: Trace,
    reseeds: Sequence[np.ndarray] = (),
    groups: np.ndarray | None = None,
    *,
    is_picked: bool = False,
) -> Score:
    """The forecast as a user gets it. `reseeds` are predicted classes, and `is_picked` means by us."""
    if (plain := fitted.score(test, groups)).value is None:
        return plain
    power = Power(fitted._learnt, test, reseeds)
    value = float(power.values(power.whole)[0])
    if is_picked or np.mean(test.predictions != test.logits.argmax(axis=1)) > MOST_OVERRULED:
        cause = "the inputs were picked or generated" if is_picked else "the answers do not follow the scores"
        return Forecast(None, f"The margins cannot forecast detection, since {cause}.", rank_value=value)
    low, high = power.interval(value, groups)
    if power.half_width(groups) <= HALF_WIDTH:
        return Forecast(value, None, (low, high), rank_value=value)
    reason = (
        f"The share of faults that it detects cannot be forecast to within {HALF_WIDTH}: it may be {low:.0%} "
        f"to {high:.0%}. A forecast takes thousands of independent inputs like those of the training set."
    )
    return Forecast(None, reason, (low, high), rank_value=value)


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


class Power(Tabulation):
    """Each input's chance of an error, from which follows the power of the test on any set."""

    def __init__(self, prior: Prior, pool: Trace, reseeds: Sequence[np.ndarray] = ()) -> None:
        self._labels, self._class_count = pool.labels, pool.class_count
        self._has_training = bool(prior.log_class_sizes.any())
        self.whole = RowBatch.whole(pool)
        self._distances = np.nan_to_num(prior.dispersion.per_input(Trace(pool.logits, pool.labels)), nan=1)
        leads, self._rivals = margins(pool.logits, pool.labels)
        # Far from its class's centre, an input's margin is less to be trusted.
        leads /= prior.margin_unit * np.sqrt((self._distances + NEAR) / (1 + NEAR))
        self._wrong = np.column_stack([each != pool.labels for each in (pool.predictions, *reseeds)])
        if count := len(reseeds):
            surprise = self._wrong[:, 1:].mean(axis=1) - expit(-leads / BLUR)
            leads -= LEAD_BY_RESEEDS * count / (count + 1) * surprise
        rarity = prior.log_class_sizes[self._rivals] - prior.log_class_sizes[pool.labels]
        losses = np.outer(LOSS + LOSS_BY_RARITY * rarity, SEVERITIES)
        faulty = expit((losses - leads[:, None]) / (BLUR + BLUR_BY_FAULT * SEVERITIES))
        # (inputs, 1 + faults): the chance of an error, first for a harmless retraining
        self._chances = np.column_stack([expit(-leads / BLUR), faulty])
        self._variances = self._chances * (1 - self._chances)
        self._first_copies = first_copies(pool)

    def values(self, sets: RowBatch) -> np.ndarray:
        return (self.evidence(sets).level_terms() @ LEVEL_WEIGHTS).clip(0, 1)

    def interval(self, value: float, groups: np.ndarray | None) -> tuple[float, float]:
        half_width = max(self.half_width(groups), HALF_WIDTH)
        return max(0.0, value - half_width), min(1.0, value + half_width)

    def half_width(self, groups: np.ndarray | None) -> float:
        evidence = self.evidence(self.whole)
        if groups is not None:
            sizes = np.unique(groups, return_counts=True)[1]
            evidence = evidence._replace(size=evidence.size.clip(max=len(groups) ** 2 / (sizes @ sizes)))
        return float(np.linalg.norm(evidence.width_terms() * WIDTH_WEIGHTS))

    def evidence(self, sets: RowBatch) -> Evidence:
        shape = (len(sets), len(self._labels))
        counts = csr_array((np.ones(len(sets.rows)), (sets.owners, self._first_copies[sets.rows])), shape)
        errors, distance = counts @ self._chances, counts @ self._distances / sets.sizes
        drift, squares = distance[:, None] ** DRIFT_BY_DISTANCE, counts.power(2)
        variances = squares @ self._variances + LEAST_VARIANCE  # copies err together
        variances += SHARED * drift * np.square(counts @ self._variances[:, :1])
        exposure = drift * self._exposure_to_classes(sets)[:, None]
        noise = variances[:, :1] + SHARED_BY_CLASS * exposure
        if reseeds := self._wrong.shape[1] - 1:
            # A few runs show their variance only roughly, so its lower 90% bound is all that counts.
            seen = np.var(np.asarray(counts @ self._wrong), axis=1, ddof=1, keepdims=True)
            noise = np.maximum(noise, seen * reseeds / chdtri(reseeds, 0.1))
        spread = np.sqrt(variances[:, 1:] + FAULT_BY_CLASS * SEVERITIES * exposure)
        power = ndtr((errors[:, 1:] - errors[:, :1] - BOUND * np.sqrt(noise)) / spread).mean(axis=1)
        return Evidence(power, sets.sizes**2 / squares.sum(axis=1), distance, self._has_training)

    def _exposure_to_classes(self, sets: RowBatch) -> np.ndarray:
        """Favouring a class mends its inputs and breaks its rivals'. In a balanced set the two cancel."""
        slopes, cells = self._variances[sets.rows, 0], len(sets) * self._class_count
        mended, broken = (
            np.bincount(sets.owners * self._class_count + classes[sets.rows], slopes, cells)
            for classes in (self._labels, self._rivals)
        )
        return np.square(mended - broken).reshape(len(sets), -1).sum(axis=1)
