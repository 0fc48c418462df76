"""How surprising each input is, beside the training inputs that were predicted as the same class."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import ClassVar

import numpy as np

from ..data import Trace
from ..data.errors import UndefinedError
from ..data.hashing import digest
from ..data.progress import progress_bar
from .gaussians import ClassGaussians
from .kernels import held_out_log_kernel_sums, log_kernel_sums
from .nearest import NearestRows, NearestSearch
from .projections import Subsample
from .rows import name_classes, rows_by_class, squared_lengths
from .training import Training

RowsByClass = dict[int, np.ndarray]  # rows by predicted class

_REMEMBERED_POOLS = 8


class Measure(ABC):
    """A surprise per input. Remembers its last few pools, so that a mean and a coverage share the work."""

    name: ClassVar[str]
    fewest_inputs = 1

    def __init__(self, training: Training, subsample: Subsample | None = None) -> None:
        self._latent = training.trace.latent
        self._predictions = training.trace.predictions
        self._device = training.device
        self._rows = rows_by_class(self._predictions)
        self._peers = subsample.of(self._latent, self._rows) if subsample else self._rows
        self._remembered: dict[str, tuple[np.ndarray, list[str]]] = {}

    @property
    def peers(self) -> np.ndarray:
        """The training rows that inputs are compared with."""
        return np.concatenate(list(self._peers.values()))

    @property
    def approximation(self) -> str | None:
        count = sum(map(len, self._peers.values()))
        if count == len(self._latent):
            return None
        return f"An approximation, from {count:,} of the {len(self._latent):,} training inputs"

    def __call__(self, pool: Trace) -> tuple[np.ndarray, list[str]]:
        """Each input's surprise, NaN where it has none, and notes on that."""
        key = digest(pool.latent, pool.predictions)
        if key not in self._remembered:
            if len(self._remembered) == _REMEMBERED_POOLS:
                del self._remembered[next(iter(self._remembered))]
            self._remembered[key] = self._measure(pool)
        return self._remembered[key]

    def leave_one_out(self, rows: np.ndarray) -> np.ndarray:
        """The surprises of these `peers` in any order, each as if it had not been in the training set."""
        groups = {
            c: rows[among]
            for c, among in rows_by_class(self._predictions[rows]).items()
            if len(self._peers[c]) > self.fewest_inputs
        }
        return np.concatenate([[], *self._held_out(groups)])

    def _measure(self, pool: Trace) -> tuple[np.ndarray, list[str]]:
        predicted = rows_by_class(pool.predictions)
        known = {c: rows for c, rows in predicted.items() if len(self._rows.get(c, ())) >= self.fewest_inputs}
        found = dict(zip(known, self._surprises(pool.latent, known), strict=True))
        surprises, notes = np.full(len(pool), np.nan), []
        for c, rows in known.items():
            surprises[rows] = found[c]
        if unknown := predicted.keys() - known.keys():
            few = "no training input" if self.fewest_inputs == 1 else "at most one training input"
            notes.append(
                f"Left out {sum(len(predicted[c]) for c in unknown):,} of {len(pool):,} inputs, predicted as "
                f"{name_classes(unknown)}: the model predicts that for {few}."
            )
        return surprises, notes + self._notes(found, len(pool))

    def _with_progress(self, groups: RowsByClass) -> Iterator[tuple[int, np.ndarray]]:
        with progress_bar(f"Measuring {self.name} surprise", sum(map(len, groups.values()))) as bar:
            for c, rows in groups.items():
                yield c, rows
                bar.update(len(rows))

    @abstractmethod
    def _surprises(self, latent: np.ndarray, groups: RowsByClass) -> list[np.ndarray]: ...

    @abstractmethod
    def _held_out(self, groups: RowsByClass) -> list[np.ndarray]: ...

    @abstractmethod
    def _notes(self, surprises: dict[int, np.ndarray], count: int) -> list[str]: ...


