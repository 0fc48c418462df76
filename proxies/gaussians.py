"""The mean and covariance of each predicted class's training vectors."""

import math
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from ..data import Trace
from ..data.errors import UndefinedError
from ..data.progress import progress_bar
from .rows import chunks, moments, name_classes, rows_by_class
from .training import Training

_WORST_CONDITION = 1e8  # of the correlation matrix; beyond it, float32 rounding would decide the distances
_RIDGE = 1e-3  # times each feature's variance over the whole training set
_KEPT_BYTES = 1 << 28
_WIDEST = 4096
_MOST_CELLS = 1 << 29  # of all the covariances together; factorising more takes many minutes


class Gaussian(NamedTuple):
    """`whitener` is lower triangular, and acts on the features that are `varying`."""

    mean: np.ndarray
    varying: np.ndarray
    whitener: np.ndarray
    log_det: float

    def whiten(self, latent: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """These rows, in coordinates in which the class has mean 0 and covariance I."""
        from scipy.linalg import get_blas_funcs

        offsets = np.empty((len(rows), len(self.varying)))
        columns = slice(None) if len(self.varying) == len(self.mean) else self.varying
        for part in chunks(*offsets.shape):
            np.subtract(latent[rows[part]][:, columns], self.mean[columns], out=offsets[part])
        product: Any = get_blas_funcs("trmm", dtype=np.float64)  # triangular, so half the work
        return product(1, self.whitener, offsets.T, lower=True, overwrite_b=True).T


class ClassGaussians:
    """Keeps as many classes as there is room for, and computes the others again when they are asked for."""

    def __init__(self, training: Training) -> None:
        self._latent = training.trace.latent
        self._rows = rows_by_class(training.trace.predictions)
        width, count = self._latent.shape[1], len(self._rows)
        widest = min(_WIDEST, math.isqrt(_MOST_CELLS // count))
        if width > widest:
            raise UndefinedError(
                f"The latent vectors are {width:,} wide, and the limit for a covariance matrix per class is "
                f"{widest:,} when the model predicts {count:,}. Choose a narrower layer with --latent."
            )
        room = min(count, _kept_bytes(training.trace) // (8 * width**2))
        factorising = 10 * width  # takes about as long as this many rows do
        with progress_bar("Fitting a covariance per class", len(self._latent) + room * factorising) as bar:
            kept, means, variances = {}, [], []
            for c, rows in self._rows.items():
                mean, covariance = moments(self._latent, rows)
                means.append(mean)
                variances.append(covariance.diagonal().copy())
                if len(kept) < room:
                    kept[c] = mean, covariance
                bar.update(len(rows))
            shares = np.array([len(rows) for rows in self._rows.values()]) / len(self._latent)
            offsets = np.array(means) - means[0]
            self._variances = shares @ (np.array(variances) + np.square(offsets - shares @ offsets))
            self._varying = np.flatnonzero(self._variances)
            if not len(self._varying):
                raise UndefinedError("Every training input has the same latent vector.")
            self._regularised: set[int] = set()
            self._kept: dict[int, Gaussian] = {}
            for c in list(kept):
                self._kept[c] = self._gaussian(c, *kept.pop(c))
                bar.update(factorising)

    def __getitem__(self, c: int) -> Gaussian:
        return self._kept.get(c) or self._gaussian(c, *moments(self._latent, self._rows[c]))

    def notes(self, classes: Iterable[int]) -> list[str]:
        """What was done to the covariances of these classes, which have been asked for."""
        notes, width = [], len(self._variances)
        if dead := width - len(self._varying):
            notes.append(f"Left out {dead:,} of {width:,} latent features: they never vary in training.")
        if regularised := self._regularised.intersection(classes):
            notes.append(f"Regularised the ill-conditioned covariance of {name_classes(regularised)}.")
        return notes

    def _gaussian(self, c: int, mean: np.ndarray, covariance: np.ndarray) -> Gaussian:
        covariance = covariance[np.ix_(self._varying, self._varying)]
        whitener = _whitener(covariance) if len(self._rows[c]) > len(covariance) else None
        if whitener is None or _is_ill_conditioned(covariance, whitener):
            self._regularised.add(c)
            whitener = _whitener(covariance + np.diag(_RIDGE * self._variances[self._varying]))
            assert whitener is not None, "a ridge makes it positive definite"
        return Gaussian(mean, self._varying, whitener, -2 * np.log(whitener.diagonal()).sum())


def _whitener(covariance: np.ndarray) -> np.ndarray | None:
    """The inverse of the Cholesky factor, or None if the covariance is singular."""
    from scipy.linalg import get_lapack_funcs

    routines: Any = get_lapack_funcs(("potrf", "trtri"), dtype=np.float64)
    factorise, invert = routines
    root, failed = factorise(covariance, lower=True)
    return None if failed else invert(root, lower=True, overwrite_c=True)[0]


def _kept_bytes(train: Trace) -> int:
    """Proxies may add as much as the traces take. The search of `dsa` uses up the latent vectors' share."""
    return max(_KEPT_BYTES, 0 if train.latent is train.logits else train.logits.nbytes)


def _is_ill_conditioned(covariance: np.ndarray, whitener: np.ndarray) -> bool:
    deviations = np.sqrt(covariance.diagonal())
    # The traces of the correlation matrix and of its inverse bound its eigenvalues, and cost nothing.
    if len(covariance) * np.square(whitener * deviations).sum() <= _WORST_CONDITION:
        return False
    eigenvalues = np.linalg.eigvalsh(covariance / np.outer(deviations, deviations))
    return bool(eigenvalues[0] * _WORST_CONDITION < eigenvalues[-1])
