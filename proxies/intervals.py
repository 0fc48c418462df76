"""95% intervals for the proxies that are means."""

from functools import lru_cache

import numpy as np

from ..decisions.partitions import design_effect

_RESAMPLES = 1000
_MOST_BUNDLES = 500
Z_95 = 1.96


def bootstrap_interval(
    value: float, numbers: np.ndarray, strata: np.ndarray, groups: np.ndarray | None = None
) -> tuple[float, float] | None:
    """A percentile bootstrap around `value`, the mean of the strata's means. None if the numbers all agree.

    What is resampled is each input's share in the value's error. Beyond 500 inputs the shares are first
    added up in 500 random bundles: their sum has the same spread, and the cost no longer grows with the set.
    """
    from scipy.stats import bootstrap, t  # slow to import

    counts = np.bincount(strata)
    sizes = counts[strata]
    # A stratum of one input shows no spread of its own, so its distance from the value stands in.
    centres = np.where(sizes > 1, np.bincount(strata, numbers)[strata] / sizes, value)
    errors = (numbers - centres) / np.sqrt(sizes * np.maximum(sizes - 1, 1)) / np.count_nonzero(counts)
    if np.ptp(errors) <= 1e-12 * abs(value) / len(errors):
        return None
    errors *= np.sqrt(design_effect(errors, groups))
    errors *= t.ppf(0.975, len(errors) - 1) / Z_95  # few inputs show their spread only roughly
    rng = np.random.default_rng(0)
    shuffled = rng.permutation(np.sort(errors))  # sorted first, so that the order of the rows plays no part
    bundles = np.bincount(np.arange(len(errors)) % _MOST_BUNDLES, shuffled)
    result = bootstrap(
        (bundles - bundles.mean(),), np.sum, n_resamples=_RESAMPLES, method="percentile", rng=rng
    )
    low, high = np.clip(value + np.array(result.confidence_interval), numbers.min(), numbers.max())
    return float(low), float(high)


@lru_cache(4096)  # thousands of small classes have few different counts
def share_interval(hits: int, count: int) -> tuple[float, float]:
    """Wilson's interval. A bootstrap would claim certainty for a set with no hits."""
    from scipy.stats import binomtest

    low, high = binomtest(hits, count).proportion_ci(method="wilson")
    return float(low), float(high)


def hits_interval(hits: np.ndarray, groups: np.ndarray | None) -> tuple[float, float]:
    """The interval of a share of hits, at the number of independent inputs that the groups are worth."""
    effect = design_effect(hits, groups)
    return share_interval(round(float(hits.sum()) / effect), round(len(hits) / effect))


def groups_of(rows: np.ndarray, groups: np.ndarray | None) -> np.ndarray | None:
    return None if groups is None else groups[rows]
