"""Each class and group against fixed limits: a floor for any metric, and a drop in accuracy."""

import numpy as np

from ...data import InputError, InputSet
from ...data.classes import listing
from ...decisions.partitions import number_slices
from ...decisions.wording import points
from ...proxies.intervals import share_interval
from ..pipeline import Served
from ..results import ROUNDING, Check, judged
from ..settings import Slices
from ..yardsticks import Yardstick

NamedRows = list[tuple[str, np.ndarray]]


def class_groups(test: InputSet, classes: int) -> NamedRows:
    return [(test.class_name(label), np.flatnonzero(test.labels == label)) for label in range(classes)]


def require_column(test: InputSet, column: str) -> None:
    if column not in test.metadata:
        known = listing(test.metadata.columns) or "none"
        raise InputError(f"{test.name} has no metadata column {column!r}. It has: {known}.")


def column_groups(test: InputSet, column: str) -> NamedRows:
    """The slices that `compare` makes of this column."""
    require_column(test, column)
    codes, names = number_slices({column: test.metadata[column]}, len(test))[column]
    return [(name, np.flatnonzero(codes == code)) for code, name in enumerate(names)]


def small_groups(title: str, groups: NamedRows, min_count: int, noun: str) -> list[str]:
    small = [f"{name} ({len(rows)})" for name, rows in groups if len(rows) < min_count]
    shown = ", ".join(small[:12]) + (", …" if len(small) > 12 else "")
    return [f"Under the minimum of {min_count} {noun}s: {title} {shown}."] if small else []


def check_slices(
    title: str, groups: NamedRows, settings: Slices, test: InputSet, now: Served, before: Served | None
) -> Check:
    """A group under the minimum count fails only if its whole 95% interval misses the limit."""
    name, compares = f"accuracy by {title}", settings.max_drop is not None
    nouns = f"{test.kind}s"

    def by_group(answers: Served | None) -> np.ndarray:
        right = np.full(len(test), np.nan) if answers is None else answers.classes == test.labels
        return np.array([right[rows].mean() if len(rows) else np.nan for _, rows in groups])

    accuracies, earlier, faults, table = by_group(now), by_group(before), [], []
    for (group, rows), accuracy, old in zip(groups, accuracies, earlier, strict=True):
        small, best, fault = len(rows) < settings.min_count, accuracy, None
        if small and len(rows):
            best = share_interval(round(accuracy * len(rows)), len(rows))[1]
        if settings.max_drop is not None and old - best > settings.max_drop + ROUNDING:
            fault = f"fell from {old:.1%} to {accuracy:.1%}, by more than {points(settings.max_drop)}"
        elif best < (settings.min_accuracy or 0) - ROUNDING:
            fault = f"is {accuracy:.1%}, below {settings.min_accuracy:.1%}"
        if fault:
            faults.append(f"The accuracy of {title} {group} {fault}.")
        notes = {"failed": fault, "too small": small and len(rows), f"no {nouns}": not len(rows)}
        status = ", ".join(note for note in notes if notes[note]) or "passed"
        table.append(
            {"group": group, nouns: len(rows), "accuracy": accuracy, "baseline": old, "status": status}
        )

    warnings = small_groups(title, groups, settings.min_count, test.kind)
    if max(len(rows) for _, rows in groups) < settings.min_count:
        faults.append(f"No {title} has the {settings.min_count} {nouns} that min_count asks for.")
    elif settings.fail_small_groups:
        faults, warnings = faults + warnings, []
    if compares and before is None and not faults:
        return Check(name, False, "There is no baseline to compare with.", table, warnings, blocked=True)
    summary = f"The lowest of {len(groups)} is {np.nanmin(accuracies):.1%}."
    if before is not None:
        summary += f" The largest drop is {points(max(0, np.nanmax(earlier - accuracies)))}."
    return judged(name, faults, summary, rows=table, warnings=warnings)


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
