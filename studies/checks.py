"""What to know about a model and a test set before reading any score."""

from dataclasses import dataclass

import numpy as np

from ..data import ImageSet, InputError, Trace
from ..data.copies import find_copies

NEAR_CHANCE = 0.15  # of the way from chance to perfect


@dataclass(frozen=True)
class Finding:
    code: str
    message: str


def require_better_than_chance(train: Trace) -> None:
    """A pipeline mistake pushes inputs from their class centres, which looks like a good test set."""
    if not np.isfinite(train.logits).all():
        raise InputError("The model's output on the training set holds NaN or infinity.")
    if problem := near_chance(train.predictions, train.labels):
        raise InputError(
            f"On its own training set, the model gets {problem} "
            "Scores would mean nothing. Likely causes: missing or wrong normalisation "
            "(--mean, --std), weights that were not loaded (--weights), or another class order than in "
            "training (torchvision's ImageFolder sorts 0, 1, 10, 11, 2; adequacy reads them as numbers)."
        )


def near_chance(predictions: np.ndarray, labels: np.ndarray) -> str | None:
    sizes = np.bincount(labels)
    recalls = np.bincount(labels, predictions == labels)[sizes > 0] / sizes[sizes > 0]
    chance = 1 / max(2, len(recalls))
    if recalls.mean() >= chance + NEAR_CHANCE * (1 - chance):
        return None
    return f"{recalls.mean():.0%} right (mean over classes), and chance is {chance:.0%}."


def warnings_about(test: ImageSet, train: ImageSet) -> list[Finding]:
    found = []
    for code, among, what in (("leak", train, "training images"), ("duplicates", None, "other test images")):
        copies = find_copies(test, among)
        if len(rows := np.flatnonzero(copies >= 0)):
            examples = ", ".join(f"image {row} is image {copies[row]}" for row in rows[:3])
            share = f"{len(rows):,} of {len(test):,} images ({len(rows) / len(test):.2%})"
            found.append(Finding(code, f"{share} are exact copies of {what}: {examples}."))
    if len(untested := np.setdiff1d(train.labels, test.labels)):
        listed = ", ".join(train.class_name(label) for label in untested[:20])
        more = f" and {len(untested) - 20} more" if len(untested) > 20 else ""
        found.append(Finding("untested", f"These classes have no test image: {listed}{more}."))
    return found
