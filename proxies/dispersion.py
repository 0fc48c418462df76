"""Latent space class dispersion."""

import numpy as np
import pandas as pd

from ..data import Trace
from ..data.errors import UndefinedError
from .base import Proxy
from .rows import name_classes, rows_by_class, squared_lengths
from .tabulation import Mean, Tabulation
from .training import Training


class ClassDispersion(Proxy):
    """Latent space class dispersion: how far test inputs lie from the centre of their class.

    The mean over classes c of the mean ‖z(x) − centroid(c)‖ over the test inputs with true label c.

    A centroid is the mean latent vector of the class's training inputs that the model gets right.

    Vekariya, Golagha, Stocco and Pretschner, "Latent Space Class Dispersion", arXiv 2503.18799.
    """

    learns_from = ("logits", "latent")
    reads = ("latent",)
    has_per_input = True

    def learn(self, training: Training) -> dict[int, np.ndarray]:
        train = training.trace
        right = np.flatnonzero(train.predictions == train.labels)
        return {
            c: train.latent.take(right[rows], axis=0).mean(axis=0, dtype=np.float64)
            for c, rows in rows_by_class(train.labels[right]).items()
        }

    def tabulate(self, learnt: dict[int, np.ndarray], pool: Trace) -> Tabulation:
        return _dispersion(learnt, 1, pool)


class RelativeDispersion(Proxy):
    """The test set's class dispersion, as a multiple of the training set's.

    `lscd` of the test set over that of the training set, so that the size of the logits cancels.
    """

    learns_from, reads, has_per_input = ("logits", "latent"), ("latent",), True

    def learn(self, training: Training) -> tuple[dict[int, np.ndarray], float]:
        centroids = ClassDispersion("lscd").learn(training)
        distances = pd.Series(_distances(centroids, training.trace))
        if not (usual := float(distances.groupby(training.trace.labels).mean().mean())) > 0:
            raise UndefinedError("The training inputs all lie on their centroids.")
        return centroids, usual

    def tabulate(self, learnt: tuple[dict[int, np.ndarray], float], pool: Trace) -> Tabulation:
        return _dispersion(*learnt, pool)


def _distances(centroids: dict[int, np.ndarray], pool: Trace) -> np.ndarray:
    distances = np.full(len(pool), np.nan)
    for c, rows in rows_by_class(pool.labels).items():
        if c in centroids:
            distances[rows] = np.sqrt(squared_lengths(pool.latent[rows] - centroids[c]))
    return distances


def _dispersion(centroids: dict[int, np.ndarray], unit: float, pool: Trace) -> Tabulation:
    tested, notes = set(np.unique(pool.labels).tolist()), []
    if untested := set(range(pool.class_count)) - tested:
        notes.append(f"Left out {name_classes(untested)}: no test inputs.")
    if unlearnt := tested - centroids.keys():
        notes.append(f"Left out {name_classes(unlearnt)}: no training input that the model gets right.")
    return Mean(_distances(centroids, pool) / unit, pool, notes, balanced=True)
