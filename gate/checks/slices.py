"""Each class and group against fixed limits: a floor for any metric, and a drop in accuracy."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd

from ...data import InputError, InputSet
from ...data.checks import some_of
from ...decisions.metrics import Metric
from ...decisions.partitions import number_slices
from ...proxies.intervals import share_interval
from ..results import ROUNDING, Check
from ..settings import Fairness, Slices
from ..trial import Trial, Yardstick

NamedRows = dict[str, np.ndarray]  # the rows of each, by its name


def column_groups(test: InputSet, column: str) -> NamedRows:
    """The slices that `compare` makes of this column."""
    codes, names = number_slices({column: test.metadata[column]}, len(test))[column]
    return {name: np.flatnonzero(codes == code) for code, name in enumerate(names)}


def with_small_groups(check: Check, title: str, groups: NamedRows, settings: Slices | Fairness) -> Check:
    """Groups under the minimum are a warning or, on request, a fault."""
    if not (
        small := [f"{name} ({len(rows)})" for name, rows in groups.items() if len(rows) < settings.min_count]
    ):
        return check
    note = f"Under the minimum of {settings.min_count} inputs: {title} {some_of(small, 12)}."
    if settings.fail_small_groups:
        return check.found(
            False, note if check.passed else f"{check.message} {note}", check.rows, check.warnings
        )
    return replace(check, warnings=[note, *check.warnings])


def check_slices(trial: Trial) -> Iterator[Check]:
    if not (settings := trial.settings.slices):
        return
    test = trial.test
    whole = ("test set", {"as a whole": np.arange(len(test))})
    slices = [(column, column_groups(test, column)) for column in settings.columns]
    if settings.min_accuracy or settings.max_drop is not None:
        stick = replace(trial.yardstick(None, settings), options={})  # the model's own classes
        for title, groups in [whole if trial.settings.retrieval else ("class", _classes(trial)), *slices]:
            yield _held_to(stick, settings.min_accuracy, settings.max_drop, title, groups, trial)
    for name, floor in settings.floors.items():
        stick = trial.yardstick(name, settings)
        _require_breakable(stick.metric, floor, trial.outputs.scores.shape[1])
        for title, groups in [whole, *slices]:
            yield _held_to(stick, floor, None, title, groups, trial)


def _classes(trial: Trial) -> NamedRows:
    test, labels = trial.test, range(trial.outputs.scores.shape[1])
    return {test.class_name(label): np.flatnonzero(test.labels == label) for label in labels}


def _require_breakable(metric: Metric, floor: float, classes: int) -> None:
    if metric.needs != "anything" and metric.higher_is_better and not 0 < floor <= 1:
        raise InputError(f"A floor for {metric.name} is above 0 and at most 1, and not {floor:g}.")
    if metric.name == "brier" and floor >= min(classes - 1, 2):
        raise InputError(f"The Brier score is never above {floor:g}, so that limit could not fail.")


def _held_to(
    stick: Yardstick, floor: float | None, drop: float | None, title: str, groups: NamedRows, trial: Trial
) -> Check:
    """For a metric that is a loss, the floor is a ceiling.

    A group under the minimum count fails only by its accuracy, if the whole 95% interval misses the limit.
    """
    settings, metric, nouns = trial.settings.slices, stick.metric, f"{trial.test.kind}s"
    assert settings is not None
    beyond = f"{'below' if metric.higher_is_better else 'above'} {metric.value(floor)}"
    limits = [] if floor is None else [f"is not {beyond}"]
    if drop is not None:
        limits.append(f"falls by at most {metric.amount(drop)}")
    claim = f"The {metric.title} of each {title} {' and '.join(limits)}."
    check = Check(f"{metric.title} by {title}", claim, settings.owner)
    if not (stick.counts_hits or trial.answers.usable):
        return check.blocked_by("Some outputs are unusable.")

    before, faults, table = trial.before if stick.counts_hits else None, [], []
    for group, rows in groups.items():
        value = best = stick.value(trial.answers, rows)
        old, is_small = stick.value(before, rows) if before else np.nan, len(rows) < settings.min_count
        if is_small and len(rows) and stick.counts_hits:
            best = share_interval(round(value * len(rows)), len(rows))[1]
        elif is_small:
            best = metric.sign * np.inf
        fault = None
        if np.isnan(best):
            fault = "is undefined, since it has one class, or none of the positive one"
        elif drop is not None and old - best > drop + ROUNDING:
            fault = f"fell from {old:.1%} to {value:.1%}, by more than {metric.amount(drop)}"
        elif floor is not None and metric.sign * (best - floor) < -ROUNDING:
            fault = f"is {metric.value(value)}, {beyond}"
        if fault:
            faults.append(f"The {metric.title} of {title} {group} {fault}.")
        notes = {"failed": fault, "too small": is_small and len(rows), f"no {nouns}": not len(rows)}
        status = ", ".join(note for note in notes if notes[note]) or "passed"
        table.append(
            {"group": group, nouns: len(rows), metric.title: value, "baseline": old, "status": status}
        )

    if max(map(len, groups.values())) < settings.min_count:
        faults.append(f"No {title} has the {settings.min_count} {nouns} that min_count asks for.")
    if drop is not None and before is None and not faults:
        return check.blocked_by("There is no baseline to compare with.")
    values, earlier = (pd.Series([row[key] for row in table]) for key in (metric.title, "baseline"))
    worst = values.min() if metric.higher_is_better else values.max()
    summary = f"The worst of {len(groups)} is {metric.value(worst)}."
    if before:
        summary += f" The largest drop is {metric.amount(max(0, (earlier - values).max()))}."
    return with_small_groups(check.judged(faults, summary, table), title, groups, settings)
