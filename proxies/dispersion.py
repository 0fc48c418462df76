"""Latent space class dispersion."""

import numpy as np

from ..data import Trace
from .base import Proxy
from .parts import name_classes, rows_by_class
from .tables import Mean, Table
from .training import Training


class ClassDispersion(Proxy):
    """The mean over classes c of the mean ‖z(x) − centroid(c)‖ over the test inputs with true label c.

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

    def tabulate(self, learnt: dict[int, np.ndarray], pool: Trace) -> Table:
        distances = np.full(len(pool), np.nan)
        tested = rows_by_class(pool.labels)
        for c in tested.keys() & learnt.keys():
            offsets = pool.latent[tested[c]] - learnt[c]
            distances[tested[c]] = np.sqrt(np.einsum("ij,ij->i", offsets, offsets))
        notes = []
        if untested := set(range(pool.class_count)) - tested.keys():
            notes.append(f"Left out {name_classes(untested)}: no test inputs.")
        if unlearnt := tested.keys() - learnt.keys():
            notes.append(f"Left out {name_classes(unlearnt)}: no training input that the model gets right.")
        return Mean(distances, pool, notes, balanced=True)
