"""Count several models' errors in the parts of a test set: the whole, its classes, or a column's slices."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np


@dataclass(frozen=True)
class Tally:
    """Each array has one column per part."""

    sizes: np.ndarray
    errors: np.ndarray  # one row per model: the references, and then the new model if there is one
    references: int  # the old model and its reseeds
    flips: np.ndarray  # the variance over the models of each input's error, summed over the inputs
    clump: np.ndarray  # how many times groups multiply that variance; 1 without groups
    concentration: np.ndarray  # the sum of the groups' squared shares of the part; 0 without groups

    @cached_property
    def baseline(self) -> np.ndarray:
        return self.errors[: self.references].mean(0)

    @cached_property
    def added(self) -> np.ndarray:
        """The errors that the new model makes beyond the references' mean."""
        return self.errors[-1] - self.baseline if len(self.errors) > self.references else 0 * self.baseline


def tally(wrong: np.ndarray, references: int, parts: np.ndarray | None, groups: np.ndarray | None) -> Tally:
    """`wrong` has one row per model. `parts` and `groups` number the inputs from 0, with no number unused."""
    models, count = wrong.shape
    parts = np.zeros(count, np.intp) if parts is None else parts
    sizes = np.bincount(parts)
    errors = np.stack([np.bincount(parts[row], minlength=len(sizes)) for row in wrong])
    disputed = np.flatnonzero((wrong != wrong[0]).any(0))
    flips = np.bincount(parts[disputed], wrong[:, disputed].var(0, ddof=min(models - 1, 1)), len(sizes))
    if groups is None:
        return Tally(sizes, errors, references, flips, np.ones(len(sizes)), np.zeros(len(sizes)))

    span = int(groups.max()) + 1
    pairs, cells = np.unique(parts * span + groups, return_inverse=True)
    owners, members = pairs // span, np.bincount(cells)
    counts = np.stack([np.bincount(cells[row], minlength=len(owners)) for row in wrong])
    if models > 1:
        grouped, alone = np.bincount(owners, counts.var(0, ddof=1)), flips
    else:  # one model shows no flips, so they are taken to come together as its errors do
        rates = errors[0] / sizes
        grouped, alone = (
            np.bincount(owners, (counts[0] - members * rates[owners]) ** 2),
            errors[0] * (1 - rates),
        )
    overall = max(grouped.sum() / alone.sum(), 1) if alone.any() else members @ members / count
    clump = np.divide(grouped, alone, out=np.full(len(sizes), overall, float), where=alone > 0)
    return Tally(
        sizes, errors, references, flips, np.maximum(clump, 1), np.bincount(owners, members**2) / sizes**2
    )
