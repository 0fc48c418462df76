"""A subject with 200 classes and 10 training images of each: two of the 8×8 digits side by side.

The right digit is upright or lies on its side, which makes 10 × 20 classes.

python benchmarks/digit_pairs.py FOLDER
"""

import sys

import numpy as np
import pandas as pd
from sklearn.datasets import load_digits
from torch import nn

from adequacy.data import ImageSet
from adequacy.models import Recipe
from adequacy.studies import StudySettings, run_study
from adequacy.studies.recordings import SCOPES, record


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


if __name__ == "__main__":
    settings = StudySettings(
        name="pairs",
        train=pairs(0, 10),
        test=pairs(1, 50),
        network=network,
        recipe=Recipe(epochs=10, batch_size=64, learning_rate=0.01),
        instances=4,
        originals=20,
        sets=200,
        resamples=10,
        corner_cases=0,
        corruptions=(),
        proxies=[f"forecast_{score}" for score in SCOPES],
    )
    study = run_study(settings, sys.argv[1], workers=0)
    print(pd.DataFrame(record(study.info, study.results)["proxies"]).T)
