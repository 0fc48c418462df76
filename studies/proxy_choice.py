"""Which proxy to use for which kind of model, by the recorded studies."""

from typing import Any

from .recordings import records


def proxy_choices() -> list[dict[str, Any]]:
    """One row per recording: the best proxy and the best free baseline for `detection`, and the verdict."""
    rows = []
    for name, record in records().items():
        figures, advice = record["proxies"], record["detection"]
        ranked = sorted(
            (p for p in figures if "detection" in figures[p]), key=lambda p: -figures[p]["detection"]
        )
        proxy, baseline = (
            next(p for p in ranked if (p in record["baselines"]) == free) for free in (False, True)
        )
        rows.append(
            {"kind": record["kind"], "recording": name, "use": advice["proxy"], "verdict": advice["verdict"]}
            | {"proxy": proxy, "spearman": figures[proxy]["detection"], "seconds": figures[proxy]["seconds"]}
            | {"baseline": baseline, "baseline_spearman": figures[baseline]["detection"]}
            | {"reliability": advice["reliability"]}
        )
    return rows
