"""Which of several test sets is better, and whether the gap is more than noise."""

from collections.abc import Mapping
from itertools import combinations
from typing import Any

import numpy as np

from ..proxies import Score
from ..proxies.intervals import Z_95
from .wording import HIGHER_MEANS


def rank_sets(sets: Mapping[str, Mapping[str, Score]]) -> list[dict[str, Any]]:
    """Each pair of sets, by each forecast, the higher first. The sets count as independent samples."""
    rows = []
    for name in HIGHER_MEANS:
        rated = [(each, scores[name]) for each, scores in sets.items() if name in scores]
        known = [(score.value, _error(score), each) for each, score in rated if score.value is not None]
        ranked = sorted(known, key=lambda entry: -entry[0])
        for (high, one_error, first), (low, other_error, second) in combinations(ranked, 2):
            margin = Z_95 * float(np.hypot(one_error, other_error))
            rows.append(
                {"proxy": name, "higher": first, "lower": second, "difference": high - low}
                | {
                    "interval": (high - low - margin, high - low + margin),
                    "beyond_noise": high - low > margin > 0,
                }
            )
    return rows


def _error(score: Score) -> float:
    """From the longer side of the interval, as the other may have been cut at 0 or 1."""
    if score.interval is None or score.value is None:
        return 0.0
    return max(score.value - score.interval[0], score.interval[1] - score.value) / Z_95