class DistanceSurprise(Measure):
    name = "distance"

    def __init__(self, training: Training, subsample: Subsample | None = None) -> None:
        super().__init__(training, subsample)
        if len(self._rows) < 2:
            raise UndefinedError(
                f"The model predicts {name_classes(self._rows)} for every training input, "
                "so there is no other class to measure a distance to."
            )
        self._search = NearestSearch(self._latent, self._peers, self._device)
        self._gaps = np.full(len(self._latent), np.nan)  # ‖a − b‖ for each a, found when first needed

    def _surprises(self, latent: np.ndarray, groups: RowsByClass) -> list[np.ndarray]:
        return self._ratios({c: self._search.within(c, latent[r]) for c, r in self._with_progress(groups)})

    def _held_out(self, groups: RowsByClass) -> list[np.ndarray]:
        return self._ratios({c: self._search.beside(c, rows) for c, rows in self._with_progress(groups)})

    def _ratios(self, found: dict[int, NearestRows]) -> list[np.ndarray]:
        new = {c: np.unique(each.rows[np.isnan(self._gaps[each.rows])]) for c, each in found.items()}
        with progress_bar("Measuring the distances between classes", sum(map(len, new.values()))) as bar:
            for rows, gaps in self._search.gaps(new):
                self._gaps[rows] = gaps
                bar.update(len(rows))
        return [self._ratio(*each) for each in found.values()]

    def _ratio(self, distances: np.ndarray, queries: np.ndarray, nearest: np.ndarray) -> np.ndarray:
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
    """The Gaussians come from every training input, even where the peers are a subsample."""

    fewest_inputs = 2

    def __init__(self, training: Training, subsample: Subsample | None = None) -> None:
        self._gaussians = training.shared(ClassGaussians)
        super().__init__(training, subsample)

    def _surprises(self, latent: np.ndarray, groups: RowsByClass) -> list[np.ndarray]:
        return [self._of_class(c, latent, rows) for c, rows in self._with_progress(groups)]

    def _held_out(self, groups: RowsByClass) -> list[np.ndarray]:
        return [self._held_out_of_class(c, rows) for c, rows in self._with_progress(groups)]

    def _notes(self, surprises: dict[int, np.ndarray], count: int) -> list[str]:
        return self._gaussians.notes(surprises)

    @abstractmethod
    def _of_class(self, c: int, latent: np.ndarray, rows: np.ndarray) -> np.ndarray: ...

    @abstractmethod
    def _held_out_of_class(self, c: int, rows: np.ndarray) -> np.ndarray: ...


class MahalanobisSurprise(_GaussianMeasure):
    name = "Mahalanobis"

    def _of_class(self, c: int, latent: np.ndarray, rows: np.ndarray) -> np.ndarray:
        return np.sqrt(squared_lengths(self._gaussians[c].whiten(latent, rows)))

    def _held_out_of_class(self, c: int, rows: np.ndarray) -> np.ndarray:
        n = len(self._rows[c])
        squares = squared_lengths(self._gaussians[c].whiten(self._latent, rows))
        return np.sqrt(n / (n - 1) * squares / _variance_left(squares, n))


class LikelihoodSurprise(_GaussianMeasure):
    """A subsample leaves the kernels as they are and averages fewer, so the density is estimated fairly."""

    name = "likelihood"

    def _of_class(self, c: int, latent: np.ndarray, rows: np.ndarray) -> np.ndarray:
        gaussian, n, peers = self._gaussians[c], len(self._rows[c]), self._peers[c]
        points, centres = gaussian.whiten(latent, rows), gaussian.whiten(self._latent, peers)
        variance, log_norm = self._kernel(points.shape[1], n, n, len(peers))
        return log_norm + gaussian.log_det / 2 - log_kernel_sums(points, centres, variance, self._device)

    def _held_out_of_class(self, c: int, rows: np.ndarray) -> np.ndarray:
        gaussian, n, peers = self._gaussians[c], len(self._rows[c]), self._peers[c]
        centres, own = gaussian.whiten(self._latent, peers), np.searchsorted(peers, rows)
        left = _variance_left(squared_lengths(centres[own]), n)
        variance, log_norm = self._kernel(centres.shape[1], n - 1, n, len(peers) - 1)
        sums = held_out_log_kernel_sums(own, centres, 1 / ((n - 1) * left), variance, self._device)
        return log_norm + (gaussian.log_det + np.log(left)) / 2 - sums

    @staticmethod
    def _kernel(width: int, count: int, divisor: int, summed: int) -> tuple[float, float]:
        """Scott's variance for `count` centres, whitened with that divisor, and the log divisor of a sum."""
        variance = count ** (-2 / (width + 4)) * divisor / (count - 1)
        return variance, np.log(summed) + width / 2 * np.log(2 * np.pi * variance)


def _variance_left(squares: np.ndarray, n: int) -> np.ndarray:
    """Without one of n whitened inputs, the scatter shrinks to this share along it, and nowhere else.

    So leaving one out needs no refit (Sherman–Morrison). NaN where the rest would be singular.
    """
    left = 1 - squares / (n - 1)
    return np.where(left > 1e-8, left, np.nan)
