"""Simulated retrainings: each input has a fixed difficulty, and each training adds noise to it."""

import numpy as np
from scipy.special import ndtri


class Recipe:
    """`drift` moves a whole class at once. `copies` repeats each input, as the frames of a video do."""

    def __init__(self, size, classes=10, error=0.1, drift=0.08, copies=1, seed=0):
        self.rng = np.random.default_rng(seed)
        self.classes, self.error, self.drift = classes, error, drift
        self.groups = np.arange(size).repeat(copies)
        self._labels = np.arange(size) % classes
        self.labels = self._labels[self.groups]
        self._difficulty = 0.97 * self.rng.permutation(ndtri((np.arange(size) + 0.5) / size))

    def train(self, loss=0.0):
        """The predictions of one training whose true accuracy is lower by `loss`."""
        shared = self.drift * self.rng.standard_normal(self.classes)[self._labels]
        own = 0.24 * self.rng.standard_normal(len(self._labels))
        wrong = self._difficulty + shared + own < ndtri(self.error + loss)
        return ((self._labels + wrong) % self.classes)[self.groups]
