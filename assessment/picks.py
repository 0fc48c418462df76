"""The inputs to keep of a test set, or to add to it from a pool. Each list records the runs that chose it."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from ..cleaning import Audit
from ..cleaning.audit import listed
from ..cleaning.copies import find_exact
from ..data import InputError, Trace
from ..data.choosers import chooser_columns, chooser_record
from ..data.json_values import jsonable
from ..data.traced_sets import TracedSet
from ..decisions.partitions import FEWEST_INPUTS
from ..proxies import Fitted
from ..proxies.additions import best_inputs
from ..proxies.detection import forecast_or_decline
from .checks import ENOUGH_PER_CLASS
from .details import describe_inputs


@dataclass(frozen=True)
class Picks:
    """`table` is the list to write. `before` and `after` are forecasts of detection."""

    count: int
    before: float | None
    after: float | None
    thin_classes: dict[str, int]  # with their sizes, the smallest first
    choosers: list[str]
    table: pd.DataFrame = field(repr=False)
    rows: Sequence[dict[str, Any]] = ()  # of a pool, the best first

    def to_dict(self) -> dict[str, Any]:
        return {key: value for key, value in vars(self).items() if key not in ("table", "rows")}


def keep_inputs(audit: Audit, reseeds: dict[str, np.ndarray], count: int, forecast: Fitted) -> Picks:
    """Pick among the inputs that the cleaning keeps. `reseeds` are predicted classes, by the run's name."""
    test, allowed, others = audit.test, audit.flags["keep"].to_numpy(), list(reseeds.values())
    _require_scores(test)
    if not FEWEST_INPUTS <= count < allowed.sum():
        raise InputError(
            f"{test.name} has {allowed.sum():,} inputs once it is cleaned, so --keep must be less than that. "
            f"It takes {FEWEST_INPUTS} or more to decide anything."
        )
    trace = test.trace
    rows = np.sort(best_inputs(trace, trace.labels, allowed, count, others))
    table = audit.cleaned_list().assign(keep=np.isin(np.arange(len(trace)), rows))
    names = np.append(audit.class_names, "another class")
    answers = [names[each.clip(max=len(names) - 1)] for each in (trace.predictions, *others)]
    before, after = (
        _forecast(forecast, trace.take(part), [each[part] for each in others])
        for part in (np.flatnonzero(allowed), rows)
    )
    thin = _thin_classes(trace.labels[rows], audit)
    return Picks(count, before, after, thin, ["the model", *reseeds], _with_choosers(table, answers))


def add_inputs(audit: Audit, pool: TracedSet, count: int, forecast: Fitted) -> Picks:
    """Copies of known inputs are never offered. A pick without a label counts as the model answers it."""
    test, names = audit.test, audit.class_names
    _require_scores(pool, test)
    copies = [each for known in (test, audit.train) if known for each in find_exact(pool, known)]
    rows = best_inputs(pool.trace, pool.trace.predictions, np.max(copies, axis=0) < 0, count)
    old, new = test.trace.take(np.flatnonzero(audit.flags["keep"])), pool.trace.take(rows)
    labels = np.r_[old.labels, new.labels if pool.labelled else new.predictions]
    before = _forecast(forecast, Trace(old.logits, old.labels))
    after = _forecast(forecast, Trace(np.vstack([old.logits, new.logits]), labels))

    picked = listed(pool, names, pd.DataFrame()).iloc[rows]
    numbers = test.indices.max() + 1 + np.arange(len(rows))
    picked = picked.assign(
        pool_row=picked["row"], row=numbers, shared_group=False, suspect_label=False, keep=True
    )
    table = pd.concat([audit.cleaned_list(), picked], ignore_index=True).astype({"pool_row": "Int64"})
    table = _with_choosers(table, [table["prediction"].to_numpy()])
    picks = Picks(len(rows), before, after, _thin_classes(labels, audit), ["the model"], table)
    return replace(picks, rows=jsonable(describe_inputs(pool, list(names), rows)))


def _require_scores(*sets: TracedSet) -> None:
    for each in sets:
        if not each.trace.has_scores:
            raise InputError(f"No inputs can be picked with {each.name}. {each.trace.missing['scores']}")


def _forecast(fitted: Fitted, trace: Trace, reseeds: Sequence[np.ndarray] = ()) -> float | None:
    return getattr(forecast_or_decline(fitted, trace, reseeds), "rank_value", None)


def _thin_classes(labels: np.ndarray, audit: Audit) -> dict[str, int]:
    sizes, present = np.bincount(labels, minlength=len(audit.class_names)), np.unique(audit.test.trace.labels)
    thin = sorted(map(int, present[sizes[present] < ENOUGH_PER_CLASS]), key=lambda label: sizes[label])
    return {audit.class_names[label]: int(sizes[label]) for label in thin}


def _with_choosers(table: pd.DataFrame, answers: list[np.ndarray]) -> pd.DataFrame:
    """A set that was picked before still flatters those who picked it then."""
    earlier = chooser_columns(table.columns)
    record = chooser_record([*(table[title].to_numpy() for title in earlier), *answers])
    return table.drop(columns=earlier).join(record)
