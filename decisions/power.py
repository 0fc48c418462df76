"""Which losses the tests of `bounds.py` would catch, and how many inputs a smaller one takes."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import stdtr, stdtrit

from .bounds import Noise
from .partitions import design_effect
from .tally import Tallies, Tally

POWER = 0.8
GROWTHS = np.geomspace(1, 1000, 240)[:, None]  # nobody labels over a thousand times what they have
MOST_ROUNDS = 60  # of the search for the smallest drop, in which a larger loss widens the test


@dataclass(frozen=True)
class Power:
    """A comparison that is yet to be made. Each array has one column per part.

    Where inputs pass or fail, a loss is made of flips, and adds `per_loss` times itself to the variance.
    """

    tally: Tally
    level: float
    variance: np.ndarray  # of the paired difference, with no loss
    per_loss: np.ndarray
    noise: Noise | None
    excused: np.ndarray | float  # a loss must be shown to exceed this
    room: np.ndarray  # the largest loss that there can be

    def chance(self, losses: np.ndarray) -> np.ndarray:
        """The chance that a model which is truly worse by `losses` is called worse."""
        threshold, deviation = self._threshold(losses)
        with np.errstate(divide="ignore", invalid="ignore"):
            return stdtr(self._dof, (losses - threshold) / deviation)

    def smallest_drops(self) -> np.ndarray:
        """The loss that is caught with the chance `POWER`, or NaN if there is none."""
        losses, quantile = np.zeros(len(self.room)), stdtrit(self._dof, POWER)
        for _ in range(MOST_ROUNDS):
            threshold, deviation = self._threshold(np.minimum(losses, self.room))
            earlier, losses = losses, threshold + quantile * deviation
            if not (np.abs(losses - earlier) > 1e-4 * losses).any():
                break
        return np.where((losses > 0) & (losses <= self.room), losses, np.nan)

    def inputs_needed(self, losses: np.ndarray) -> np.ndarray:
        """The inputs to add so that each part's loss is caught, or NaN if no number would do."""
        enough = self.grown(GROWTHS).chance(losses) >= POWER
        added = np.ceil((GROWTHS[enough.argmax(0), 0] - 1) * self.tally.sizes)
        return np.where(enough.any(0), added, np.nan)

    def grown(self, factors: np.ndarray) -> "Power":
        """More inputs shrink the scatter between runs, but not the drift that moves many inputs at once."""
        tally, noise = self.tally, self.noise
        if noise is not None:
            scatter = np.minimum(tally.scatter, noise.variance)
            noise = replace(noise, variance=noise.variance - scatter + scatter / factors)
        tally = replace(tally, concentration=tally.concentration / factors, dof=(tally.dof + 1) * factors - 1)
        return replace(
            self, tally=tally, variance=self.variance / factors, per_loss=self.per_loss / factors, noise=noise
        )

    @property
    def _dof(self) -> float:
        return self.noise.dof if self.noise and self.noise.variance.any() else np.inf

    def _threshold(self, losses: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """What the observed loss must exceed, and the standard deviation of its lead over that."""
        added, spread = self.per_loss * losses, self.variance
        if self.per_loss.any():
            quantile = stdtrit(np.inf, 1 - self.level)
            among_units = (self.tally.concentration - self.per_loss).clip(0) * losses**2
            deviation = np.sqrt(self.variance + added + among_units).clip(1e-12)
            half_width = np.maximum(
                quantile * deviation + self.per_loss, -np.log2(self.level) * self.per_loss
            )
            # More flips also widen the sign test, which takes back a part of their effect.
            kept = (1 - quantile * self.per_loss / 2 / deviation).clip(0.5)
            added = added * (1 - losses).clip(0) * kept**2
        else:
            half_width = stdtrit(self.tally.dof.clip(1), 1 - self.level) * np.sqrt(self.variance)
        if self.noise is not None:
            half_width = np.maximum(half_width, self.noise.half_width(self.level))
            spread = np.maximum(spread, self.noise.of_difference)
        return self.excused + half_width, np.sqrt(spread + added)


def power_of(
    tallies: Tallies, tally: Tally, level: float, noise: Noise | None, excused: np.ndarray | float = 0
) -> Power:
    """The variance is that of the comparison at hand, or of the runs, or else the most that it can be."""
    runs, passes, metric = tallies.runs, tallies.passes, tallies.answers.metric
    values = tally.values[list(runs.references)].mean(0)
    per_loss = np.zeros(len(values))
    if runs.judged or tallies.total.scatter.any():
        variance = tally.variance if runs.judged else tally.scatter * (1 + 1 / len(runs.references))
        if passes is not None:
            one, other = (runs.references[0], -1) if runs.judged else runs.families[0][:2]
            per_loss = design_effect(passes[one] * 1.0 - passes[other], tallies.groups) / tally.sizes
    elif passes is not None:
        # Two models disagree on at most the sum of their errors, and the new one may fail on whole groups.
        rarer, per_loss = np.minimum(values, 1 - values), tally.concentration
        variance = tally.own_variance + (rarer**2 + rarer) * tally.concentration
    else:
        variance = 4 * tally.own_variance  # a difference deviates by at most the sum of the two deviations
    room = np.full(len(values), np.inf)
    if metric.is_share:
        room = values if metric.higher_is_better else 1 - values
    return Power(tally, level, variance, per_loss, noise, excused, room)


def optional(values: np.ndarray) -> list[float | None]:
    """Plain numbers, with None for NaN."""
    return [None if np.isnan(value) else value for value in values.tolist()]
