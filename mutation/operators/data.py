"""Faults in the training data."""

import numpy as np

from ...data.errors import NotApplicableError
from ...data.examples import Examples
from .registry import operator

NOISE_CHUNK = 2**22


@operator("data", 0.05, 0.2, 0.5)
def change_labels(examples: Examples, share: float, rng: np.random.Generator) -> Examples:
    """This share of the examples gets another class at random; in regression, another example's target."""
    rows = some_of(np.arange(len(examples)), share, rng)
    targets = examples.targets.copy()
    if examples.is_regression:
        targets[rows] = rng.choice(examples.targets, len(rows))
    else:
        classes = np.sort(_classes(examples))
        shifted = np.searchsorted(classes, targets[rows]) + rng.integers(1, len(classes), len(rows))
        targets[rows] = classes[shifted % len(classes)]
    return examples.take(slice(None), targets)


@operator("data", 0.3, 0.6, 0.9)
def delete_data(examples: Examples, share: float, rng: np.random.Generator) -> Examples:
    """This share of the examples is deleted."""
    return _without(examples, some_of(np.arange(len(examples)), share, rng))


@operator("data", 0.5, 0.8, 0.95)
def unbalance_classes(examples: Examples, share: float, rng: np.random.Generator) -> Examples:
    """Each class in the rarer half loses this share of its examples."""
    classes = _classes(examples)
    rarer = classes[-(len(classes) // 2) :]
    lost = [some_of(np.flatnonzero(examples.targets == label), share, rng) for label in rarer]
    return _without(examples, np.concatenate(lost))


@operator("data", 0.25, 0.5, 1.0, below=np.inf)
def add_noise(examples: Examples, strength: float, rng: np.random.Generator) -> Examples:
    """Every input gets Gaussian noise of this many standard deviations of the pixels, or of its column."""
    if examples.kind == "text":
        raise NotApplicableError("texts have no numbers to add it to")
    if examples.kind == "row":
        numbers = examples.inputs.select_dtypes("number")
        noisy = numbers + strength * numbers.std().to_numpy() * rng.standard_normal(numbers.shape)
        return Examples(noisy.combine_first(examples.inputs)[examples.inputs.columns], examples.targets)
    images = examples.kind == "image"
    chunk_count = examples.inputs.size // NOISE_CHUNK + 1
    spread = examples.inputs[::chunk_count].std(axis=None if images else 0, dtype=np.float32)
    noisy = examples.inputs.copy()
    for chunk in np.array_split(noisy, chunk_count):
        values = chunk + strength * spread * rng.standard_normal(chunk.shape, np.float32)
        chunk[...] = values.round().clip(0, 255) if images else values
    return Examples(noisy, examples.targets)


@operator("data", 0.25, 0.5, 0.9)
def overlap_classes(examples: Examples, share: float, rng: np.random.Generator) -> Examples:
    """This share of the largest class is added again under the label of the second largest."""
    largest, second = _classes(examples)[:2]
    rows = some_of(np.flatnonzero(examples.targets == largest), share, rng)
    targets = np.concatenate([examples.targets, np.full(len(rows), second)])
    return examples.take(np.concatenate([np.arange(len(examples)), rows]), targets)


def some_of(rows: np.ndarray, share: float, rng: np.random.Generator) -> np.ndarray:
    return rng.choice(rows, round(share * len(rows)), replace=False)


def _without(examples: Examples, rows: np.ndarray) -> Examples:
    if len(examples) - len(rows) < 2:
        raise NotApplicableError("fewer than two training examples would be left")
    return examples.take(np.delete(np.arange(len(examples)), rows))


def _classes(examples: Examples) -> np.ndarray:
    """The classes that have examples, largest first."""
    if examples.is_regression:
        raise NotApplicableError("a regression has no classes")
    classes, sizes = np.unique(examples.targets, return_counts=True)
    if len(classes) < 2:
        raise NotApplicableError("the training data has only one class")
    return classes[np.argsort(-sizes, kind="stable")]
