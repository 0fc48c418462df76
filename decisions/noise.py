"""How far harmless retrainings move a count of errors.

The variance has two parts. *Scatter* comes from inputs that flip on their own, and shows in the flips.
*Drift* moves many inputs at once, so more labels do not shrink it. Both are sized in probits of the error
rate, where they are alike for strong and weak models. docs/compare.md says what the constants were set on.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri

from .tally import Tally

USUAL_CHURN, MOST_CHURN = 0.14, 0.19  # flips per probit; the first is for ten classes
TOTAL_DRIFT = 0.023  # in probits, at the usual churn

# The prior of the parts' drift, as a multiple of the churn. Networks are near 0.65; a forest has hardly any.
DRIFT_RATIOS = np.geomspace(0.04, 1.1, 16)
DRIFT_PRIOR = np.exp(-2 * np.log(DRIFT_RATIOS / 0.65) ** 2) + 0.06
TOTAL_DOF = 4  # of the drift's t distribution, whose tails allow for a recipe that drifts more than it seems
PRIOR_FLIPS, PRIOR_RESEEDS = 4, 3  # this much evidence weighs as much as what is assumed without any


@dataclass(frozen=True)
class Noise:
    """What retraining does to each part's count of errors."""

    counts: Tally
    scatter: np.ndarray  # a variance of the count
    drift: np.ndarray  # a standard deviation, in probits
    dof: float
    retrained: bool = True

    @property
    def deviation(self) -> np.ndarray:
        """The standard deviation of the accuracy."""
        return np.sqrt(self.scatter + self.drift_variance()) / self.counts.sizes

    def drift_variance(self, added_errors: np.ndarray | float = 0) -> np.ndarray:
        return (self.drift * _slope(self.counts, added_errors)) ** 2


def retraining_noise(total: Tally, classes: Tally, *slices: Tally) -> list[Noise]:
    """One `Noise` for each argument."""
    count = len(classes.sizes)
    usual = USUAL_CHURN * (min(count, 100) / 10) ** 0.15
    churn = float(_flips(total, usual)[0] / _slope(total)[0])
    drifts = [_part_drift(parts, churn) for parts in (classes, *slices)]
    # The classes' drifts bound the total's. Among few classes, what one loses another mostly gains.
    slopes = _slope(classes)
    bound = min(1.2, count / 4) * drifts[0] * np.linalg.norm(slopes) / slopes.sum() if count > 1 else np.inf
    overall = min(TOTAL_DRIFT * (min(churn, MOST_CHURN) / USUAL_CHURN) ** 1.3, bound)
    return [
        _corrected(total, usual, overall, TOTAL_DOF),
        *(
            _corrected(parts, churn, max(drift, overall), _part_dof(len(parts.sizes)))
            for parts, drift in zip((classes, *slices), drifts, strict=True)
        ),
    ]


def paired_noise(counts: Tally) -> Noise:
    """With no retraining, only the choice of the test inputs is left to chance."""
    return Noise(counts, counts.flips * counts.clump, np.zeros(len(counts.sizes)), TOTAL_DOF, retrained=False)


def _slope(counts: Tally, added_errors: np.ndarray | float = 0) -> np.ndarray:
    """The errors that one probit adds, halfway between the references and a model with `added_errors`."""
    probits = ndtri((counts.baseline + added_errors / 2 + 0.5) / (counts.sizes + 1))
    return counts.sizes * np.exp(-(probits**2) / 2) / np.sqrt(2 * np.pi)


def _flips(counts: Tally, churn: float) -> np.ndarray:
    """A few flips say little, so they are drawn towards the number that `churn` gives."""
    expected = churn * _slope(counts, counts.added)
    evidence = (len(counts.errors) - 1) * expected / counts.clump
    return (evidence * counts.flips + PRIOR_FLIPS * expected) / (evidence + PRIOR_FLIPS)


def _part_drift(parts: Tally, churn: float) -> float:
    """Judged by how differently the parts move from one model to the next.

    The median move is taken out and the likelihood is Student's, so that neither a loss everywhere nor the
    collapse of one part passes for noise. The new model is used only if there are under two reseeds.
    """
    models = parts.errors[: max(parts.references, 3)]
    slopes = _slope(parts, parts.added if parts.references < 3 else 0)
    drifts = DRIFT_RATIOS * min(churn, MOST_CHURN)
    variances = _flips(parts, churn) * parts.clump / slopes**2 + drifts[:, None] ** 2
    log_chances = np.log(DRIFT_PRIOR)
    for earlier in range(1, len(models)):
        moves = (models[earlier] - models[:earlier].mean(0)) / slopes / np.sqrt(1 + 1 / earlier)
        order = np.argsort(moves)
        weights = np.cumsum(1 / variances[-1, order])
        median = order[np.searchsorted(weights, weights[-1] / 2)]
        surprise = np.log(variances) / 2 + 3 * np.log1p((moves - moves[median]) ** 2 / variances / 5)
        log_chances -= surprise.sum(1) - surprise[:, median]
    return float(np.exp(np.average(np.log(drifts), weights=np.exp(log_chances - log_chances.max()))))


def _part_dof(count: int) -> float:
    """Some parts are far less stable than the rest. The more parts, the better their spread is known."""
    return min(6 + count / 30, 10)


def _corrected(counts: Tally, churn: float, drift: float, dof: float) -> Noise:
    """Reseeds correct the assumed `drift`, the more so the less the scatter hides it."""
    scatter, drifts = _flips(counts, churn) * counts.clump, np.full(len(counts.sizes), drift)
    if counts.references > 1:
        slopes = _slope(counts)
        assumed = (drift * slopes) ** 2
        seen = np.maximum(counts.errors[: counts.references].var(0, ddof=1) - scatter, 0)
        larger = np.maximum(assumed, seen)
        evidence = (counts.references - 1) * (larger / (larger + scatter)) ** 2
        drifts = np.sqrt((PRIOR_RESEEDS * assumed + evidence * seen) / (PRIOR_RESEEDS + evidence)) / slopes
    return Noise(counts, scatter, drifts, dof)
