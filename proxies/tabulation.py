"""Per-input results, and the arithmetic that turns lists of their rows into values."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence, Sized
from functools import cached_property

import numpy as np

from ..data import Trace
from .intervals import groups_of, mean_interval
from .rows import chunks


class RowBatch:
    """Test sets laid end to end. None is empty."""

    def __init__(self, rows: np.ndarray, sizes: np.ndarray) -> None:
        self.rows = rows
        self.sizes = sizes
        self.starts = np.cumsum(sizes) - sizes

    @classmethod
    def whole(cls, pool: Sized) -> "RowBatch":
        return cls(np.arange(len(pool)), np.array([len(pool)]))

    def __len__(self) -> int:
        return len(self.sizes)

    def __iter__(self) -> Iterator[np.ndarray]:
        bounds = zip(self.starts.tolist(), self.sizes.tolist(), strict=True)
        return (self.rows[start : start + size] for start, size in bounds)

    @cached_property
    def owners(self) -> np.ndarray:
        """The set that each entry of `rows` belongs to."""
        return np.repeat(np.arange(len(self)), self.sizes)


class Tabulation(ABC):
    """What a proxy keeps about each row of a pool. All but `values` describes the pool as one test set."""

    notes: Sequence[str] = ()
    why_undefined = "No test input has a value."

    @abstractmethod
    def values(self, sets: RowBatch) -> np.ndarray:
        """One value per set; NaN where it is undefined."""

    def per_input(self) -> np.ndarray:
        raise NotImplementedError("Only proxies that set has_per_input are asked for this.")

    def per_class(self) -> dict[int, float | None]:
        return {}

    def interval(self, value: float, groups: np.ndarray | None) -> tuple[float, float] | None:
        return None


class SetBySet(Tabulation):
    """For a value that gains nothing from working on many sets at once."""

    @abstractmethod
    def value(self, rows: np.ndarray) -> float: ...

    def values(self, sets: RowBatch) -> np.ndarray:
        return np.fromiter(map(self.value, sets), np.float64, len(sets))


class Mean(Tabulation):
    """The mean of a number per input or, `balanced`, of its means by true class. NaN rows are left out."""

    def __init__(
        self, numbers: np.ndarray, pool: Trace, notes: Sequence[str] = (), *, balanced: bool = False
    ) -> None:
        self.notes = notes
        self._numbers = numbers
        self._labels = pool.labels
        self._class_count = pool.class_count
        self._known = ~np.isnan(numbers)
        # Rows without a number go to one more stratum, which is then dropped.
        self._stratum_count = pool.class_count if balanced else 1
        self._strata = np.where(self._known, pool.labels if balanced else 0, self._stratum_count)

    def values(self, sets: RowBatch) -> np.ndarray:
        width = self._stratum_count + 1
        cells = sets.owners * width + self._strata[sets.rows]
        means = _group_means(cells, self._numbers[sets.rows], len(sets) * width).reshape(-1, width)[:, :-1]
        return _ratio(np.nansum(means, axis=1), np.count_nonzero(~np.isnan(means), axis=1))

    def per_input(self) -> np.ndarray:
        return self._numbers

    def per_class(self) -> dict[int, float | None]:
        means = _group_means(self._labels[self._known], self._numbers[self._known], self._class_count)
        return {c: None if np.isnan(mean) else float(mean) for c, mean in enumerate(means)}

    def interval(self, value: float, groups: np.ndarray | None) -> tuple[float, float] | None:
        known = self._known
        return mean_interval(value, self._numbers[known], self._strata[known], groups_of(known, groups))


class Hits(SetBySet):
    """How many distinct items a set hits, over `divisor`. `items` has a row per input; `total` means none."""

    def __init__(self, items: np.ndarray, total: int, divisor: int, notes: Sequence[str] = ()) -> None:
        self.notes = notes
        self._items = items
        self._total = total
        self._divisor = divisor

    def value(self, rows: np.ndarray) -> float:
        hit = np.zeros(self._total + 1, bool)
        for part in chunks(len(rows), self._items.shape[1]):
            hit[self._items.take(rows[part], axis=0).astype(np.intp)] = True
        return int(np.count_nonzero(hit[:-1])) / self._divisor


class Flags(Tabulation):
    """The share of flags that some input of a set raises. `flag` maps a layer's name and rows to booleans."""

    def __init__(self, pool: Trace, flag: Callable[[str, np.ndarray], np.ndarray]) -> None:
        self._total = 0
        packed = []
        for layer, values in pool.neurons.items():
            self._total += flag(layer, values[:1]).shape[1]
            parts = chunks(*values.shape)
            packed.append(np.vstack([np.packbits(flag(layer, values[part]), axis=1) for part in parts]))
        padding = np.zeros((len(pool), -sum(bits.shape[1] for bits in packed) % 8), np.uint8)
        self._words = np.ascontiguousarray(np.hstack([*packed, padding])).view(np.uint64)

    def values(self, sets: RowBatch) -> np.ndarray:
        raised = np.bitwise_or.reduceat(self._words.take(sets.rows, axis=0), sets.starts)
        return np.bitwise_count(raised).sum(axis=1) / self._total


def _group_means(groups: np.ndarray, numbers: np.ndarray, count: int) -> np.ndarray:
    return _ratio(np.bincount(groups, numbers, count), np.bincount(groups, minlength=count))


def _ratio(totals: np.ndarray, counts: np.ndarray) -> np.ndarray:
    return np.divide(totals, counts, out=np.full(len(totals), np.nan), where=counts > 0)
