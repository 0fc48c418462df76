"""A fitted proxy: checks the traces, and turns the proxy's table into scores."""

import warnings
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np

from ..data import InputError, Trace
from ..data.errors import UndefinedError, describe
from .tabulation import RowBatch, Tabulation
from .training import Training

RowSets = Sequence[np.ndarray] | Sequence[Sequence[int]] | np.ndarray
TracePart = Literal["logits", "scores", "latent", "neurons", "features"]
Widths = dict[str, int]

NO_TRAINING = "The training set is empty or was not given (--train)."
_BATCH_ROWS = 1 << 16
_BATCH_SETS = 1 << 10
# Only a diverged model gets here, and squares and differences of larger numbers would overflow.
_LARGEST = 1e30


@dataclass(frozen=True)
class Score:
    """A proxy's verdict on one test set. `value` is None exactly when there is a `reason`."""

    value: float | None
    reason: str | None = None
    interval: tuple[float, float] | None = None
    per_class: dict[int, float | None] = field(default_factory=dict)
    notes: tuple[str, ...] = ()
    settings: dict[str, Any] = field(default_factory=dict)


class Scorer:
    """Scores any number of test sets, each a list of rows of one pool."""

    def __init__(self, proxy: Any, table: Tabulation | None, finite: np.ndarray, reason: str | None) -> None:
        self._proxy, self._table = proxy, table
        self._finite = finite  # a set with any other row has no value
        self._reason = reason  # why the pool as a whole has no value

    def __call__(self, sets: RowSets) -> np.ndarray:
        """One value per set, NaN where it is undefined. A row counts as often as it is listed."""
        values = np.full(len(sets), np.nan)
        sizes = np.fromiter(map(len, sets), np.intp, len(sets))
        filled = np.flatnonzero(sizes)
        batch_ids = np.cumsum(sizes[filled]) // _BATCH_ROWS + np.arange(len(filled)) // _BATCH_SETS
        for batch in np.split(filled, np.flatnonzero(np.diff(batch_ids)) + 1):
            if len(batch) and self._table is not None:
                some = RowBatch(self._checked_rows([sets[index] for index in batch.tolist()]), sizes[batch])
                usable = np.logical_and.reduceat(self._finite[some.rows], some.starts)
                try:
                    with _reporting(self._proxy):
                        values[batch] = np.where(usable, self._table.values(some), np.nan)
                except UndefinedError as error:
                    self._table, self._reason = None, str(error)
        return values

    def _checked_rows(self, sets: list[Any]) -> np.ndarray:
        arrays = [np.asarray(rows) for rows in sets]
        if any(rows.ndim != 1 or rows.dtype.kind not in "iu" for rows in arrays):
            raise InputError("Each test set must be a list of whole row numbers.")
        rows = np.concatenate(arrays, dtype=np.intp)
        if rows.min() < 0 or rows.max() >= len(self._finite):
            wrong = rows.min() if rows.min() < 0 else rows.max()
            raise InputError(f"Row {wrong} is not in the pool, which has {len(self._finite):,} rows.")
        return rows


