"""A study's results as tables of text, for the terminal and the page alike."""

from collections.abc import Sequence
from typing import Any

import pandas as pd

from ..data.json_values import jsonable
from ..studies.selection_protocol import BASE_SCORES, LESS_CONTROL
from ..studies.study import Study
from .text import duration, number, with_interval

SPLITS = (("train", "Training"), ("test", "Test"))
MEANINGS = {
    "disagreement": "how often mutants predict differently from the original",
    "classes": "the share of (mutant instance, class) pairs in which some input exposes the mutant",
    "statistical": "the share of mutants that are significantly less accurate",
}


def summary(study: Study) -> list[str]:
    info, table = study.info, study.table
    settings, parts, accuracy = info["settings"], info["pool"]["parts"], info["accuracy"]
    counts = {
        status: len(table.with_status(status)) for status in ("scored", "trivial", "failed", "not applicable")
    }
    equivalent = sum(mutant.equivalent for mutant in table.mutants)
    corner_cases = sum(size for part, size in parts.items() if part not in ("clean", "corrupted"))
    fixed, varied = (sizes for _, sizes in study.results["points"].groupby("scope", sort=False)["size"])
    return [
        *(
            f"{name} set: {info[key]['size']:,} images. Edition: {info[key]['edition']}."
            for key, name in SPLITS
        ),
        f"Originals: {len(accuracy)}, with accuracy {min(accuracy):.1%} to {max(accuracy):.1%}; "
        f"each trains in {duration(info['training_seconds'])}.",
        f"Mutants, {settings['instances']} instances each: {counts['scored']} scored (of which {equivalent} "
        f"equivalent), {counts['trivial']} trivial, {counts['failed']} failed, "
        f"{counts['not applicable']} not applicable.",
        f"Pool: the test images, {parts.get('corrupted', 0):,} valid corruptions (of "
        f"{info['pool']['corrupted_candidates']:,} tried) and {corner_cases:,} corner cases.",
        f"Drawn from it: {len(fixed):,} test sets of {fixed.max():,.0f} inputs, and as many of "
        f"{varied.min():,.0f} to {varied.max():,.0f}.",
    ]


def recommendations(study: Study, scores: Sequence[str] = BASE_SCORES) -> list[dict[str, str]]:
    return [
        {"score": score_name(row["score"]), "meaning": MEANINGS.get(row["score"], ""), "text": row["text"]}
        for row in jsonable(study.results["recommendations"])
        if row["score"] in scores
    ]


def inverse_warnings(study: Study) -> list[str]:
    """Proxies that point the wrong way beyond doubt."""
    rows = jsonable(study.correlations.query("scope == 'fixed_size'"))
    inverse = {
        score: [r["proxy"] for r in rows if r["score"] == score and r["interval"] and r["interval"][1] < 0]
        for score in BASE_SCORES
    }
    return [
        f"The {score} score falls as these rise: {', '.join(names)}."
        for score, names in inverse.items()
        if names
    ]


def correlations(
    study: Study, scope: str, scores: Sequence[str] = BASE_SCORES, measure: str = "spearman"
) -> pd.DataFrame:
    rows = study.correlations[
        (study.correlations["scope"] == scope) & study.correlations["score"].isin(scores)
    ]
    cells = _grid(rows, "score", measure).rename(columns=score_name)
    ceilings = {r["score"]: r["ceiling"] for r in jsonable(study.results["ceilings"]) if r["scope"] == scope}
    if measure == "spearman":
        cells.loc[len(cells)] = ["(noise ceiling)", *(number(ceilings.get(score), ".2f") for score in scores)]
    return cells


def by_kind(study: Study, score: str) -> pd.DataFrame:
    rows = study.results["by_kind"]
    return _grid(rows[(rows["scope"] == "fixed_size") & (rows["score"] == score)], "kind", "spearman")


def paper(study: Study) -> pd.DataFrame | None:
    rows = study.correlations.query("protocol == 'paper'")
    if not len(rows):
        return None
    pooled = rows.query("scope == 'pooled'")
    return _grid(rows, "scope", "pearson").assign(
        points=pooled["n"].tolist(), dropped=pooled["dropped"].tolist()
    )


def comparisons(study: Study) -> pd.DataFrame:
    """For each score, the best proxy at the fixed size, and those that cannot be told from it."""
    rows = []
    fixed, pairs = (
        study.results[name].query("scope == 'fixed_size'") for name in ("correlations", "comparisons")
    )
    for score, group in fixed.dropna(subset="spearman").groupby("score", sort=False):
        best = group.sort_values("spearman")["proxy"].iloc[-1]
        others = {
            pair["second"] if pair["first"] == best else pair["first"]: pair["p_adjusted"] < 0.05
            for pair in jsonable(pairs[pairs["score"] == score])
            if best in (pair["first"], pair["second"])
        }
        level = ", ".join(name for name, worse in others.items() if not worse) or "none"
        rows.append((score_name(str(score)), best, level, sum(others.values())))
    return pd.DataFrame(rows, columns=["score", "highest", "not significantly lower", "significantly lower"])


def scores(frame: pd.DataFrame) -> pd.DataFrame:
    """From `mutation_scores`."""
    columns = ["value", "control", "without_equivalent", "with_trivial", "failed_as_killed"]
    rows = [[row["score"], *(number(row[column], ".3f") for column in columns)] for row in jsonable(frame)]
    return pd.DataFrame(rows, columns=["score", *(column.replace("_", " ") for column in columns)])


def mutants(study: Study) -> pd.DataFrame:
    rows = [
        (
            m.name,
            "scored, equivalent" if m.equivalent else m.status,
            number(m.quality, ".1%"),
            duration(m.seconds) if m.seconds else "",
            m.reason or "",
        )
        for m in study.table.mutants
    ]
    return pd.DataFrame(rows, columns=["mutant", "status", "accuracy", "training", "reason"])


def costs(study: Study) -> pd.DataFrame:
    rows = [
        (r["proxy"], f"{r['seconds']:.3f}", f"{r['megabytes']:.1f}") for r in jsonable(study.results["costs"])
    ]
    return pd.DataFrame(rows, columns=["proxy", "seconds of one core", "peak MB"])


def score_name(score: str) -> str:
    return score.replace(LESS_CONTROL, " less control")


def _grid(rows: pd.DataFrame, across: str, measure: str) -> pd.DataFrame:
    bounds = "interval" if measure == "spearman" else f"{measure}_interval"
    cells: dict[str, dict[str, Any]] = {}
    for row in jsonable(rows):
        cells.setdefault(row["proxy"], {"proxy": row["proxy"]})[row[across]] = with_interval(
            row[measure], row[bounds], ".2f"
        )
    return pd.DataFrame(list(cells.values()))
