"""The claims of the LSCD paper and its successor, set against a study.

The paper is Vekariya, Golagha, Stocco and Pretschner, arXiv 2503.18799. Its figures here come from the points
in the plots of github.com/tum-i4/latent_space_class_dispersion. The successor, "Beyond Coverage", is known to
us only from a summary.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from .paper_statistics import OTHER_RANGE, paper_correlations, paper_points, variations, with_dropped
from .recommendation import LEAST_SECONDS
from .study import Study

# Pearson's pooled correlation with disagreement.
PUBLISHED = {
    "mnist": {"lscd": 0.77, "dsc": 0.57},
    "gtsrb": {"lscd": 0.98, "dsc": 0.16},
    "svhn": {"lscd": 0.88, "dsc": 0.02},
}
STRUCTURAL = ["nc", "kmnc", "nbc", "snac", "tknc"]
STRONG, WEAK, NONE = 0.7, 0.6, 0.3  # the paper calls 0.77 strong, and 0.57 weak
ABOUT = 0.5  # a speed-up holds from this share of the claimed one
LEAST_MEGABYTES = 10  # under this, buffers of a fixed size decide
HOLDS, FAILS, UNSETTLED = "holds", "does not hold", "not settled"
UNTESTED, TOO_SMALL = "could not be tested", "too little work to judge"
DIFFERENCES = (
    "The corner cases come from our corruptions, guided search and validity check, as their fuzzer is not "
    "published. That each fuzzed set is about as large as the test set is inferred from their plots.",
    "The guide changes little of what our search finds, so our four fuzzed sets count as one.",
    "We train on the whole training set, where they keep a part for validation, and in full precision.",
    "Our Adagrad mutant has no decay of its rate, and a removed optimiser step is a rate of almost 0.",
    "Each change of a layer's size is one mutant. They also combine such changes.",
)


def with_paper_results(study: Study, measured: pd.DataFrame) -> Study:
    """The study with the tables that follow from the proxies as they were `measured` on its mutants."""
    measured = measured[~measured["set"].str.startswith("small ")]  # which stored studies may have
    resampling = paper_resampling(study)
    points = paper_points(measured).drop(columns=[OTHER_RANGE, "size"], errors="ignore")  # sizes are equal
    found = paper_correlations(points, *resampling)
    selection = [study.correlations.query("protocol != 'paper'")] if "points" in study.results else []
    judged = [*_correlation_claims(study.name, found), *_cost_claims(study.results["costs"])]
    results = {
        "correlations": pd.concat([*selection, found], ignore_index=True),
        "claims": pd.DataFrame([*judged, *_validity_claims(study.manifest)]),
        "variations": variations(measured, study.table, *resampling),
        "paper_points": with_dropped(points),
        "varied_points": measured,
    }
    return replace(study, results=study.results | results)


def paper_resampling(study: Study) -> tuple[int, int]:
    """The number of resamples, which cost less than the selection protocol's, and their seed."""
    return 4 * study.info["settings"]["resamples"], study.info["settings"]["seed"]


def judged_again(study: Study) -> Study:
    """A stored study of the paper may lack the figures without the outlier rule. Its points give them."""
    if "claims" in study.results and "pearson_all_points" not in study.correlations:
        return with_paper_results(study, study.results["varied_points"])
    return study


def published(study_name: str) -> dict[str, float]:
    return PUBLISHED.get(_data_of(study_name), {})


def verdict(interval: Sequence[float] | None, holds_from: float, holds_to: float) -> str:
    """A claim is settled only if its whole interval lies inside the claimed range, or outside it."""
    if not interval:
        return UNTESTED
    if holds_from <= interval[0] and interval[1] <= holds_to:
        return HOLDS
    return FAILS if interval[1] < holds_from or holds_to < interval[0] else UNSETTLED


def verdict_on_order(behind: Sequence[float] | None, ahead: Sequence[float] | None) -> str:
    if not (behind and ahead):
        return UNTESTED
    if behind[1] < ahead[0]:
        return HOLDS
    return FAILS if ahead[1] < behind[0] else UNSETTLED


