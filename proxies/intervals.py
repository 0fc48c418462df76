"""95% intervals for the proxies that are means."""

import numpy as np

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
    from scipy.stats import bootstrap  # slow to import

    counts = np.bincount(strata)
    sizes = counts[strata]
    # A stratum of one input shows no spread of its own, so its distance from the value stands in.
    centres = np.where(sizes > 1, np.bincount(strata, numbers)[strata] / sizes, value)
    errors = (numbers - centres) / np.sqrt(sizes * np.maximum(sizes - 1, 1)) / np.count_nonzero(counts)
    if np.ptp(errors) <= 1e-12 * abs(value) / len(errors):
        return None
    errors *= np.sqrt(design_effect(errors, groups))
    rng = np.random.default_rng(0)
    shuffled = rng.permutation(np.sort(errors))  # sorted first, so that the order of the rows plays no part
    bundles = np.bincount(np.arange(len(errors)) % _MOST_BUNDLES, shuffled)
    result = bootstrap(
        (bundles - bundles.mean(),), np.sum, n_resamples=_RESAMPLES, method="percentile", rng=rng
    )
    low, high = np.clip(value + np.array(result.confidence_interval), numbers.min(), numbers.max())
    return float(low), float(high)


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


def design_effect(numbers: np.ndarray, groups: np.ndarray | None) -> float:
    """By how many times the groups raise the variance of the numbers' mean.

    Few groups show that only roughly, which Student's t allows for. The most is Kish's figure for groups
    whose inputs all agree, and that stands in where the numbers show no spread.
    """
    if groups is None:
        return 1
    from scipy.special import stdtrit

    codes = np.unique(groups, return_inverse=True)[1]
    sizes, errors = np.bincount(codes), numbers - numbers.mean()
    most = float(sizes @ sizes / len(numbers))
    if len(sizes) == 1 or not errors.any():
        return most
    totals = np.bincount(codes, errors)
    seen = len(sizes) * totals.var(ddof=1) / (len(errors) * errors.var(ddof=1))
    return float(np.clip(seen * (stdtrit(len(sizes) - 1, 0.975) / Z_95) ** 2, 1, most))
