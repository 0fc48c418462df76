"""Correlations between columns, and their intervals from a bootstrap. NaN stands for undefined."""

import warnings
from collections.abc import Callable, Sequence
from typing import Any, Literal

import numpy as np
import pandas as pd
from scipy.special import stdtr, stdtrit

FEWEST_POINTS = 3
UNDEFINED = "there are fewer than three points, or the proxy or the score is constant or has no value"


def correlations(
    proxies: pd.DataFrame, scores: pd.DataFrame, method: Literal["pearson", "spearman"]
) -> np.ndarray:
    """(proxies, scores), each pair over the points where both have a value."""
    both = pd.DataFrame(np.hstack([proxies.to_numpy(float), scores.to_numpy(float)]))
    width = proxies.shape[1]
    return both.corr(method, FEWEST_POINTS).to_numpy()[:width, width:].clip(-1, 1)


def paired(first: np.ndarray, second: np.ndarray, method: Literal["pearson", "spearman"]) -> np.ndarray:
    """Each column of `first` with the same column of `second`, over the points where both have a value."""
    both = np.where(np.isnan(first + second), np.nan, [first, second])
    if method == "spearman":
        both = np.stack([pd.DataFrame(side).rank().to_numpy() for side in both])
    with warnings.catch_warnings(action="ignore"):  # about constant and empty columns, which are undefined
        shifted = both - np.nanmin(both, axis=1, keepdims=True)  # a constant is then exactly 0
        one, other = np.nan_to_num(shifted - np.nanmean(shifted, axis=1, keepdims=True))
        found = (one * other).sum(0) / np.sqrt(np.square(one).sum(0) * np.square(other).sum(0))
    return np.where(np.isfinite(both[0]).sum(0) < FEWEST_POINTS, np.nan, found.clip(-1, 1))


def controlled(proxies: pd.DataFrame, scores: pd.DataFrame, controls: pd.DataFrame) -> np.ndarray:
    """Partial Spearman correlation. The controls enter as cubics, since a score saturates as size grows."""
    ranks = controls.rank(pct=True).to_numpy()
    design = np.hstack([np.ones((len(ranks), 1)), ranks, ranks**2, ranks**3])

    def residuals(columns: pd.DataFrame) -> pd.DataFrame:
        left = np.full(columns.shape, np.nan)
        for index, values in enumerate(columns.rank(pct=True).to_numpy().T):
            known = np.isfinite(values) & np.isfinite(design).all(1)
            if known.any():
                rest = values[known] - design[known] @ np.linalg.lstsq(design[known], values[known])[0]
                left[known, index] = rest if rest.std() > 1e-9 else np.nan
        return pd.DataFrame(left)

    return correlations(residuals(proxies), residuals(scores), "pearson")


def resample(
    samples: Sequence[np.ndarray], statistic: Callable[..., np.ndarray], count: int, rng: np.random.Generator
) -> np.ndarray:
    """The bootstrap distribution of an array-valued statistic, with the resamples along the last axis."""
    shapes = []

    def flat(*resampled: np.ndarray) -> np.ndarray:
        values = statistic(*resampled)
        shapes.append(values.shape)
        return values.ravel()

    samples = [np.resize(sample, max(2, len(sample))) for sample in samples]  # SciPy wants two of each
    with warnings.catch_warnings(action="ignore"):  # about undefined values, which `interval` deals with
        from scipy.stats import bootstrap  # which takes half a second to import

        result = bootstrap(samples, flat, n_resamples=count, vectorized=False, method="percentile", rng=rng)
    return result.bootstrap_distribution.reshape(*shapes[0], count)


def fisher(correlation: Any) -> Any:
    return np.arctanh(np.clip(correlation, -1 + 1e-9, 1 - 1e-9))


def interval(estimate: float, resampled: np.ndarray) -> list[float] | None:
    """95%, from the bootstrap's standard error on Fisher's scale.

    Resamples repeat images, which shifts everything that counts distinct things. So only their spread is
    used, not their percentiles.
    """
    error, freedom = _standard_error(fisher(resampled))
    if np.isnan(estimate) or np.isnan(error):
        return None
    low, high = np.tanh(fisher(estimate) + error * stdtrit(freedom, [0.025, 0.975]))
    return [float(min(low, estimate)), float(max(high, estimate))]


def p_of_difference(
    first: float, second: float, resampled_first: np.ndarray, resampled_second: np.ndarray
) -> float:
    """Two-sided, for two correlations that were resampled together."""
    error, freedom = _standard_error(fisher(resampled_first) - fisher(resampled_second))
    return float(2 * stdtr(freedom, -abs(fisher(first) - fisher(second)) / error))


def describe(
    proxies: Sequence[str], measures: Sequence[str], estimates: np.ndarray, resampled: np.ndarray
) -> list[dict[str, Any]]:
    """For each proxy, its estimates (measures, proxies) with intervals and paired tests against LSCD."""
    rows: list[dict[str, Any]] = [{} for _ in proxies]
    lscd = proxies.index("lscd") if "lscd" in proxies else None
    for measure, values, spreads in zip(measures, estimates, resampled, strict=True):
        for i, row in enumerate(rows):
            row |= {measure: values[i], column(measure, "interval"): interval(values[i], spreads[i])}
            if lscd is not None and i != lscd:
                p = p_of_difference(values[i], values[lscd], spreads[i], spreads[lscd])
                row[column(measure, "p_against_lscd")] = p
    return [row | {"reason": UNDEFINED if np.isnan(row["spearman"]) else None} for row in rows]


def column(measure: str, figure: str) -> str:
    """Where the table of correlations has that figure, such as the "interval", of a measure."""
    return figure if measure == "spearman" else f"{measure}_{figure}"


def _standard_error(resampled: np.ndarray) -> tuple[float, int]:
    """With its degrees of freedom. NaN when most resamples are undefined."""
    known = resampled[np.isfinite(resampled)]
    if len(known) < max(FEWEST_POINTS, len(resampled) / 2):
        return np.nan, 1
    return max(float(known.std(ddof=1)), 1e-12), len(known) - 1
