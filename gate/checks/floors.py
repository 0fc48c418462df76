"""A metric's worst allowed value, on the whole test set and in each slice."""

import numpy as np

from ...data import InputError
from ..pipeline import Served
from ..results import ROUNDING, Check, judged
from ..settings import Slices
from ..yardsticks import Yardstick
from .slices import NamedRows, small_groups


def check_floor(floor: float, stick: Yardstick, parts: NamedRows, settings: Slices, now: Served) -> Check:
    """The first of the `parts` is the whole set. For a metric that is a loss, the floor is a ceiling."""
    metric, name = stick.metric, f"floor {stick.metric.name}"
    if metric.needs != "anything" and metric.higher_is_better and not 0 < floor <= 1:
        raise InputError(f"A floor for {metric.name} is above 0 and at most 1, and not {floor:g}.")
    if metric.name == "brier" and now.scores is not None and floor >= min(now.scores.shape[1] - 1, 2):
        raise InputError(f"The Brier score is never above {floor:g}, so that limit could not fail.")
    if not now.usable:
        return Check(name, False, "Some outputs are unusable.", blocked=True)
    faults, table, limit = [], [], f"{'below' if metric.higher_is_better else 'above'} {metric.value(floor)}"
    for place, (part, rows) in enumerate(parts):
        value, counts = stick.value(now, rows), not place or len(rows) >= settings.min_count
        holds = metric.sign * (value - floor) >= -ROUNDING
        if counts and not holds:
            why = "since it has one class, or none of the positive one" if np.isnan(value) else limit
            faults.append(f"The {metric.title} of {part} is {metric.value(value)}, {why}.")
        status = "too small" if not counts else "passed" if holds else "failed"
        table.append({"group": part, "size": len(rows), metric.title: value, "status": status})
    warnings = small_groups("slice", parts[1:], settings.min_count, "input")
    if settings.fail_small_groups:
        faults, warnings = faults + warnings, []
    summary = f"The {metric.title} is {metric.value(table[0][metric.title])}, and nowhere {limit}."
    return judged(name, faults, summary, rows=table, warnings=warnings)
