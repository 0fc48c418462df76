"""The mean and covariance of each predicted class's training vectors."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from .fitted import Training
from .parts import UndefinedError, name_classes, rows_by_class

_WORST_CONDITION = 1e8  # of the correlation matrix; beyond it, float32 rounding would decide the distances
_RIDGE = 1e-3  # times each feature's variance over the whole training set
_KEPT_BYTES = 1 << 28
_WIDEST = 4096


class Gaussian(NamedTuple):
    mean: np.ndarray
    whitener: np.ndarray
    log_det: float

    def whiten(self, latent: np.ndarray) -> np.ndarray:
        """Coordinates in which the class has mean 0 and covariance I."""
        return (latent - self.mean) @ self.whitener


class ClassGaussians:
    """Keeps as many classes as fit in 256 MB, and computes the others again when they are asked for."""

    def __init__(self, training: Training) -> None:
        self._latent = training.trace.latent
        width = self._latent.shape[1]
        if width > _WIDEST:
            raise UndefinedError(
                f"The latent vectors are {width:,} wide, and the limit for a covariance matrix per class "
                f"is {_WIDEST:,}. Choose a narrower latent layer."
            )
        self._rows = rows_by_class(training.trace.predictions)
        room = _KEPT_BYTES // (8 * width**2)
        kept, means, variances = {}, [], []
        for c in self._rows:
            mean, covariance = self._moments(c)
            means.append(mean)
            variances.append(covariance.diagonal().copy())
            if len(kept) < room:
                kept[c] = mean, covariance
        shares = np.array([len(rows) for rows in self._rows.values()]) / len(self._latent)
        offsets = np.array(means) - means[0]
        self._variances = shares @ (np.array(variances) + np.square(offsets - shares @ offsets))
        self._varying = np.flatnonzero(self._variances)
        if not len(self._varying):
            raise UndefinedError("Every training input has the same latent vector.")
        self._regularised: set[int] = set()
        self._kept = {c: self._gaussian(c, *kept.pop(c)) for c in list(kept)}

    def __getitem__(self, c: int) -> Gaussian:
        return self._kept[c] if c in self._kept else self._gaussian(c, *self._moments(c))

    def notes(self, classes: Iterable[int]) -> list[str]:
        """What was done to the covariances of these classes, which have been asked for."""
        notes, width = [], len(self._variances)
        if dead := width - len(self._varying):
            notes.append(f"Left out {dead:,} of {width:,} latent features: they never vary in training.")
        if regularised := self._regularised.intersection(classes):
            notes.append(f"Regularised the ill-conditioned covariance of {name_classes(regularised)}.")
        return notes

    def _moments(self, c: int) -> tuple[np.ndarray, np.ndarray]:
        offsets = self._latent.take(self._rows[c], axis=0).astype(np.float64, copy=False)
        first = offsets[0].copy()
        offsets -= first  # a large mean then costs no digits, and a constant feature is exactly zero
        drift = np.full(len(offsets), 1 / len(offsets)) @ offsets
        return first + drift, offsets.T @ offsets / len(offsets) - np.outer(drift, drift)

    def _gaussian(self, c: int, mean: np.ndarray, covariance: np.ndarray) -> Gaussian:
        covariance = covariance[np.ix_(self._varying, self._varying)]
        if len(self._rows[c]) <= len(covariance) or _is_ill_conditioned(covariance):
            covariance += np.diag(_RIDGE * self._variances[self._varying])
            self._regularised.add(c)
        deviations = np.sqrt(covariance.diagonal())
        root = np.linalg.cholesky(covariance / np.outer(deviations, deviations))
        whitener = np.zeros((len(mean), len(root)))
        whitener[self._varying] = np.linalg.inv(root).T / deviations[:, None]
        return Gaussian(mean, whitener, 2 * np.log(root.diagonal() * deviations).sum())


def _is_ill_conditioned(covariance: np.ndarray) -> bool:
    deviations = np.sqrt(covariance.diagonal())
    if not deviations.all():
        return True
    eigenvalues = np.linalg.eigvalsh(covariance / np.outer(deviations, deviations))
    return bool(eigenvalues[0] * _WORST_CONDITION < eigenvalues[-1])
