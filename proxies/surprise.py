"""Surprise adequacy: the mean of a per-input surprise, and the coverage of its range."""

from dataclasses import dataclass
from typing import Any, ClassVar, Literal

import numpy as np

from ..data import Trace
from ..data.errors import UndefinedError
from .base import Proxy
from .measures import DistanceSurprise, LikelihoodSurprise, MahalanobisSurprise, Measure
from .projections import Subsample, hashes, projection
from .tabulation import Mean, SetBySet, Tabulation
from .training import Training

_RANGE_SAMPLE = 2000
_COVERAGE_BIAS = "more often too low than too high, as the surprises and their range both move"


class _Surprise(Proxy):
    learns_from = reads = ("logits", "latent")
    measure: ClassVar[type[Measure]]
    bias: ClassVar[str]  # of a value that comes from a subsample

    def __post_init__(self) -> None:
        pass

    def _fit_measure(self, training: Training) -> Measure:
        return training.shared(self.measure)

    def _surprises(self, measure: Measure, pool: Trace) -> tuple[np.ndarray, list[str]]:
        surprises, notes = measure(pool)
        if approximation := measure.approximation:
            notes = [f"{approximation}: {self.bias}.", *notes]
        return surprises, notes


@dataclass(frozen=True)
class _Pairwise(_Surprise):
    """Compares each input with the training inputs: all of them, or a seeded `subsample` of that many."""

    subsample: int | None = None
    seed: int = 0

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.subsample is not None:
            self._require_count("subsample", 10**12)
        self._require_count("seed", 2**32 - 1, least=0)

    @property
    def settings(self) -> dict[str, Any]:
        """Studies name their stored results by the settings, so options that are not in use stay out."""
        settings = super().settings
        if self.subsample is None and not self.seed:
            del settings["subsample"], settings["seed"]
        return settings

    def _fit_measure(self, training: Training) -> Measure:
        subsample = None if self.subsample is None else Subsample(self.subsample, self.seed)
        return training.shared(self.measure, subsample)


class _MeanSurprise(_Surprise):
    has_per_input = is_surprise = True

    def learn(self, training: Training) -> Measure:
        return self._fit_measure(training)

    def tabulate(self, learnt: Measure, pool: Trace) -> Tabulation:
        surprises, notes = self._surprises(learnt, pool)
        return Mean(surprises, pool, notes)


@dataclass(frozen=True)
class _SurpriseCoverage(_Surprise):
    """The share of equal buckets that hold some input's surprise.

    With L the least and Q the 99th percentile of the leave-one-out surprise of up to 2,000 training inputs,
    the buckets span L to L + 4(Q − L). With `range="own"` they span the test set's own surprises.
    """

    buckets: int = 1000
    range: Literal["training", "own"] = "training"

    grows_with_size = True

    def __post_init__(self) -> None:
        self._require_count("buckets", 1_000_000)
        if self.range not in ("training", "own"):
            self._refuse("range", "'training' or 'own'")

    def learn(self, training: Training) -> tuple[Measure, tuple[float, float] | None]:
        measure = self._fit_measure(training)
        if self.range == "own":
            return measure, None
        surprises = measure.leave_one_out(_range_sample(training, measure.peers))
        surprises = surprises[~np.isnan(surprises)]
        low, usual = np.percentile(surprises, [0, 99]) if len(surprises) else (0, 0)
        if not _differ(low, usual):
            raise UndefinedError("The training inputs are too few or too alike to fix a range of surprise.")
        return measure, (low, low + 4 * (usual - low))

    def tabulate(self, learnt: tuple[Measure, tuple[float, float] | None], pool: Trace) -> Tabulation:
        measure, span = learnt
        return _Buckets(*self._surprises(measure, pool), self.buckets, span)


class MeanDistanceSurprise(_Pairwise, _MeanSurprise):
    """Distance-based surprise: how far test inputs lie from the nearest training input of their class.

    The mean of ‖z − a‖ / ‖a − b‖.

    a is the training vector nearest to z among those predicted as the same class, and b the one nearest to a
    among all others. Of several equally near a, the one that gives the least surprise counts.

    Kim, Feldt and Yoo, "Guiding Deep Learning System Testing Using Surprise Adequacy", ICSE 2019.
    """

    measure = DistanceSurprise
    bias = "usually too high, as the nearest of fewer inputs lies further away"


