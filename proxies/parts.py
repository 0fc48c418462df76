"""The parts of a trace that proxies read, and whether they can be used."""

from collections.abc import Iterable, Iterator
from typing import Literal

import numpy as np

from ..data import InputError, Trace
from ..data.errors import UndefinedError

Part = Literal["logits", "scores", "latent", "neurons", "features"]
Widths = dict[str, int]

# Only a diverged model gets here, and squares and differences of larger numbers would overflow.
_LARGEST = 1e30
_CHUNK_CELLS = 1 << 16
SLAB_CELLS = 1 << 23


def _arrays(trace: Trace, parts: Iterable[Part]) -> dict[str, np.ndarray]:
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


def widths(trace: Trace, parts: Iterable[Part]) -> Widths:
    return {name: values.shape[1] for name, values in _arrays(trace, ("logits", *parts)).items()}


def require_same_widths(train: Widths, test: Widths) -> None:
    for name in train | test:
        if train.get(name) != test.get(name):
            ours, theirs = (f"{side[name]} wide" if name in side else "absent" for side in (train, test))
            raise InputError(
                f"The traces do not match in {name}: {ours} for the training set and {theirs} for the test "
                "set. Trace both with the same model and layers."
            )


def finite_rows(trace: Trace, parts: Iterable[Part]) -> np.ndarray:
    finite = np.ones(len(trace), bool)
    for values in _arrays(trace, parts).values():
        if not -_LARGEST <= values.min(initial=0) <= values.max(initial=0) <= _LARGEST:
            finite &= (values.min(axis=1) >= -_LARGEST) & (values.max(axis=1) <= _LARGEST)
    return finite


def not_finite_reason(finite: np.ndarray, side: str) -> str:
    return (
        f"The {side} trace holds NaN, infinity or values beyond {_LARGEST:g} "
        f"for {np.count_nonzero(~finite):,} of its {len(finite):,} inputs."
    )


def rows_by_class(classes: np.ndarray) -> dict[int, np.ndarray]:
    """The rows of each class that occurs."""
    counts = np.bincount(classes)
    order = np.argsort(classes.astype(np.min_scalar_type(len(counts))), kind="stable")  # a radix sort
    return {c: rows for c, rows in enumerate(np.split(order, counts.cumsum()[:-1])) if len(rows)}


def chunks(count: int, width: int, cells: int = _CHUNK_CELLS) -> Iterator[slice]:
    """Slices of `count` rows, such that temporaries of that width stay small."""
    step = max(1, cells // max(1, width))
    return (slice(start, min(start + step, count)) for start in range(0, count, step))


def slabs(values: np.ndarray, rows: np.ndarray) -> Iterator[np.ndarray]:
    """Float64 copies of these rows: 64 MB at a time, which keeps matrix products at full speed."""
    for part in chunks(len(rows), values.shape[1], SLAB_CELLS):
        yield values.take(rows[part], axis=0).astype(np.float64, copy=False)


def name_classes(classes: Iterable[int]) -> str:
    """'class 3', or 'classes 1, 2, … and 40 more'."""
    names = [str(c) for c in sorted(classes)]
    more = f" and {len(names) - 10:,} more" if len(names) > 10 else ""
    return f"{'class' if len(names) == 1 else 'classes'} {', '.join(names[:10])}{more}"


def features_of(trace: Trace) -> np.ndarray:
    assert trace.features is not None, "a proxy only sees traces that have the parts it reads"
    return trace.features
