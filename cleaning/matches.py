"""Tell a copy from a neighbour that is merely similar."""

from typing import NamedTuple

import numpy as np

from ..data.copies import FALSE_DISCOVERIES

FEWEST_NEIGHBOURS = 8
LEAST_RATIO = 1e-3  # smaller distances are rounding errors


class Matches(NamedTuple):
    """Each query's likeliest original, whether it is judged a copy of that, and how far off it is.

    `distances` run from 0, for an unaltered copy, to about 1, for an ordinary neighbour.
    """

    partners: np.ndarray
    is_copy: np.ndarray
    distances: np.ndarray


def isolation(distances: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return each nearest distance as a share of the middle one, and the chance of so small a share.

    Among independent inputs that vary in m ways, the number within a distance grows as its m-th power. The
    farther half of the neighbours gives m, so a crowd of lookalikes makes a close one no surprise.
    """
    counts = np.isfinite(distances).sum(axis=1)
    rows, middles = np.arange(len(distances)), counts // 2
    middle, last = distances[rows, middles].astype(float), distances[rows, counts - 1].astype(float)
    usable = (counts >= FEWEST_NEIGHBOURS) & (middle > LEAST_RATIO * last)
    ratios, chances = np.ones(len(rows)), np.ones(len(rows))
    if usable.any():
        ratios[usable] = distances[usable, 0] / middle[usable]
        growth = np.log(last[usable] / middle[usable]).sum()
        dimension = np.log(counts / (middles + 1), where=usable, out=np.zeros(len(rows))).sum() / (
            growth + 1e-9
        )
        chances[usable] = 1 - (1 - ratios[usable].clip(LEAST_RATIO) ** dimension) ** middles[usable]
    return ratios, chances


def discoveries(chances: np.ndarray, among: np.ndarray) -> np.ndarray:
    """Return which of the queries `among` are too close for chance, at a false discovery rate of a tenth.

    This is Storey's procedure: the more of a set is copied, the less evidence each input needs.
    """
    from scipy.stats import false_discovery_control

    found = np.zeros(len(chances), bool)
    if among.any():
        honest = min(1, (1 + (chances[among] > 0.5).sum()) / (0.5 * among.sum()))
        found[among] = honest * false_discovery_control(chances[among]) <= FALSE_DISCOVERIES
    return found & (chances <= 0.5)