class MeanLikelihoodSurprise(_Pairwise, _MeanSurprise):
    """Likelihood-based surprise: how rare the test inputs are among their class's training inputs.

    The mean of −log f(z), f a Gaussian kernel density over the training vectors of the predicted class.

    The kernel's covariance is the class's sample covariance times n^(−2 / (d + 4)), which is Scott's rule.

    Kim, Feldt and Yoo, "Guiding Deep Learning System Testing Using Surprise Adequacy", ICSE 2019.
    """

    measure = LikelihoodSurprise
    bias = "too high on average, as the kernels nearest to an input are often left out"


class MeanMahalanobisSurprise(_MeanSurprise):
    """Mahalanobis surprise: how many standard deviations test inputs lie from their class's mean.

    The mean of √((z − μ)ᵀ Σ⁻¹ (z − μ)), with the mean and covariance (divisor n) of the predicted class.

    Kim, Ju, Feldt and Yoo, "Reducing DNN Labelling Cost Using Surprise Adequacy", ESEC/FSE 2020.
    """

    measure = MahalanobisSurprise


@dataclass(frozen=True)
class DistanceSurpriseCoverage(_Pairwise, _SurpriseCoverage):
    """How much of the range of distance-based surprise the test set covers.

    The share of buckets of `dsa`'s surprise that are hit. Kim, Feldt and Yoo, ICSE 2019.
    """

    measure = DistanceSurprise
    bias = _COVERAGE_BIAS


@dataclass(frozen=True)
class LikelihoodSurpriseCoverage(_Pairwise, _SurpriseCoverage):
    """How much of the range of likelihood-based surprise the test set covers.

    The share of buckets of `lsa`'s surprise that are hit. Kim, Feldt and Yoo, ICSE 2019.
    """

    measure = LikelihoodSurprise
    bias = _COVERAGE_BIAS


class MahalanobisSurpriseCoverage(_SurpriseCoverage):
    """How much of the range of Mahalanobis surprise the test set covers.

    The share of buckets of `mdsa`'s surprise that are hit. After Kim, Feldt and Yoo, ICSE 2019.
    """

    measure = MahalanobisSurprise


class _Buckets(SetBySet):
    def __init__(
        self, surprises: np.ndarray, notes: list[str], count: int, span: tuple[float, float] | None
    ) -> None:
        self._surprises, self._count, self._span = surprises, count, span
        self.notes = notes
        known = surprises[~np.isnan(surprises)]
        if len(known) and span is None:
            self.why_undefined = "The test inputs are all equally surprising, so they span no range."
        elif span is not None and (outside := np.count_nonzero((known < span[0]) | (known > span[1]))):
            self.notes = [
                *notes,
                f"{outside:,} of {len(known):,} inputs ({outside / len(known):.2%}) lie outside the range "
                f"{span[0]:.4g} to {span[1]:.4g} and count in its end buckets.",
            ]

    def value(self, rows: np.ndarray) -> float:
        surprises = self._surprises[rows]
        surprises = surprises[~np.isnan(surprises)]
        if not len(surprises):
            return np.nan
        low, high = self._span or (surprises.min(), surprises.max())
        if not _differ(low, high):
            return np.nan
        buckets = ((surprises - low) * self._count / (high - low)).clip(0, self._count - 1).astype(np.intp)
        return np.count_nonzero(np.bincount(buckets)) / self._count


def _differ(low: float, high: float) -> bool:
    """Whether a range is more than rounding error."""
    return high - low > 1e-9 * abs(high)


def _range_sample(training: Training, rows: np.ndarray) -> np.ndarray:
    order = np.lexsort((training.trace.predictions[rows], training.shared(_range_hashes)[rows]))
    return rows[order[:_RANGE_SAMPLE]]


def _range_hashes(training: Training) -> np.ndarray:
    return hashes(projection(training.trace.latent, np.random.default_rng(0)), phase=0.5)
