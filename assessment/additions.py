"""The table of a pool's inputs to add to a test set."""

import numpy as np
import pandas as pd

from ..cleaning.copies import find_exact
from ..data import InputError
from ..data.traced_sets import TracedSet
from ..proxies import Fitted, Score
from ..proxies.additions import best_additions
from ..proxies.forecast import class_gains
from .details import describe_inputs

CAUTION = (
    "The picks are harder than ordinary inputs, so accuracy on the enlarged set no longer estimates accuracy "
    "in the field. Label and add all of them, also those that the model gets wrong. They can still favour "
    "the model that picked them, so compare later models with a reseed of it where you can."
)


def additions(
    train: TracedSet,
    test: TracedSet,
    pool: TracedSet,
    count: int,
    forecast: Fitted,
    before: Score,
    names: list[str],
    from_scratch: bool,
) -> pd.DataFrame:
    """Copies of training or test inputs are never offered. `forecast` is `forecast_classes`."""
    if not pool.trace.has_scores:
        raise InputError(f"{pool.name} cannot be ranked. {pool.trace.missing['scores']}")
    new = np.flatnonzero(np.max([*find_exact(pool, test), *find_exact(pool, train)], axis=0) < 0)
    has_heads = before.value is not None and forecast.score(pool.trace).reason is None
    heads = forecast._learnt if has_heads else None
    rows = best_additions(train.trace, pool.trace, new, count, heads, from_scratch)
    gains = np.full(len(rows), np.nan)
    if has_heads and len(rows):
        gains = class_gains(forecast, test.trace, pool.trace.take(rows), pool.labelled)
    chosen = describe_inputs(pool, names, rows)
    return chosen.assign(gain=gains, forecast_classes=(before.value or 0) + gains.cumsum())
