"""The two tests of a difference: the paired test, and the prediction bound of harmless runs.

Each gives the half width of an interval. docs/compare.md has their equations.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import bdtrik, betainc, expit, logit, stdtr, stdtrit

from ..data.errors import InputError
from .metrics import Metric
from .runs import Runs
from .tally import Tally

PARTS_SHARE = 0.2  # of the level, which the classes share among them, and the slices too
SURE_LOSS = 0.1  # of its value: retrainings trade less than this between classes
FEWEST_DOF = 2  # with one, the bound is 6.3 deviations wide and would excuse nearly any loss
PRIOR_DOF = 4  # what the other parts' variance counts for, beside a part's own
DRIFTING = 3  # times the deviation that independent flips give; the recordings' clean sets stay under it
LOWEST_LEVEL = 0.01  # a few runs say too little about rarer events


def check_level(level: float) -> None:
    if not LOWEST_LEVEL <= level < 0.5:
        raise InputError(f"The level is the rate of false alarms, from 0.01 to under 0.5, and not {level:g}.")


def paired_half_width(tally: Tally, level: float, difference: np.ndarray) -> np.ndarray:
    """McNemar's exact sign test where inputs pass or fail, and Student's test otherwise."""
    fewest = -np.log2(level)  # fewer units prove nothing, even if all go one way
    if tally.step.any():
        flips, places = np.unique(np.maximum(tally.variance / tally.step**2, fewest), return_inverse=True)
        half_width = (flips - 2 * bdtrik(level, flips, 0.5))[places] * tally.step
    else:
        half_width = stdtrit(tally.dof.clip(1), 1 - level) * np.sqrt(tally.variance)
    return np.where(tally.differing > fewest, half_width, np.maximum(half_width, np.abs(difference)))


def paired_p_value(tally: Tally, gain: np.ndarray) -> np.ndarray:
    """The chance of a gain as low as this one, if the two models were equally good."""
    with np.errstate(divide="ignore", invalid="ignore"):
        if tally.step.any():
            flips = tally.variance / tally.step**2
            wins = ((flips + gain / tally.step) / 2).clip(0, flips)
            chances = betainc(flips - wins, wins + 1, 0.5)
        else:
            chances = stdtr(tally.dof.clip(1), gain / np.sqrt(tally.variance))
    return np.fmax(chances, 0.5**tally.differing)


@dataclass(frozen=True)
class Noise:
    """How far harmless retrainings move each part."""

    variance: np.ndarray  # of one run
    dof: int
    references: int
    judged: int
    skewed_share: float | None = None  # the references' mean, where the runs trail off below it

    @property
    def of_difference(self) -> np.ndarray:
        """The variance of the judged runs' mean less the references' mean."""
        return self.variance * (1 / self.references + 1 / self.judged)

    def half_width(self, level: float) -> np.ndarray:
        half_width = stdtrit(max(self.dof, FEWEST_DOF), 1 - level) * np.sqrt(self.of_difference)
        if (share := self.skewed_share) is None:
            return half_width
        return np.maximum(half_width, share - expit(logit(share) - half_width / share / (1 - share)))


def retraining_noise(tally: Tally, runs: Runs, metric: Metric) -> Noise | None:
    """None without runs. Few runs say little of one small part, so its variance is moderated (Smyth, 2004).

    It is drawn towards the part's own scatter, plus the drift that the parts have on average.
    """
    if not runs.dof:
        return None
    variance = runs.pooled_variance(tally.values)
    known = np.isfinite(variance)
    prior_dof = int(np.clip((known.sum() - 1) * runs.dof, 0, PRIOR_DOF))
    if prior_dof:
        drift = max(np.mean((variance - tally.scatter)[known]), 0)
        variance = (prior_dof * (tally.scatter + drift) + runs.dof * variance) / (prior_dof + runs.dof)
    noise = Noise(variance, runs.dof + prior_dof, len(runs.references), max(len(runs.judged), 1))
    if metric.is_share and len(variance) == 1 and variance[0] > DRIFTING**2 * tally.scatter[0]:
        # Drift multiplies the errors, so a share near 1 strays further down than up.
        share = float(tally.values[list(runs.references)].mean())
        if 0 < share < 1:
            return replace(noise, skewed_share=share if metric.higher_is_better else 1 - share)
    return noise
