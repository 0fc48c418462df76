"""Demographic parity, equalised odds and calibration, over the groups of one column."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from ...data.classes import listing
from ...data.extras import library
from ...decisions.partitions import MISSING
from ..inputs import label_of
from ..pipeline import Served
from ..results import ROUNDING, Check
from ..settings import Fairness
from ..trial import Trial
from .slices import NamedRows, column_groups, with_small_groups

BINS = 10


def check_fairness(trial: Trial) -> Iterator[Check]:
    if settings := trial.settings.fairness:
        for column in settings.columns:
            groups = column_groups(trial.test, column)
            yield with_small_groups(_by_column(column, groups, settings, trial), column, groups, settings)


def _by_column(column: str, groups: NamedRows, settings: Fairness, trial: Trial) -> Check:
    stated = [f"{key} {value:g}" for key, value in settings if key.startswith("max_") and value is not None]
    check = Check(f"fairness by {column}", f"The groups keep to {', '.join(stated)}.", settings.owner)
    test, before, nouns = trial.test, trial.before, f"{trial.test.kind}s"
    positive = label_of(settings.positive_class, test, "fairness.positive_class")
    rates = _rates(groups, test.labels, positive, trial.answers)
    large = rates["size"] >= settings.min_count
    values = _measures(rates.loc[large])
    earlier = _measures(_rates(groups, test.labels, positive, before).loc[large]) if before else {}
    limits = (settings.max_parity_gap, settings.max_odds_gap, settings.max_calibration_error)

    faults, shown = [], []
    compares = (settings.max_parity_gap, settings.max_odds_gap, settings.max_increase) != (None, None, None)
    if compares and large.sum() == 2 and MISSING in set(rates["group"][large]):
        faults.append(f"Only one group of {column} is large enough, besides the {nouns} with no value.")
    for (measure, value), limit in zip(values.items(), limits, strict=True):
        old = earlier.get(measure, np.nan)
        shown.append(f"{measure} " + ("undefined" if np.isnan(value) else f"{value:.3f}"))
        shown[-1] += "" if np.isnan(old) else f" (baseline {old:.3f})"
        if np.isnan(value) and (limit is not None or settings.max_increase is not None):
            faults.append(f"The {measure} is undefined: too few groups have the {nouns} that it needs.")
        elif limit is not None and value > limit + ROUNDING:
            faults.append(f"The {measure} is {value:.3f}, above {limit:g}.")
        elif settings.max_increase is not None and value - old > settings.max_increase + ROUNDING:
            rise = f"from {old:.3f} to {value:.3f}, by more than {settings.max_increase:g}"
            faults.append(f"The {measure} rose {rise}.")

    if settings.max_increase is not None and before is None and not faults:
        return check.blocked_by("There is no baseline to compare with.")
    lacking = rates["group"][large & rates.isna().any(axis=1)]
    notes = (
        [f"No positive or no negative {test.kind} in {column} {listing(lacking)}."] if len(lacking) else []
    )
    table = rates.rename(columns={"size": nouns}).assign(status=np.where(large, "counted", "too small"))
    summary = f"For class {test.class_name(positive)}: {', '.join(shown)}."
    return check.judged(faults, summary, table.to_dict("records"), notes)


def calibration_error(right: np.ndarray, confidences: np.ndarray) -> float:
    """The expected calibration error of the predicted class, over equal-width bins."""
    bins = np.minimum((confidences * BINS).astype(int), BINS - 1)
    return float(np.abs(np.bincount(bins, right - confidences)).sum() / len(right))


def _rates(groups: NamedRows, labels: np.ndarray, positive: int, answers: Served) -> pd.DataFrame:
    metrics, table = library("fairlearn.metrics"), []
    for group, rows in groups.items():
        truth, chosen = ((each[rows] == positive).astype(int) for each in (labels, answers.classes))
        right = answers.classes[rows] == labels[rows]
        # fairlearn gives 0 for a rate with no denominator, which would count as a gap.
        table.append(
            {
                "group": group,
                "size": len(rows),
                "selection rate": metrics.selection_rate(truth, chosen),
                "true positive rate": metrics.true_positive_rate(truth, chosen) if truth.any() else np.nan,
                "false positive rate": np.nan if truth.all() else metrics.false_positive_rate(truth, chosen),
                "calibration error": calibration_error(right, answers.confidences[rows]),
            }
        )
    return pd.DataFrame(table)


def _measures(rates: pd.DataFrame) -> dict[str, float]:
    def gap(rate: str) -> float:
        defined = rates[rate].dropna().to_numpy()
        return float(np.ptp(defined)) if len(defined) > 1 else np.nan

    return {
        "demographic parity gap": gap("selection rate"),
        "equalised odds gap": float(np.maximum(gap("true positive rate"), gap("false positive rate"))),
        "worst calibration error": float(rates["calibration error"].max()),
    }
