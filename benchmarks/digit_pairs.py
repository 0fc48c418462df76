"""A subject with 200 classes and 10 training images of each: two of the 8×8 digits side by side.

The right digit is upright or lies on its side, which makes 10 × 20 classes.
"""

import numpy as np
from sklearn.datasets import load_digits
from torch import nn

from adequacy.data import ImageSet
from adequacy.models import Recipe
from adequacy.studies import StudySettings


def network() -> nn.Module:
    return nn.Sequential(nn.Conv2d(1, 32, 4, 2, 1), nn.ReLU(), nn.Flatten(), nn.Linear(32 * 4 * 8, 200))


def pairs(half: int, per_class: int) -> ImageSet:
    """The two halves share no digit."""
    pixels, digits = (values[half::2] for values in load_digits(return_X_y=True))
    pixels, rng = (15 * pixels).astype(np.uint8).reshape(-1, 8, 8), np.random.default_rng(half)
    labels, images = np.arange(200 * per_class) % 200, []
    for label in labels:
        left, right = (pixels[rng.choice(np.flatnonzero(digits == d))] for d in divmod(label % 100, 10))
        images.append(np.hstack([left, right.T if label >= 100 else right]))
    return ImageSet(np.stack(images), labels)


def settings() -> StudySettings:
    recipe = Recipe(epochs=10, batch_size=64, learning_rate=0.01)
    return StudySettings(name="pairs", train=pairs(0, 10), test=pairs(1, 50), network=network, recipe=recipe)
