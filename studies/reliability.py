"""How well each mutation score agrees with itself, and so how well any proxy could agree with it."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from ..mutation import PredictionTable
from . import correlation
from .set_scores import STUDIED_SCORES, score_sets

LEAST_RELIABILITY = 0.5  # no proxy is judged on a score under this
UNMEASURED = "half of the originals and instances are too few for the score, or it is constant"
_AGAINST_THE_ORIGINAL = ("disagreement", "classes")


def reliabilities(table: PredictionTable, sets: Sequence[np.ndarray]) -> np.ndarray:
    """For each studied score, Spearman's correlation between two halves, corrected by Spearman–Brown.

    Both the originals and each mutant's instances are split. Halves that disagree give 0.
    """
    if len(table.originals) < 3 or any(len(rows) < 2 for rows in table.predictions.values()):
        return np.full(len(STUDIED_SCORES), np.nan)
    first, second = (_score_half(table, sets, half) for half in (0, 1))
    agreement = np.diag(correlation.correlations(first, second, "spearman")).clip(0)
    return 2 * agreement / (1 + agreement)


def reliability_table(measured: pd.DataFrame) -> pd.DataFrame:
    """Add the `ceiling` that a perfect proxy would reach to the columns scope, score and reliability."""
    reliability = measured["reliability"].astype(float)
    reasons = pd.Series([UNMEASURED if np.isnan(each) else None for each in reliability], dtype=object)
    return measured.reset_index(drop=True).assign(ceiling=np.sqrt(reliability.to_numpy()), reason=reasons)


def released_ceilings(measured: pd.DataFrame) -> pd.DataFrame:
    """The table `ceilings` of format version 1, which programs still read. Its values are reliabilities."""
    rows = measured[measured["score"].str.startswith(_AGAINST_THE_ORIGINAL)]
    return rows[["scope", "score"]].assign(ceiling=rows["reliability"].where(rows["reliability"] > 0))


def _score_half(table: PredictionTable, sets: Sequence[np.ndarray], half: int) -> pd.DataFrame:
    """The scores that are defined against the original keep it in both halves."""
    instances = replace(table, predictions={name: rows[half::2] for name, rows in table.predictions.items()})
    with_original = np.concatenate([table.originals[:1], table.originals[1:][half::2]])
    scores = [
        score_sets(replace(instances, originals=with_original), sets, _AGAINST_THE_ORIGINAL),
        score_sets(
            replace(instances, originals=table.originals[half::2]), sets, ("statistical", "detection")
        ),
    ]
    return pd.concat(scores, axis=1)[list(STUDIED_SCORES)]
