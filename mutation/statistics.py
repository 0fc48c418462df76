"""Is a mutant worse than the original by more than training noise?"""

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import special, stats

from ..data.arrays import as_array
from ..data.errors import InputError

ALPHA = 0.05
MIN_EFFECT = 0.5


@dataclass(frozen=True)
class KillResult:
    """`d` is Cohen's d, positive when the mutant is worse. `p` and `d` are None where they are undefined."""

    killed: bool
    p: float | None
    d: float | None


def statistical_kill(
    reference: Any, mutant: Any, test: str = "t", higher_is_better: bool = True
) -> KillResult:
    """Say whether a mutant is killed: two-sided p < 0.05, and Cohen's d ≥ 0.5 towards worse.

    Parameters
    ----------
    reference, mutant
        The quality of each instance of the original, and of the mutant.
    test
        "t" is Welch's test. "wilcoxon" is paired, with the normal approximation and the ties of the input's
        dtype. "glm" is DeepCrime's z-test, which kills too often on few instances.
    higher_is_better
        Pass False for a loss or an error.

    Examples
    --------
    >>> statistical_kill([0.91, 0.92, 0.93], [0.81, 0.82, 0.84]).killed
    True
    """
    sides = [as_array(side) for side in (reference, mutant)]
    for side in sides:
        if side.ndim != 1 or len(side) < 2 or side.dtype.kind not in "fiu" or not np.isfinite(side).all():
            raise InputError("Each side needs a finite quality for each of at least two instances.")
    first, second = (side if side.dtype.kind == "f" else side.astype(float) for side in sides)
    killed, p, d = significant_loss(first, second, test, higher_is_better)
    return KillResult(bool(killed), *(None if np.isnan(value) else float(value) for value in (p, d)))


def significant_loss(
    reference: np.ndarray, mutant: np.ndarray, test: str, higher_is_better: bool
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """killed, p and d, with instances along the last axis."""
    if test not in TESTS:
        raise InputError(f"Unknown test {test!r}. Choose from {', '.join(TESTS)}.")
    if test == "wilcoxon" and reference.shape != mutant.shape:
        raise InputError("The Wilcoxon test is paired, so both sides need the same number of instances.")
    sign = 1 if higher_is_better else -1
    constant = (np.ptp(reference, axis=-1) == 0) & (np.ptp(mutant, axis=-1) == 0)
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # constant sides, handled below
        p, d = TESTS[test](reference, mutant), sign * _cohens_d(reference, mutant)
    plainly_worse = sign * (reference[..., 0] - mutant[..., 0]) > 0
    killed = np.where(constant, plainly_worse, (p < ALPHA) & (d >= MIN_EFFECT))
    return killed, np.where(constant, np.nan, p), np.where(constant, np.nan, d)


def beyond_prediction_bound(reference: np.ndarray, found: np.ndarray, higher_is_better: bool) -> np.ndarray:
    """Say which are worse than the one-sided 95% bound for one more of `reference`, by the last axis."""
    reference, losses = (-side if higher_is_better else side for side in (reference, found))
    count = reference.shape[-1]
    width = special.stdtrit(count - 1, 1 - ALPHA) * np.sqrt(1 + 1 / count)
    bound = reference.mean(axis=-1, keepdims=True) + width * reference.std(axis=-1, ddof=1, keepdims=True)
    return losses > bound + 1e-12 * np.abs(bound)  # the mean of equal numbers may be rounded below them


def _cohens_d(reference: np.ndarray, mutant: np.ndarray) -> np.ndarray:
    sides = [side.astype(np.float64) for side in (reference, mutant)]
    squares = sum(side.var(axis=-1) * side.shape[-1] for side in sides)
    pooled = np.sqrt(squares / (reference.shape[-1] + mutant.shape[-1] - 2))
    return (sides[0].mean(axis=-1) - sides[1].mean(axis=-1)) / pooled


def _welch(reference: np.ndarray, mutant: np.ndarray) -> Any:
    """From summaries, since SciPy's checks of raw samples take longer than the test."""
    first, second = (
        (side.mean(-1, float), side.std(-1, float, ddof=1), side.shape[-1]) for side in (reference, mutant)
    )
    return stats.ttest_ind_from_stats(*first, *second, equal_var=False)[1]


def _wilcoxon(reference: np.ndarray, mutant: np.ndarray) -> Any:
    differences = (reference - mutant).astype(np.float64)  # subtracted first: the input's dtype decides ties
    result: Any = stats.wilcoxon(differences, zero_method="wilcox", method="asymptotic", axis=-1)
    return result.pvalue


def _glm(reference: np.ndarray, mutant: np.ndarray) -> Any:
    """A Gaussian GLM on a group indicator: Student's statistic, read against the normal distribution."""
    result: Any = stats.ttest_ind(reference.astype(float), mutant.astype(float), axis=-1)
    return 2 * stats.norm.sf(np.abs(result.statistic))


TESTS: dict[str, Callable[[np.ndarray, np.ndarray], Any]] = {"t": _welch, "wilcoxon": _wilcoxon, "glm": _glm}
