"""Let a person judge the images that the check is least sure of."""

from dataclasses import replace

import numpy as np
import pandas as pd

from ...data import ImageSet
from ...data.hashing import digest
from .check import QUESTIONS, Verdicts

UNCLEAR = "unclear"  # what the person writes for an image that shows no class


def image_ids(images: ImageSet) -> np.ndarray:
    """They hold a hash of the pixels, so that labels for one set are refused for another."""
    return np.array([f"row{row}_{digest(pixels)[:6]}" for row, pixels in enumerate(images.images)], object)


def doubtful_rows(verdicts: Verdicts, count: int) -> np.ndarray:
    """Undecided images and then the narrowest verdicts, shuffled, so that their order tells nothing."""
    return np.random.default_rng(0).permutation(np.lexsort((verdicts.certainty, ~verdicts.undecided))[:count])


def reviewed(verdicts: Verdicts, images: ImageSet, labels: pd.Series) -> Verdicts:
    """An image is valid if the person gave it its own label. `labels` has the class names given, by row."""
    asked, agrees = np.zeros((2, len(images)), bool)
    rows = labels.index.to_numpy(int)
    asked[rows] = True
    agrees[rows] = labels.to_numpy() == images.names_of(images.labels[rows])
    answers = {question: getattr(verdicts, question) | agrees for question in QUESTIONS}
    answers["shows_label"] &= agrees | ~asked
    same, overruled = agrees.sum(), (agrees != verdicts.passed)[asked].sum()
    note = f"The person gave {same:,} of {len(labels):,} images their label, and overruled {overruled:,}."
    return replace(verdicts, **answers, undecided=verdicts.undecided & ~asked, notes=(note, *verdicts.notes))
