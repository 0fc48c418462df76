"""The mutation scores that a study sets the proxies against, and how well each agrees with itself."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from ..mutation import SCORES, PredictionTable
from . import correlation

BASE_SCORES = ("detection", "disagreement", "classes", "statistical")
LEAST_RELIABILITY = 0.5  # no proxy is judged on a score under this


def main_scope(score: str) -> str:
    """Where a score is judged. For the others than `detection`, counting the inputs goes far across sizes."""
    return "all_kinds" if score == "detection" else "fixed_size"


def score_sets(
    table: PredictionTable, sets: Sequence[np.ndarray], names: Sequence[str] = BASE_SCORES
) -> pd.DataFrame:
    """One row per test set, and a column for each of the named scores."""
    values = pd.DataFrame({name: SCORES[name](table, sets) for name in names})
    return values.round(12)  # equal shares must tie, whatever order they were summed in


def reliabilities(table: PredictionTable, sets: Sequence[np.ndarray]) -> np.ndarray:
    """(over the sets or at equal size, scores): Spearman's correlation between two halves.

    Both the originals and each mutant's instances are split, which Spearman–Brown's formula corrects for.
    Halves that disagree give 0.
    """
    if len(table.originals) < 3 or any(len(rows) < 2 for rows in table.predictions.values()):
        return np.full((2, len(BASE_SCORES)), np.nan)
    first, second = (_score_half(table, sets, half) for half in (0, 1))
    sizes = pd.DataFrame({"size": map(len, sets)})
    both = correlation.correlations(first, second, "spearman"), correlation.controlled(first, second, sizes)
    agreement = np.diagonal(both, axis1=1, axis2=2).clip(0)
    return 2 * agreement / (1 + agreement)


def _score_half(table: PredictionTable, sets: Sequence[np.ndarray], half: int) -> pd.DataFrame:
    """The scores that are defined against the original keep it in both halves."""
    instances = replace(table, predictions={name: rows[half::2] for name, rows in table.predictions.items()})
    with_original = np.concatenate([table.originals[:1], table.originals[1:][half::2]])
    scores = [
        score_sets(replace(instances, originals=with_original), sets, ("disagreement", "classes")),
        score_sets(
            replace(instances, originals=table.originals[half::2]), sets, ("statistical", "detection")
        ),
    ]
    return pd.concat(scores, axis=1)[list(BASE_SCORES)]
