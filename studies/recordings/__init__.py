"""The recorded studies. Their tables are read here, without torch."""

import json
from functools import cache
from pathlib import Path
from typing import Any

import pandas as pd

RECORDINGS = Path(__file__).parent
RECORDS = RECORDINGS / "records.json"
SCOPES = {"detection": "all_kinds", "disagreement": "fixed_size", "classes": "fixed_size"}
FROM_SCRATCH = "network trained from scratch"  # the kind of model of any study that names none


@cache
def records() -> dict[str, Any]:
    """The `record` of each recording of the selection protocol. Reading the recordings would take seconds."""
    return json.loads(RECORDS.read_text("utf-8"))


def record(info: dict[str, Any], results: dict[str, pd.DataFrame]) -> dict[str, Any]:
    """A study's Spearman correlations with each score in its main scope, and what it recommends."""
    rows, points = results["correlations"], results["points"].query("scope == 'all_sizes'")
    proxies = results["costs"].set_index("proxy")[["seconds"]]
    for score, scope in SCOPES.items():
        found = rows[(rows["scope"] == scope) & (rows["score"] == score)]
        proxies[score] = found.set_index("proxy")["spearman"]
        proxies.loc[f"forecast_{score}", "error"] = (points[f"forecast_{score}"] - points[score]).abs().mean()
    advice = results["recommendations"].set_index("score").loc["detection"]
    return {
        "kind": info.get("kind", FROM_SCRATCH),
        "baselines": info["baselines"],
        "training_seconds": info["training_seconds"],
        "detection": advice[["verdict", "proxy", "reliability"]].to_dict(),
        "proxies": {name: row.dropna().astype(float).round(4).to_dict() for name, row in proxies.iterrows()},
    }


def results_of(header: dict[str, Any]) -> dict[str, pd.DataFrame]:
    return {name: pd.DataFrame(**split) for name, split in header["results"].items()}
