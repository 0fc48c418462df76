"""The claims of the LSCD paper and its successor, set against a study, and what moves the result.

The paper is Vekariya, Golagha, Stocco and Pretschner, arXiv 2503.18799. Its figures here come from the points
in the plots of github.com/tum-i4/latent_space_class_dispersion. The successor, "Beyond Coverage", is known to
us only from a summary.
"""

from typing import Any

import numpy as np
import pandas as pd

from ..mutation import PredictionTable
from .paper_protocol import OTHER_RANGE, SMALL_SET, as_published, paper_correlations

# Pearson's correlation with disagreement, by proxy and scope.
PUBLISHED = {
    "mnist": {("lscd", "pooled"): 0.77, ("lscd", "within"): -0.20, ("dsc", "pooled"): 0.57},
    "gtsrb": {("lscd", "pooled"): 0.98, ("lscd", "within"): 0.03, ("dsc", "pooled"): 0.16},
    "svhn": {("lscd", "pooled"): 0.88, ("lscd", "within"): 0.39, ("dsc", "pooled"): 0.02},
}
STRUCTURAL = ("nc", "kmnc", "nbc", "snac", "tknc")
STRONG, WEAK, NONE = 0.7, 0.6, 0.3  # the paper calls 0.77 strong, and 0.57 weak
ABOUT = 0.5  # a speed-up holds from this share of the claimed one
UNTESTED = "could not be tested"


def published(study_name: str) -> dict[tuple[str, str], float]:
    return PUBLISHED.get(study_name.removeprefix("paper-").removesuffix("-full"), {})


def claims(
    name: str, correlations: pd.DataFrame, costs: pd.DataFrame, manifest: pd.DataFrame
) -> pd.DataFrame:
    """One row per claim: its source, their figure, ours with its interval, and a verdict."""
    pooled = correlations[correlations["scope"] == "pooled"].set_index("proxy").dropna(subset="pearson")
    theirs, rows = published(name), []

    def add(claim: str, source: str, figure: str, ours: Any, holds: Any, interval: Any = None) -> None:
        verdict = UNTESTED if pd.isna(ours) else "holds" if holds else "does not hold"
        rows.append((claim, source, figure, ours, interval, verdict))

    def correlation(claim: str, source: str, figure: str, proxy: str, holds: Any) -> None:
        value, interval = (pooled[key].get(proxy) for key in ("pearson", "pearson_interval"))
        add(claim, source, figure, value, value is not None and holds(value), interval)

    def figure(proxy: str, mean: float) -> str:
        return f"{theirs[proxy, 'pooled']:.2f}" if theirs else f"{mean:.2f} on other data"

    lscd = pooled["pearson"].get("lscd", np.nan)
    structural = pooled["pearson"].reindex(STRUCTURAL).dropna()
    strongest = str(structural.abs().idxmax()) if len(structural) else "nc"
    correlation("LSCD correlates strongly", "paper", figure("lscd", 0.87), "lscd", lambda r: r >= STRONG)
    correlation("DSC correlates weakly", "paper", figure("dsc", 0.25), "dsc", lambda r: abs(r) < WEAK)
    correlation("DSC is behind LSCD", "paper", "behind", "dsc", lambda r: r < lscd)
    correlation("LSC correlates weakly", "successor", "weak", "lsc", lambda r: abs(r) < WEAK)
    correlation("MDSC is behind LSCD", "successor", "behind", "mdsc", lambda r: r < lscd)
    claim = f"Structural coverage does not correlate ({strongest} is strongest)"
    correlation(claim, "successor", "none", strongest, lambda r: abs(r) < NONE)

    cost = costs.set_index("proxy").reindex(["lscd", "dsc", "lsc", *STRUCTURAL])
    times, memory = (cost[key] / cost[key]["lscd"] for key in ("seconds", "megabytes"))
    for rivals, claimed, what in (
        (STRUCTURAL, 10, "structural coverage"),
        (("dsc", "lsc"), 80, "DSC and LSC"),
    ):
        ratio = times[list(rivals)].min()
        claim = f"LSCD is many times faster than {what}"
        add(claim, "successor", f"{claimed} times", ratio, ratio >= ABOUT * claimed)
    ratio = 1 / memory.drop("lscd").min()
    add("LSCD needs a fraction of their memory", "successor", "under 1", ratio, ratio < 1)
    valid = (
        manifest["valid_share"][manifest["part"] != "clean"].mean() if "valid_share" in manifest else np.nan
    )
    add("Corner cases pass an automatic validity check", "successor", "over 0.99", valid, valid > 0.99)
    add("So do those of their unpublished fuzzer", "paper", "", np.nan, False)
    return pd.DataFrame(rows, columns=["claim", "source", "theirs", "ours", "interval", "verdict"])


def variations(measured: pd.DataFrame, table: PredictionTable, resamples: int, seed: int) -> pd.DataFrame:
    """Pearson's correlation of LSCD and DSC when one choice of the protocol is made differently."""
    points = as_published(measured)
    accuracy = points["mutant"].map({mutant.name: mutant.quality for mutant in table.mutants}).astype(float)
    small = measured[(measured["set"] == "clean") | measured["set"].str.startswith(SMALL_SET)]
    same = measured[~measured["set"].str.startswith(SMALL_SET)]
    choices = {
        "As the authors did": (points, "pooled"),
        "Within each test set, not pooled": (points, "within"),
        "Fuzzed sets of 500 inputs, and no mixed set": (small, "pooled"),
        "Only the milder half of the mutants": (points[accuracy >= accuracy.median()], "pooled"),
        "Only the harsher half of the mutants": (points[accuracy < accuracy.median()], "pooled"),
        "LSCD over the training set's, so free of the logits' scale": (
            points.assign(lscd=points.get("lscd_relative"), dsc=np.nan),
            "pooled",
        ),
        "DSC over the training set's range": (same.assign(lscd=np.nan, dsc=same.get(OTHER_RANGE)), "pooled"),
    }
    rows = []
    for choice, (some, scope) in choices.items():
        found = paper_correlations(
            some.reindex(columns=[*points.columns[:3], "lscd", "dsc"]), resamples, seed
        )
        for row in found.to_dict("records"):
            if row["scope"] == scope:
                rows.append((choice, row["proxy"], row["pearson"], row["pearson_interval"]))
    return pd.DataFrame(rows, columns=["choice", "proxy", "pearson", "pearson_interval"])
