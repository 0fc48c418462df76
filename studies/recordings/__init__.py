"""The recorded studies. Their tables are read here, without torch."""

import json
from functools import cache
from pathlib import Path
from typing import Any

import pandas as pd

from ...data.json_values import jsonable
from ..fair_table import fair_table

RECORDINGS = Path(__file__).parent
RECORDS = RECORDINGS / "records.json"
SCOPES = {"detection": "all_kinds", "disagreement": "fixed_size", "classes": "fixed_size"}
FROM_SCRATCH = "network trained from scratch"  # the kind of model of any study that names none


@cache
def records() -> dict[str, Any]:
    """The `record` of each recording of the selection protocol. Reading the recordings would take seconds."""
    return json.loads(RECORDS.read_text("utf-8"))


def record(info: dict[str, Any], results: dict[str, pd.DataFrame]) -> dict[str, Any]:
    """A study's Spearman correlations with each score in its main scope, and what it recommends.

    `views` are those of the fair table for `detection`.
    """
    rows, points = results["correlations"], results["points"].query("scope == 'all_sizes'")
    proxies = results["costs"].set_index("proxy")[["seconds"]]
    for score, scope in SCOPES.items():
        found = rows[(rows["scope"] == scope) & (rows["score"] == score)]
        proxies[score] = found.set_index("proxy")["spearman"]
        proxies.loc[f"forecast_{score}", "error"] = (points[f"forecast_{score}"] - points[score]).abs().mean()
    advice = results["recommendations"].set_index("score").loc["detection"]
    views = {
        view: dict(found[["proxy", "correlation"]].dropna().round(4).to_numpy())
        | {"ceiling": round(found["ceiling"].iloc[0], 4)}
        for view, found in fair_table(rows, "detection").groupby("view", sort=False)
    }
    return {
        "kind": info.get("kind", FROM_SCRATCH),
        "baselines": info["baselines"],
        "training_seconds": info["training_seconds"],
        "detection": advice[["verdict", "proxy", "reliability"]].to_dict(),
        "proxies": {name: row.dropna().astype(float).round(4).to_dict() for name, row in proxies.iterrows()},
        "views": jsonable(views),
    }


def proxy_choices() -> list[dict[str, Any]]:
    """One row per recording: the verdict for `detection`, the best proxy and the best free baseline."""
    rows = []
    for name, each in records().items():
        figures, advice = each["proxies"], each["detection"]
        ranked = sorted(
            (p for p in figures if "detection" in figures[p]), key=lambda p: -figures[p]["detection"]
        )
        proxy, baseline = (
            next(p for p in ranked if (p in each["baselines"]) == free) for free in (False, True)
        )
        rows.append(
            {"kind": each["kind"], "recording": name, "use": advice["proxy"], "verdict": advice["verdict"]}
            | {"proxy": proxy, "spearman": figures[proxy]["detection"], "seconds": figures[proxy]["seconds"]}
            | {"baseline": baseline, "baseline_spearman": figures[baseline]["detection"]}
            | {"reliability": advice["reliability"], "views": each["views"]}
        )
    return rows


def results_of(header: dict[str, Any]) -> dict[str, pd.DataFrame]:
    return {name: pd.DataFrame(**split) for name, split in header["results"].items()}
