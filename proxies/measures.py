"""How surprising each input is, beside the training inputs that were predicted as the same class."""

from abc import ABC, abstractmethod

import numpy as np

from ..data import Trace
from ..data.hashing import digest
from .fitted import Training
from .gaussians import ClassGaussians
from .kernels import held_out_log_kernel_sums, log_kernel_sums
from .nearest import NearestSearch
from .parts import UndefinedError, name_classes, rows_by_class

_REMEMBERED_POOLS = 8


class Measure(ABC):
    """A surprise per input. Remembers its last few pools, so that a mean and a coverage share the work."""

    fewest_inputs = 1

    def __init__(self, training: Training) -> None:
        self._latent = training.trace.latent
        self._predictions = training.trace.predictions
        self._device = training.device
        self._rows = rows_by_class(self._predictions)
        self._remembered: dict[str, tuple[np.ndarray, list[str]]] = {}

    def __call__(self, pool: Trace) -> tuple[np.ndarray, list[str]]:
        """Each input's surprise, NaN where it has none, and notes on that."""
        key = digest(pool.latent, pool.predictions)
        if key not in self._remembered:
            if len(self._remembered) == _REMEMBERED_POOLS:
                del self._remembered[next(iter(self._remembered))]
            self._remembered[key] = self._measure(pool)
        return self._remembered[key]

    def leave_one_out(self, rows: np.ndarray) -> np.ndarray:
        """The surprise of these training rows, each as if it had not been in the training set."""
        surprises = np.full(len(rows), np.nan)
        for c, among in rows_by_class(self._predictions[rows]).items():
            if len(self._rows[c]) > self.fewest_inputs:
                surprises[among] = self._held_out(c, rows[among])
        return surprises

    def _measure(self, pool: Trace) -> tuple[np.ndarray, list[str]]:
        surprises = np.full(len(pool), np.nan)
        predicted = rows_by_class(pool.predictions)
        known = [c for c in predicted if len(self._rows.get(c, ())) >= self.fewest_inputs]
        for c in known:
            surprises[predicted[c]] = self._surprises(c, pool.latent.take(predicted[c], axis=0))
        notes = []
        if unknown := predicted.keys() - known:
            few = "no training input" if self.fewest_inputs == 1 else "at most one training input"
            notes.append(
                f"Left out {sum(len(predicted[c]) for c in unknown):,} of {len(pool):,} inputs, predicted as "
                f"{name_classes(unknown)}: the model predicts that for {few}."
            )
        return surprises, notes + self._notes({c: surprises[predicted[c]] for c in known}, len(pool))

    @abstractmethod
    def _surprises(self, c: int, latent: np.ndarray) -> np.ndarray: ...

    @abstractmethod
    def _held_out(self, c: int, rows: np.ndarray) -> np.ndarray: ...

    @abstractmethod
    def _notes(self, surprises: dict[int, np.ndarray], count: int) -> list[str]: ...


class DistanceSurprise(Measure):
    def __init__(self, training: Training) -> None:
        super().__init__(training)
        if len(self._rows) < 2:
            raise UndefinedError(
                f"The model predicts {name_classes(self._rows)} for every training input, "
                "so there is no other class to measure a distance to."
            )
        self._search = NearestSearch(self._latent, self._rows, self._device)
        self._gaps = np.full(len(self._latent), np.nan)  # ‖a − b‖ for each a, found when first needed

    def _surprises(self, c: int, latent: np.ndarray) -> np.ndarray:
        return self._ratios(c, *self._search.within(c, latent))

    def _held_out(self, c: int, rows: np.ndarray) -> np.ndarray:
        return self._ratios(c, *self._search.beside(c, rows))

    def _ratios(self, c: int, distances: np.ndarray, queries: np.ndarray, nearest: np.ndarray) -> np.ndarray:
        new = np.unique(nearest[np.isnan(self._gaps[nearest])])
        if len(new):
            self._gaps[new] = self._search.gaps(c, new)
        gaps = np.zeros(len(distances))
        np.maximum.at(gaps, queries, self._gaps[nearest])
        return distances / np.where(gaps > 0, gaps, np.nan)

    def _notes(self, surprises: dict[int, np.ndarray], count: int) -> list[str]:
        if lost := sum(np.count_nonzero(np.isnan(each)) for each in surprises.values()):
            return [
                f"Left out {lost:,} of {count:,} inputs: their nearest training vector is also "
                "that of another class, at distance zero."
            ]
        return []


class _GaussianMeasure(Measure):
    fewest_inputs = 2

    def __init__(self, training: Training) -> None:
        super().__init__(training)
        self._gaussians = training.shared(ClassGaussians)

    def _notes(self, surprises: dict[int, np.ndarray], count: int) -> list[str]:
        return self._gaussians.notes(surprises)


class MahalanobisSurprise(_GaussianMeasure):
    def _surprises(self, c: int, latent: np.ndarray) -> np.ndarray:
        return np.sqrt(_squared_lengths(self._gaussians[c].whiten(latent)))

    def _held_out(self, c: int, rows: np.ndarray) -> np.ndarray:
        n = len(self._rows[c])
        squares = _squared_lengths(self._gaussians[c].whiten(self._latent[rows]))
        return np.sqrt(n / (n - 1) * squares / _variance_left(squares, n))


class LikelihoodSurprise(_GaussianMeasure):
    def _surprises(self, c: int, latent: np.ndarray) -> np.ndarray:
        gaussian, n = self._gaussians[c], len(self._rows[c])
        points, centres = gaussian.whiten(latent), gaussian.whiten(self._latent.take(self._rows[c], axis=0))
        variance, log_norm = self._kernel(points.shape[1], n, n)
        return log_norm + gaussian.log_det / 2 - log_kernel_sums(points, centres, variance, self._device)

    def _held_out(self, c: int, rows: np.ndarray) -> np.ndarray:
        gaussian, n = self._gaussians[c], len(self._rows[c])
        centres, own = gaussian.whiten(self._latent[self._rows[c]]), np.searchsorted(self._rows[c], rows)
        left = _variance_left(_squared_lengths(centres[own]), n)
        variance, log_norm = self._kernel(centres.shape[1], n - 1, n)
        sums = held_out_log_kernel_sums(own, centres, 1 / ((n - 1) * left), variance, self._device)
        return log_norm + (gaussian.log_det + np.log(left)) / 2 - sums

    @staticmethod
    def _kernel(width: int, count: int, divisor: int) -> tuple[float, float]:
        """Scott's variance for `count` centres, whitened with that divisor, and the density's log divisor."""
        variance = count ** (-2 / (width + 4)) * divisor / (count - 1)
        return variance, np.log(count) + width / 2 * np.log(2 * np.pi * variance)


def _squared_lengths(vectors: np.ndarray) -> np.ndarray:
    return np.einsum("ij,ij->i", vectors, vectors)


def _variance_left(squares: np.ndarray, n: int) -> np.ndarray:
    """Without one of n whitened inputs, the scatter shrinks to this share along it, and nowhere else.

    So leaving one out needs no refit (Sherman–Morrison). NaN where the rest would be singular.
    """
    left = 1 - squares / (n - 1)
    return np.where(left > 1e-8, left, np.nan)
