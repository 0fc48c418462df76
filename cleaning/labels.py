"""Suspected wrong labels, and the evidence that a set has them.

A model's own mistakes grow rare as it grows sure. Wrong labels do not, so they leave a floor under its error
rate. Only the order of the model's confidence is used, so the scale of its logits changes nothing.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import expit, ndtri

BINS = 40
# How fast the log-odds of a model's own mistakes fall, per standard deviation of its confidence. A floor is
# fitted beside the slower fall, and has to explain the mistakes better than the usual one does alone.
LEAST_FALL, USUAL_FALL = 0.7, 1.3
RARE_MISTAKES = 0.05
LEARNT_FROM = 0.5  # a class's recall; below it, the mistakes are the model's
LEAST_FLOOR, MOST_FLOOR = 0.01, 0.35  # the second as a share of the error rate of guessing
LEAST_LIKELIHOOD_RATIO = 4.0  # as a logarithm
LEAST_FLOOR_SHARE = 0.7  # of the mistakes among the surer half
FEWEST_INPUTS = 30


@dataclass(frozen=True)
class Suspects:
    """What a judge's scores say about the labels. The arrays have one value for each input."""

    likely: np.ndarray  # the best class other than the label
    doubts: np.ndarray  # the ranking is by this; minus infinity where the label is not judged
    firm: np.ndarray  # whether the judge contradicts the label where it is otherwise seldom wrong
    share: float | None  # the estimated share of wrong labels, if there is evidence for them

    def ranked(self, count: int) -> np.ndarray:
        """Return the rows of the `count` likeliest wrong labels."""
        rows = np.argsort(-self.doubts, kind="stable")[:count]
        return rows[self.doubts[rows] > -np.inf]


def find_suspects(labels: np.ndarray, scores: np.ndarray, unjudged: np.ndarray | None = None) -> Suspects:
    """Judge labels by logits or log-probabilities, leaving out the inputs that are `unjudged`."""
    rows = np.arange(len(labels))
    others = np.array(scores, np.promote_types(scores.dtype, np.float32))
    own, others[rows, labels] = scores[rows, labels], -np.inf
    likely = others.argmax(axis=1)
    rival, others[rows, likely] = others[rows, likely], -np.inf
    leads, wrong = rival - own, rival > own
    # A model leans away from a rare class, so a lead counts by how unusual it is for the label's class.
    usual = pd.Series(leads).groupby(labels).transform("median").to_numpy()
    unusual = leads - usual + np.median(usual)
    doubts = unusual.astype(float) + wrong * (np.ptp(unusual) + 1.0)  # the contradicted labels come first
    if unjudged is not None:
        doubts[unjudged] = -np.inf
    margins = np.where(wrong, rival - np.maximum(own, others.max(axis=1)), own - rival)
    predictions = np.where(wrong, likely, labels)

    sizes = np.bincount(labels, minlength=scores.shape[1])
    learnt = np.bincount(labels, ~wrong, scores.shape[1]) > LEARNT_FROM * sizes
    judged = learnt[labels] & learnt[predictions] & np.isfinite(doubts)
    firm = np.zeros(len(labels), bool)
    if learnt.sum() < 2 or judged.sum() < FEWEST_INPUTS or not wrong[judged].any():
        return Suspects(likely, doubts, firm, None)
    _, places, ties = np.unique(margins[judged], return_inverse=True, return_counts=True)
    bins = ((ties.cumsum() - ties / 2) / judged.sum() * BINS).astype(int)[places]
    binned = np.bincount(bins, minlength=BINS)
    curve = _fit(np.bincount(bins, wrong[judged], BINS), binned)
    level = binned.max() > len(bins) / 4  # a tree is equally sure of many inputs, which looks like a floor
    sure = np.flatnonzero(judged)[wrong[judged] & (bins >= BINS // 2)]
    weak = curve.floor < wrong.mean() / 2  # most of the mistakes are its own
    blind_spot = weak and scores.shape[1] > 2 and _mostly_one_pair(labels[sure], likely[sure])
    evident = (
        not (level or blind_spot)
        and curve.likelihood_ratio >= LEAST_LIKELIHOOD_RATIO
        and LEAST_FLOOR <= curve.floor <= MOST_FLOOR * (1 - 1 / learnt.sum())
        and curve.floor >= LEAST_FLOOR_SHARE * (curve.floor + curve.mistakes[BINS // 2 :].mean())
    )
    rare = curve.mistakes + level * curve.floor <= max(RARE_MISTAKES, evident * curve.floor)
    firm[judged] = wrong[judged] & rare[bins]
    firm &= unusual >= leads[firm].min(initial=np.inf)
    return Suspects(likely, doubts, firm, curve.floor if evident else None)


def suspected_by_any(labels: np.ndarray, *scores: np.ndarray) -> np.ndarray:
    """Return whether any model firmly contradicts each label. One that gives only classes never does."""
    found = [find_suspects(labels, each).firm for each in scores if each.ndim == 2]
    return np.any([np.zeros(len(labels), bool), *found], axis=0)


def _mostly_one_pair(labels: np.ndarray, likely: np.ndarray) -> bool:
    """A weak model can be sure and wrong about two classes that it has not learnt to tell apart."""
    _, counts = np.unique(np.sort([labels, likely], axis=0), axis=1, return_counts=True)
    return 2 * counts.max(initial=0) >= len(labels)


class _Curve(NamedTuple):
    floor: float
    mistakes: np.ndarray  # the judge's own error rate in each bin
    likelihood_ratio: float  # against a curve with no floor, as a logarithm


def _fit(wrong: np.ndarray, sizes: np.ndarray) -> _Curve:
    """The error rate by confidence, as a logistic curve on a floor. A grid is enough for three parameters."""
    sureness = ndtri((np.arange(BINS) + 0.5) / BINS)
    falls, levels = np.geomspace(LEAST_FALL, 8, 17), np.arange(-20, 1, 0.2)
    curves = expit(levels[:, None, None] - falls[:, None] * sureness).reshape(-1, BINS)
    fits, honest = [], 0.0
    for floor in (0, *np.geomspace(0.002, 0.5, 40)):
        rates = floor + (1 - floor) * curves.clip(1e-12, 1 - 1e-9)
        likelihoods = np.log(rates) @ wrong + np.log1p(-rates) @ (sizes - wrong)
        fits.append((likelihoods.max(), float(floor), likelihoods.argmax()))
        if not floor:
            honest = likelihoods.reshape(len(levels), -1)[:, falls >= USUAL_FALL].max()
    likelihood, floor, best = max(fits)
    return _Curve(floor, curves[best], likelihood - honest)
