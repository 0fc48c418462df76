"""95% intervals for the proxies that are means."""

from functools import lru_cache

import numpy as np
from scipy.special import stdtrit

from ..decisions.partitions import design_effect


def mean_interval(
    value: float, numbers: np.ndarray, strata: np.ndarray, groups: np.ndarray | None = None
) -> tuple[float, float] | None:
    """Student's interval around `value`, the mean of the strata's means. None if the numbers all agree."""
    counts = np.bincount(strata)
    sizes = counts[strata]
    # A stratum of one input shows no spread of its own, so its distance from the value stands in.
    centres = np.where(sizes > 1, np.bincount(strata, numbers)[strata] / sizes, value)
    errors = (numbers - centres) / np.sqrt(sizes * np.maximum(sizes - 1, 1)) / np.count_nonzero(counts)
    if np.ptp(errors) <= 1e-12 * abs(value) / len(errors):
        return None
    half_width = stdtrit(len(errors) - 1, 0.975) * np.sqrt(errors @ errors * design_effect(errors, groups))
    return float(max(value - half_width, numbers.min())), float(min(value + half_width, numbers.max()))


@lru_cache(4096)  # thousands of small classes have few different counts
def share_interval(hits: int, count: int) -> tuple[float, float]:
    """Wilson's interval. Student's would claim certainty for a set with no hits."""
    from scipy.stats import binomtest  # slow to import

    low, high = binomtest(hits, count).proportion_ci(method="wilson")
    return float(low), float(high)


def hits_interval(hits: np.ndarray, groups: np.ndarray | None) -> tuple[float, float]:
    """The interval of a share of hits, at the number of independent inputs that the groups are worth."""
    effect = design_effect(hits, groups)
    return share_interval(round(float(hits.sum()) / effect), round(len(hits) / effect))


def groups_of(rows: np.ndarray, groups: np.ndarray | None) -> np.ndarray | None:
    return None if groups is None else groups[rows]
