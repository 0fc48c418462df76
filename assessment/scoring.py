"""What an assessment says about one test set."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from ..cleaning import Audit
from ..cleaning.groups import generated_rows
from ..data import Trace
from ..data.choosers import chooser_columns
from ..data.hashing import digest
from ..data.json_values import jsonable
from ..data.traced_sets import TracedSet
from ..proxies import Fitted
from ..proxies.detection import forecast_or_decline
from . import checks
from .reseeds import SetRuns
from .results import FORECAST, Figures, SetAssessment

SUBSAMPLES = 20


def assess_set(
    test: TracedSet, train: TracedSet | None, audit: Audit | None, runs: SetRuns, fitted: Mapping[str, Fitted]
) -> SetAssessment:
    """Measure the set as it is and, if it has leaked inputs, without them too."""
    trace, first = test.trace, train or test
    names, grouping = class_names(first), runs.grouping(audit.first_copies if audit else None)
    is_picked = bool(chooser_columns(test.metadata.columns)) or generated_rows(test.metadata) is not None

    def figures(rows: np.ndarray) -> Figures:
        part = trace if len(rows) == len(trace) else trace.take(rows)
        groups = None if grouping.numbers is None else grouping.numbers[rows]
        reseeds = [each[rows] for each in runs.predictions.values()]
        scores = {
            name: forecast_or_decline(each, part, reseeds, groups, is_picked=is_picked)
            if name == FORECAST
            else each.score(part, groups)
            for name, each in fitted.items()
        }
        return Figures(len(rows), runs.sensitivity(rows, groups), scores)

    whole = figures(np.arange(len(trace)))
    intervals = checks.accuracy_intervals(trace, grouping.numbers)
    warnings = checks.warnings_about(test, train, intervals, names) + (audit.warnings if audit else [])
    return SetAssessment(
        **summary(test),
        input_kind=test.noun,
        sensitivity=whole.sensitivity,
        proxies=whole.proxies,
        without_leaks=figures(np.flatnonzero(~audit.leaked)) if audit and audit.leaked.any() else None,
        grouping=grouping.note,
        warnings=sorted(warnings, key=lambda warning: warning.code in ("untested", "thin")),
        classes=_classes(trace, first.trace.labels, names, intervals),
        **(audit.to_dict() if audit else {}),
    )


def assess_answers(runs: SetRuns) -> SetAssessment:
    """For a table whose answers are not one class each, there is only the sensitivity."""
    table, grouping = runs.model, runs.grouping()
    return SetAssessment(
        name=table.name,
        edition=f"answers {digest(runs.runs.errors(table))[:12]}",
        size=len(table),
        sensitivity=runs.sensitivity(np.arange(len(table)), grouping.numbers),
        grouping=grouping.note,
    )


def at_equal_size(
    sets: list[SetAssessment], traces: list[Trace], fitted: Mapping[str, Fitted]
) -> list[SetAssessment]:
    """Add the proxies that grow with size, as their means over subsamples the size of the smallest set."""
    if len(sizes := set(map(len, traces))) == 1:
        return sets
    growing = {name: each for name, each in fitted.items() if each.proxy.grows_with_size and name != "size"}

    def means(trace: Trace) -> dict[str, float | None]:
        by_content = np.lexsort(trace.logits.T[:16])  # so that the order of the inputs changes nothing
        rng = np.random.default_rng(0)
        subsamples = [rng.choice(by_content, min(sizes), replace=False) for _ in range(SUBSAMPLES)]
        return jsonable({name: each.on(trace)(subsamples).mean() for name, each in growing.items()})

    return [replace(each, at_equal_size=means(trace)) for each, trace in zip(sets, traces, strict=True)]


def class_names(traced: TracedSet) -> list[str]:
    return [traced.class_name(label) for label in range(traced.trace.class_count)]


def summary(traced: TracedSet) -> dict[str, Any]:
    accuracy = float((traced.trace.predictions == traced.trace.labels).mean())
    return {"name": traced.name, "edition": traced.edition, "size": len(traced.trace), "accuracy": accuracy}


def _classes(
    trace: Trace, known: np.ndarray, names: list[str], intervals: checks.ClassIntervals
) -> list[dict[str, Any]]:
    sizes = np.bincount(trace.labels, minlength=trace.class_count).tolist()
    right = np.bincount(trace.labels[trace.predictions == trace.labels], minlength=len(sizes)).tolist()
    return [
        {
            "label": label,
            "class": names[label],
            "size": sizes[label],
            "accuracy": right[label] / sizes[label] if sizes[label] else None,
            "interval": intervals.get(label),
            "needed": max(0, checks.ENOUGH_PER_CLASS - sizes[label]),
        }
        for label in np.union1d(trace.labels, known).tolist()
    ]
