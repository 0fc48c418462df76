"""How far a count of errors must move to mean more than noise, and which losses move it that far."""

from dataclasses import replace

import numpy as np
from scipy.special import bdtrik, ndtr, ndtri, stdtrit

from .noise import Noise

TOTAL_LEVEL, PARTS_LEVEL = 0.05, 0.01  # one-sided; the classes share the second, and so do the slices
POWER = 0.8
FLIPS_PER_ERROR = 1.4  # the flips that a real fault adds for each error that it adds
LOSS_STEPS = np.geomspace(1e-5, 1, 120)[:, None]  # as shares of the accuracy
GROWTHS = np.geomspace(1, 1000, 240)[:, None]


def margin(noise: Noise, level: float) -> np.ndarray:
    """By chance alone, a model adds this many errors to the references' mean with the probability `level`."""
    if noise.retrained:
        return _margin(noise, level, noise.scatter, noise.counts.added)
    # The sign test on the flips, which is McNemar's exact test.
    clump = noise.counts.clump
    fewest = -np.log2(level)  # fewer flips prove nothing, even if all go one way
    flips, places = np.unique(np.maximum(2 * noise.scatter / clump**2, fewest), return_inverse=True)
    return (flips - 2 * bdtrik(level, flips, 0.5))[places] * clump


def detection_chance(noise: Noise, level: float, losses: np.ndarray) -> np.ndarray:
    """The chance that a model whose true accuracy is lower by `losses` exceeds the margin."""
    counts = noise.counts
    added, models = losses * counts.sizes, counts.references + 1
    fault_scatter = FLIPS_PER_ERROR * added * counts.clump
    scatter = noise.scatter + (fault_scatter + added**2 * counts.concentration) / models
    variance = (noise.scatter + noise.drift_variance(added)) * models / counts.references + fault_scatter
    return ndtr((added - _margin(noise, level, scatter, added)) / np.sqrt(variance))


def smallest_drops(noise: Noise, level: float) -> list[float | None]:
    """For each part, the loss that is detected with the chance `POWER`, or None if there is none."""
    counts = noise.counts
    losses = LOSS_STEPS * (1 - counts.baseline / counts.sizes).clip(1e-9)
    chances = detection_chance(noise, level, losses)
    step, parts = (chances >= POWER).argmax(0), np.arange(len(counts.sizes))
    (low, high), (below, above) = (table[[step - 1, step], parts] for table in (losses, chances))
    drops = low + (high - low) * (POWER - below) / np.where(step > 0, above - below, 1)
    return [drop if found else None for drop, found in zip(drops.tolist(), step > 0, strict=True)]


def inputs_needed(noise: Noise, level: float, losses: np.ndarray) -> list[int | None]:
    """For each part, the inputs to add so that its loss is detected, or None if no number would do."""
    enough = detection_chance(_grown(noise, GROWTHS), level, losses) >= POWER
    added = np.ceil((GROWTHS[enough.argmax(0), 0] - 1) * noise.counts.sizes)
    return [int(count) if found else None for count, found in zip(added, enough.sum(0), strict=True)]


def least_drop(noise: Noise, level: float) -> float | None:
    """The smallest drop of a set like this one and as large as anyone labels."""
    return smallest_drops(_grown(noise, GROWTHS[-1]), level)[0]


def _grown(noise: Noise, factors: np.ndarray) -> Noise:
    counts = noise.counts
    larger = replace(
        counts,
        sizes=counts.sizes * factors,
        errors=np.stack([row * factors for row in counts.errors]),
        concentration=counts.concentration / factors,
    )
    return replace(noise, counts=larger, scatter=noise.scatter * factors)


def _margin(noise: Noise, level: float, scatter: np.ndarray, added: np.ndarray) -> np.ndarray:
    references, normal = noise.counts.references, ndtri(level)
    squared = normal**2 * scatter + stdtrit(noise.dof, level) ** 2 * noise.drift_variance(added)
    # Against a mean of several models, a small count is skewed (Cornish and Fisher's first term).
    # The exact test is about one flip stricter than the normal one.
    correction = (normal**2 - 1) / 6 * (1 - 1 / references) if noise.retrained else 1
    # However few errors the references make, a few more can all fall to the new model by chance.
    fewest = -np.log(level) / np.log(references + 1) if level == TOTAL_LEVEL else 0
    clump = noise.counts.clump
    return np.maximum(np.sqrt(squared * (1 + 1 / references)) + correction * clump, fewest * clump)
