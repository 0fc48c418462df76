"""A judge for photographs: a linear probe on a pretrained embedding."""

import numpy as np
import torch
from scipy.special import logit, softmax

from ...data import ImageSet
from ...models.embeddings import Embedding
from ...models.probe import Probe
from ..corruptions import corrupt, corruption_names
from .distortions import Distortions

MOST_IMAGES, MOST_ALTERED = 3000, 450


class PretrainedJudge:
    """It scores images as `Judges` does."""

    def __init__(self, embedding: Embedding, class_count: int) -> None:
        self._embedding, self._class_count = embedding, class_count

    def learn(self, images: np.ndarray, labels: np.ndarray) -> None:
        rng = np.random.default_rng(0)
        rows = rng.permutation(len(images))[:MOST_IMAGES]
        some = rows[:MOST_ALTERED]
        parts = zip(np.array_split(some, len(corruption_names())), corruption_names(), strict=True)
        mild = np.concatenate([corrupt(images[part], name, 3) for part, name in parts])
        spoilt = Distortions(0, torch.device("cpu"))(torch.tensor(images[some]).permute(0, 3, 1, 2) / 255, 0)
        spoilt = spoilt.clamp(0, 1).mul(255).round().byte().permute(0, 2, 3, 1).numpy()
        natural = np.vstack([self._vectors(images[rows]), self._vectors(mild)])
        unnatural = self._vectors(spoilt)
        self._classes = Probe(natural, labels[np.r_[rows, some]], self._class_count)
        self._naturalness = Probe(
            np.vstack([unnatural, natural]), np.repeat([0, 1], [len(unnatural), len(natural)]), 2
        )

    def scores(self, images: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        vectors = self._vectors(images)
        chances = softmax(self._classes(vectors).astype(float), axis=1)
        return self._naturalness(vectors)[:, 1], logit(chances.clip(1e-15, 1 - 1e-15))

    def _vectors(self, images: np.ndarray) -> np.ndarray:
        return self._embedding(ImageSet(images, None))