class Fitted:
    """A proxy that has seen the training trace. It may keep that trace's arrays, so leave them unchanged."""

    def __init__(self, proxy: Any, training: Training) -> None:
        self.proxy = proxy  # a `Proxy`, whose `fit` makes this
        self._reason = None
        untrained = proxy.learns_from and not len(training.trace)
        try:
            self._widths = _widths(training.trace, proxy.reads)
            if untrained:
                raise UndefinedError
            finite = _finite_rows(training.trace, proxy.learns_from)
            if not finite.all():
                raise UndefinedError(_not_finite_reason(finite, "training"))
            with _reporting(proxy):
                self._learnt = proxy.learn(training)
        except UndefinedError as error:
            self._reason = f"{NO_TRAINING} {error}".strip() if untrained else str(error)

    def on(self, pool: Trace) -> Scorer:
        """Do the per-input work once. `on(pool)([rows])[0]` is `score(pool.take(rows)).value`."""
        try:
            if self._reason is not None:
                raise UndefinedError(self._reason)
            _require_same_widths(self._widths, _widths(pool, self.proxy.reads))
            if not len(pool):
                raise UndefinedError("The test set is empty.")
            finite, reason = _finite_rows(pool, self.proxy.reads), None
            if not finite.all():
                reason = _not_finite_reason(finite, "test")
                if not finite.any():
                    raise UndefinedError(reason)
                pool = pool.take(np.where(finite, np.arange(len(pool)), finite.argmax()))  # stand-ins
            with _reporting(self.proxy):
                return Scorer(self.proxy, self.proxy.tabulate(self._learnt, pool), finite, reason)
        except UndefinedError as error:
            return Scorer(self.proxy, None, np.zeros(len(pool), bool), str(error))

    def score(self, test: Trace, groups: np.ndarray | None = None) -> Score:
        """Score one test set. With `groups`, which number each input's group, the interval counts groups."""
        if groups is not None and np.shape(groups := np.asarray(groups)) != (len(test),):
            raise InputError(f"There are {len(test):,} inputs, and the groups have the shape {groups.shape}.")
        scorer, settings = self.on(test), self.proxy.settings
        table = scorer._table
        if table is None or scorer._reason is not None:
            return Score(None, scorer._reason, settings=settings)
        value, notes = float(scorer([np.arange(len(test))])[0]), tuple(table.notes)
        if np.isnan(value):
            reason = scorer._reason or " ".join((table.why_undefined, *notes))
            return Score(None, reason, notes=notes, settings=settings)
        return Score(value, None, table.interval(value, groups), table.per_class(), notes, settings)

    def per_input(self, test: Trace) -> np.ndarray:
        """The numbers that the value is a mean of; NaN for inputs that have none, and `score` says why."""
        if not self.proxy.has_per_input:
            raise InputError(f"{self.proxy.name} is not a mean over inputs, so it has no value per input.")
        scorer = self.on(test)
        return np.where(
            scorer._finite, np.nan if scorer._table is None else scorer._table.per_input(), np.nan
        )


@contextmanager
def _reporting(proxy: Any) -> Iterator[None]:
    """A fault in someone's own proxy leaves it without a value, as does a lack of torch."""
    try:
        yield
    except Exception as error:  # the user's code can raise anything
        if isinstance(error, ImportError) and error.name == "torch":
            raise UndefinedError("It needs PyTorch, which the light package lacks.") from error
        if proxy.is_built_in or isinstance(error, UndefinedError):
            raise
        warnings.warn(message := f"The proxy {proxy.name} raised {describe(error)}", stacklevel=1)
        raise UndefinedError(message) from error


def _arrays(trace: Trace, parts: Iterable[TracePart]) -> dict[str, np.ndarray]:
    found = {}
    for part in parts:
        if part in trace.missing:
            raise UndefinedError(trace.missing[part])
        if part == "features" and trace.features is None:
            raise UndefinedError("The trace has no features.")
        if part == "scores":  # logits that are more than a stand-in for the predicted classes
            continue
        if part != "neurons":
            found[part] = getattr(trace, part)
        elif trace.neurons:
            found |= {f"layer {layer}": values for layer, values in trace.neurons.items()}
        else:
            raise UndefinedError("The trace has no neurons.")
    return found


def _widths(trace: Trace, parts: Iterable[TracePart]) -> Widths:
    return {name: values.shape[1] for name, values in _arrays(trace, ("logits", *parts)).items()}


def _require_same_widths(train: Widths, test: Widths) -> None:
    for name in train | test:
        if train.get(name) != test.get(name):
            ours, theirs = (f"{side[name]} wide" if name in side else "absent" for side in (train, test))
            raise InputError(
                f"The traces do not match in {name}: {ours} for the training set and {theirs} for the test "
                "set. Trace both with the same model and layers."
            )


def _finite_rows(trace: Trace, parts: Iterable[TracePart]) -> np.ndarray:
    finite = np.ones(len(trace), bool)
    for values in _arrays(trace, parts).values():
        if values is trace.logits and not trace.has_scores:  # zeros, which may be billions
            continue
        if not -_LARGEST <= values.min(initial=0) <= values.max(initial=0) <= _LARGEST:
            finite &= (values.min(axis=1) >= -_LARGEST) & (values.max(axis=1) <= _LARGEST)
    return finite


def _not_finite_reason(finite: np.ndarray, side: str) -> str:
    return (
        f"The {side} trace holds NaN, infinity or values beyond {_LARGEST:g} "
        f"for {np.count_nonzero(~finite):,} of its {len(finite):,} inputs."
    )
