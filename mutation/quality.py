"""Quality metrics, each for many instances on many test sets at once."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array

from ..data.errors import InputError
from ..data.subsets import membership


class Sets:
    """Test sets, as rows of a pool. The methods take values of shape (instances, pool)."""

    def __init__(self, sets: Sequence[np.ndarray], targets: np.ndarray, classes: int | None) -> None:
        self.targets, self.classes = targets, classes
        self.members = membership(sets, len(targets))
        self.sizes = np.diff(self.members.indptr)
        self._reference: tuple[Metric, np.ndarray, np.ndarray] | None = None

    def mean(self, values: np.ndarray) -> np.ndarray:
        """(sets, instances); NaN for an empty set."""
        sums = self.members @ values.T.astype(np.float64, order="C")
        return sums / np.where(self.sizes, self.sizes, np.nan)[:, None]

    def reference(self, quality: "Metric", originals: np.ndarray) -> np.ndarray:
        """(sets, originals): their quality, which is kept, since every mutant is set against it."""
        if not (self._reference and self._reference[0] is quality and self._reference[1] is originals):
            self._reference = quality, originals, quality.measure(originals, self)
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


@dataclass(frozen=True)
class Metric:
    measure: Callable[[np.ndarray, Sets], np.ndarray]
    for_regression: bool

    @property
    def higher_is_better(self) -> bool:
        return not self.for_regression


def _macro_f1(predictions: np.ndarray, sets: Sets) -> np.ndarray:
    """Over the classes that a set holds or that the instance predicts on it, as scikit-learn does."""
    hits = sets.sum_by_class(predictions == sets.targets).astype(np.float64)
    true = sets.sum_by_class(np.ones((1, len(sets.targets))))
    predicted = np.stack([sets.members @ (predictions == label).T for label in range(hits.shape[1])], axis=1)
    spare = np.unique(predictions[predictions >= hits.shape[1]])  # outputs that are no class of the data
    seen = (true + predicted > 0).sum(1) + sum(sets.members @ (predictions == label).T > 0 for label in spare)
    return (2 * hits / np.maximum(true + predicted, 1)).sum(1) / np.where(seen, seen, np.nan)


METRICS = {
    "accuracy": Metric(lambda predictions, sets: sets.mean(predictions == sets.targets), False),
    "macro_f1": Metric(_macro_f1, False),
    "mae": Metric(lambda predictions, sets: sets.mean(np.abs(predictions - sets.targets)), True),
    "mse": Metric(lambda predictions, sets: sets.mean(np.square(predictions - sets.targets)), True),
}


def metric(name: str | None, sets: Sets) -> Metric:
    """By default accuracy, and MAE for regression."""
    fitting = {key: value for key, value in METRICS.items() if value.for_regression == (sets.classes is None)}
    if name is not None and name not in fitting:
        raise InputError(f"The metric {name!r} does not suit this task. Choose from {', '.join(fitting)}.")
    return fitting[name or next(iter(fitting))]
