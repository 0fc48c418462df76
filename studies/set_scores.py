"""The mutation scores that a study sets the proxies against."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from ..mutation import SCORES, PredictionTable

BASE_SCORES = ("detection", "disagreement", "classes", "statistical")
LESS_CONTROL = "_less_control"
# The control of `detection` is near 0.05 on any set, so nothing is gained by subtracting it.
LESS_CONTROL_SCORES = tuple(name + LESS_CONTROL for name in BASE_SCORES[1:])
STUDIED_SCORES = (*BASE_SCORES[1:], *LESS_CONTROL_SCORES, "detection")


def main_scope(score: str) -> str:
    """Where a score is judged. For the others than `detection`, counting the inputs goes far across sizes."""
    return "all_kinds" if score == "detection" else "fixed_size"


def score_sets(
    table: PredictionTable, sets: Sequence[np.ndarray], names: Sequence[str] = BASE_SCORES
) -> pd.DataFrame:
    """One row per test set: the named scores, and each less its control."""
    values = {name: SCORES[name](table, sets) for name in names}
    for name in names:
        if name + LESS_CONTROL in LESS_CONTROL_SCORES:
            values[name + LESS_CONTROL] = values[name] - SCORES[name].control(table, sets)
    ordered = {name: values[name] for name in STUDIED_SCORES if name in values}
    return pd.DataFrame(ordered).round(12)  # equal shares must tie, whatever order they were summed in
