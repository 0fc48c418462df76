"""How far each proxy could be trusted in the recorded studies."""

from functools import cache
from typing import Any

from ..studies.recordings import recorded_results

SCORES = ("disagreement", "classes")


@cache
def _recorded() -> dict[str, tuple[Any, Any]]:
    return {name: (tables["correlations"], tables["points"]) for name, tables in recorded_results().items()}


def track_record(name: str) -> dict[str, dict[str, float]]:
    """By recorded study: the Spearman correlation with each score over test sets of one size.

    A forecast also has its mean `error` over test sets of all sizes.
    """
    record = {}
    for study, (correlations, points) in _recorded().items():
        rows = correlations[(correlations["scope"] == "fixed_size") & (correlations["proxy"] == name)]
        found = rows.set_index("score")["spearman"].reindex(SCORES).dropna().to_dict()
        if found and (score := name.removeprefix("forecast_")) in SCORES:
            found["error"] = float(
                (points[name] - points[score])[points["scope"] == "all_sizes"].abs().mean()
            )
        if found:
            record[study] = found
    return record
