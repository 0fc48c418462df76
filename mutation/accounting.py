"""Sort trained mutants into trivial, equivalent and ordinary ones."""

import numpy as np

from ..data.errors import UndefinedError
from ..models.predictor import NO_CLASS
from .kill_rules import StatisticalRule
from .quality import Sets, metric

TRIVIAL_BELOW = 0.8


def whole(targets: np.ndarray, classes: int | None) -> Sets:
    return Sets([np.arange(len(targets))], targets, classes)


def mean_quality(predictions: np.ndarray, test: Sets) -> float | None:
    quality = test.measure(metric(None, test), predictions).mean()
    return float(quality) if np.isfinite(quality) else None


def diverged(predictions: np.ndarray) -> bool:
    return bool(np.any(np.isnan(predictions) if predictions.dtype.kind == "f" else predictions == NO_CLASS))


def why_trivial(originals: np.ndarray, mutant: np.ndarray, test: Sets) -> str | None:
    """Takes predictions on the clean test data. Any test set would expose such a mutant."""
    ours, theirs = mean_quality(mutant, test), mean_quality(originals, test)
    if diverged(mutant) or ours is None or theirs is None:
        return "it diverged"
    if test.classes is None:
        return "its MAE is over 125% of the originals'" if ours > theirs / TRIVIAL_BELOW else None
    return "its accuracy is under 80% of the originals'" if ours < theirs * TRIVIAL_BELOW else None


def is_killed(originals: np.ndarray, mutant: np.ndarray, inputs: Sets) -> bool:
    try:
        return bool(StatisticalRule()(originals, mutant, inputs)[0])
    except UndefinedError:
        return False


def is_equivalent(originals: np.ndarray, mutant: np.ndarray, train: Sets) -> bool:
    """Takes predictions on the training set. One instance cannot be tested, and is not called equivalent."""
    try:
        return not diverged(mutant) and not StatisticalRule()(originals, mutant, train)[0]
    except UndefinedError:
        return False