def _correlation_claims(study_name: str, correlations: pd.DataFrame) -> list[dict[str, Any]]:
    pooled = correlations[correlations["scope"] == "pooled"].set_index("proxy")
    figures = pooled.to_dict("index")

    def claim(text: str, source: str, theirs: str, proxy: str, within: Any = None) -> dict[str, Any]:
        """That the proxy's correlation lies `within` a range or, with none, behind LSCD's."""
        row: dict[str, Any] = {"claim": text, "source": source, "theirs": theirs}
        for suffix in ("", "_all_points"):
            ours, lscd = (figures.get(n, {}).get(f"pearson{suffix}_interval") for n in (proxy, "lscd"))
            row[f"ours{suffix}"] = figures.get(proxy, {}).get(f"pearson{suffix}")
            row[f"ours{suffix}_interval" if suffix else "interval"] = ours
            row[f"verdict{suffix}"] = verdict(ours, *within) if within else verdict_on_order(ours, lscd)
        return row

    def theirs(proxy: str) -> str:
        if here := published(study_name):
            return f"{here[proxy]:.2f}"
        others = [each[proxy] for each in PUBLISHED.values()]
        return f"{min(others):.2f} to {max(others):.2f} on other data"

    strongest = str(pooled["pearson"].reindex(STRUCTURAL).abs().fillna(0).idxmax())
    structural = f"Structural coverage does not correlate ({strongest} is strongest)"
    return [
        claim("LSCD correlates strongly", "paper", theirs("lscd"), "lscd", (STRONG, 1)),
        claim("DSC correlates weakly", "paper", theirs("dsc"), "dsc", (-WEAK, WEAK)),
        claim("DSC is behind LSCD", "paper", "behind", "dsc"),
        claim("LSC correlates weakly", "successor", "weak", "lsc", (-WEAK, WEAK)),
        claim("MDSC is behind LSCD", "successor", "behind", "mdsc"),
        claim(structural, "successor", "none", strongest, (-NONE, NONE)),
        *(claim(f"Plain {n.upper()} is behind LSCD", "our question", "", n) for n in ("dsa", "lsa", "mdsa")),
    ]


def _cost_claims(costs: pd.DataFrame) -> list[dict[str, Any]]:
    """Against the best of the rivals, and only where both sides have enough work to measure."""

    def claim(text: str, theirs: str, unit: str, rivals: list[str], factor: float) -> dict[str, Any]:
        cost = costs.set_index("proxy")[unit].reindex(["lscd", *rivals])
        row = {"claim": text, "source": "successor", "theirs": theirs}
        if np.isnan(ratio := cost[rivals].min() / cost["lscd"]):
            return row | {"verdict": UNTESTED}
        if cost.min() < (LEAST_SECONDS if unit == "seconds" else LEAST_MEGABYTES):
            return row | {"verdict": TOO_SMALL}
        return row | {"ours": ratio, "verdict": HOLDS if ratio > factor else FAILS}

    return [
        claim("LSCD is faster than structural coverage", "10 times", "seconds", STRUCTURAL, ABOUT * 10),
        claim("LSCD is faster than DSC and LSC", "80 times", "seconds", ["dsc", "lsc"], ABOUT * 80),
        claim("Those all need more memory than LSCD", "more", "megabytes", ["dsc", "lsc", *STRUCTURAL], 1),
    ]


def _validity_claims(manifest: pd.DataFrame) -> list[dict[str, Any]]:
    valid = manifest["valid_share"][~manifest["part"].isin(["clean", "corrupted"])].mean()
    checked = {"claim": "Corner cases pass an automatic validity check", "source": "successor"}
    return [
        checked | {"theirs": "over 0.99", "ours": valid, "verdict": HOLDS if valid > 0.99 else FAILS},
        {"claim": "So do those of their own fuzzer", "source": "paper", "theirs": "", "verdict": UNTESTED},
    ]


def differences(study_name: str, recipe: Any) -> list[str]:
    """Sentences on all that we know to differ from the authors' run. `recipe` is as the study stored it."""
    data, full = _data_of(study_name), study_name.endswith("-full")
    found: list[str] = list(DIFFERENCES)
    if not data:
        return [*found[:2], "The data, the network and the mutants are this study's own."]
    if data == "mnist":
        return [*found, "Pixels are divided by 255, and not standardised further."]
    if data != "gtsrb":
        cause = "The paper has no CIFAR-10" if data == "cifar10" else "We have not rebuilt their SVHN network"
        found.append(f"{cause}, so this preset borrows the network and the mutants of GTSRB.")
    if not full:
        found.append(
            "The network has 0.1 million weights and no spatial transformer, and trains for "
            f"{recipe['epochs']:g} epochs in batches of {recipe['batch_size']}. Theirs has 0.9 million, and "
            "trains for 50 in batches of 1,024, as --full does."
        )
    return [*found, "Each image is standardised on its own, and the dropout mutants change every dropout."]


def _data_of(study_name: str) -> str:
    return study_name.removeprefix("paper-").removesuffix("-full") if study_name.startswith("paper-") else ""
