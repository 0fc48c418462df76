"""A metric for many instances on many test sets at once."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array

from ..data.errors import InputError
from ..data.subsets import membership
from ..decisions.metrics import METRICS, Summed


class Sets:
    """Test sets, as rows of a pool. The methods take values of shape (instances, pool)."""

    def __init__(
        self,
        sets: Sequence[np.ndarray],
        targets: np.ndarray,
        classes: int | None,
        untrained: Sequence[int] = (),
    ) -> None:
        self.targets, self.classes, self.untrained = targets, classes, untrained
        self.members = membership(sets, len(targets))
        self.sizes = np.diff(self.members.indptr)
        self._reference: tuple[Summed, np.ndarray, np.ndarray] | None = None

    def mean(self, values: np.ndarray) -> np.ndarray:
        """(sets, instances); NaN for an empty set."""
        sums = self.members @ values.T.astype(np.float64, order="C")
        return sums / np.where(self.sizes, self.sizes, np.nan)[:, None]

    def measure(self, quality: Summed, predictions: np.ndarray) -> np.ndarray:
        """(sets, instances). A metric of one class is the second's of two, or else the classes' mean."""
        if quality.classes == "together":
            return quality.formula(self.mean(quality.terms(self.targets, predictions)[0]), 1)
        labels = np.union1d(self.targets, predictions)
        values = []
        with np.errstate(divide="ignore", invalid="ignore"):
            for label in [1] if quality.classes == "positive" and self.classes == 2 else labels:
                terms = quality.terms(self.targets[None] == label, predictions == label)
                values.append(quality.formula(*(self.members @ term.T for term in terms)))
            return np.nansum(values, axis=0) / np.isfinite(values).sum(0)

    def reference(self, quality: Summed, originals: np.ndarray) -> np.ndarray:
        """(sets, originals): their quality, which is kept, since every mutant is set against it."""
        if not (self._reference and self._reference[0] is quality and self._reference[1] is originals):
            self._reference = quality, originals, self.measure(quality, originals)
        return self._reference[2]

    def sum_by_class(self, values: np.ndarray) -> np.ndarray:
        """(sets, true classes, instances)"""
        return (self._by_class @ values.T.astype(np.float32, order="C")).reshape(
            len(self.sizes), -1, len(values)
        )

    @cached_property
    def _by_class(self) -> csr_array:
        """A row for each class of each set. A regression is one class."""
        count, columns = self.classes or 1, self.members.indices
        rows = np.repeat(np.arange(len(self.sizes)) * count, self.sizes)
        rows += self.targets[columns] if self.classes else 0
        shape = (len(self.sizes) * count, len(self.targets))
        return csr_array((np.ones(len(rows), np.float32), (rows, columns)), shape=shape)


def metric(name: str | None, sets: Sets) -> Summed:
    """By default accuracy, and MAE for regression. Instances keep no scores, so metrics of scores are out."""
    needs = "values" if sets.classes is None else "classes"
    fitting = {key: each for key, each in METRICS.items() if isinstance(each, Summed) and each.needs == needs}
    if name is not None and name not in fitting:
        raise InputError(f"The metric {name!r} does not suit this task. Choose from {', '.join(fitting)}.")
    return fitting[name or next(iter(fitting))]
