"""Demographic parity, equalised odds and calibration, over the groups of one column."""

import numpy as np
import pandas as pd

from ...data import InputSet
from ...data.classes import listing
from ...data.extras import library
from ...decisions.partitions import MISSING
from ..inputs import label_of
from ..pipeline import Served
from ..results import ROUNDING, Check, judged
from ..settings import Fairness
from .slices import NamedRows, small_groups

BINS = 10


def check_fairness(
    column: str, groups: NamedRows, settings: Fairness, test: InputSet, now: Served, before: Served | None
) -> Check:
    name = f"fairness by {column}"
    positive = label_of(settings.positive_class, test, "fairness.positive_class")
    rates, nouns = _rates(groups, test.labels, positive, now), f"{test.kind}s"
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

    warnings = small_groups(column, groups, settings.min_count, test.kind)
    if settings.fail_small_groups:
        faults, warnings = faults + warnings, []
    lacking = large & rates.isna().any(axis=1)
    if lacking.any():
        warnings.append(
            f"No positive or no negative {test.kind} in {column} {listing(rates['group'][lacking])}."
        )
    table = (
        rates.rename(columns={"size": nouns})
        .assign(status=np.where(large, "counted", "too small"))
        .to_dict("records")
    )
    rows = [{str(key): value for key, value in row.items()} for row in table]
    if settings.max_increase is not None and before is None and not faults:
        return Check(name, False, "There is no baseline to compare with.", rows, warnings, blocked=True)
    summary = f"For class {test.class_name(positive)}: {', '.join(shown)}."
    return judged(name, faults, summary, rows=rows, warnings=warnings)


def calibration_error(right: np.ndarray, confidences: np.ndarray) -> float:
    """The expected calibration error of the predicted class, over equal-width bins."""
    bins = np.minimum((confidences * BINS).astype(int), BINS - 1)
    return float(np.abs(np.bincount(bins, right - confidences)).sum() / len(right))


def _rates(groups: NamedRows, labels: np.ndarray, positive: int, answers: Served) -> pd.DataFrame:
    metrics, table = library("fairlearn.metrics"), []
    for group, rows in groups:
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
