"""Probabilities, in the place of logits."""

import numpy as np
from scipy.special import softmax

SMALLEST = 1e-12  # the same for every table, so that a training set and a test set stay comparable
CLIPPED = f"The logarithms of the probabilities, clipped at {SMALLEST:g}, stand in for logits."
MARGINS = "The model has no predict_proba, so its margins stand in for logits."


def as_logits(probabilities: np.ndarray) -> np.ndarray:
    """Clipped logarithms, less each row's mean. A softmax hides that shift, and most logits are centred."""
    logits = np.maximum(probabilities, SMALLEST, dtype=np.float32)
    np.log(logits, out=logits)
    logits -= logits.mean(axis=1, keepdims=True)
    return logits


def as_probabilities(logits: np.ndarray) -> np.ndarray:
    """Undo `as_logits`. What was clipped becomes 0 again, since a log loss counts 0 as far worse."""
    probabilities = softmax(logits.astype(float), axis=1)
    return np.where(probabilities < 1.01 * SMALLEST, 0, probabilities)


def not_summing_to_one(probabilities: np.ndarray) -> np.ndarray:
    """Which rows miss 1 by more than half precision, or rounding to two to four decimals, explains."""
    excess, some = probabilities.sum(axis=1, dtype=float) - 1, probabilities[:1000]
    half = next((0.5 / 10**n for n in (2, 3, 4) if np.abs(some - some.round(n)).max() < 1e-6), 0)
    # A probability that was rounded to 0 can only have lowered the sum.
    above, below = half * np.count_nonzero(probabilities, axis=1), half * probabilities.shape[1]
    return ~((excess <= np.maximum(above, 0.01) + 1e-6) & (-excess <= min(max(below, 0.01), 0.5) + 1e-6))
