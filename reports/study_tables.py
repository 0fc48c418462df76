"""A study's results as tables of text, for the terminal and the page alike."""

from collections.abc import Sequence
from typing import Any

import pandas as pd

from ..data.json_values import jsonable
from ..mutation.table import Status
from ..studies.reliability import LEAST_RELIABILITY
from ..studies.set_scores import BASE_SCORES, LESS_CONTROL, main_scope
from ..studies.study import Study
from .text import duration, number, with_interval

SPLITS = (("train", "training"), ("test", "test"))
FATES: dict[Status, str] = {
    "trivial": "lost so much as to be trivial",
    "failed": "failed to train",
    "not applicable": "did not apply",
}
SCOPE_NAMES = {"all_kinds": "all kinds and sizes", "fixed_size": "one size", "all_sizes": "all sizes"}
MEANINGS = {
    "detection": "the share of mutant instances that do worse on the set than harmless retraining explains",
    "disagreement": "how often mutants predict differently from the original",
    "classes": "the share of classes in which some input exposes a mutant instance, on average",
    "statistical": "the share of mutants that are significantly less accurate",
}


def scopes(study: Study) -> dict[str, str]:
    """Those that the study has, with their names. The first leads the report."""
    return {scope: name for scope, name in SCOPE_NAMES.items() if scope in set(study.correlations["scope"])}


def base_scores(study: Study) -> list[str]:
    return [score for score in BASE_SCORES if score in set(study.correlations["score"])]


def reliabilities(study: Study, scope: str) -> dict[str, dict[str, Any]]:
    return {row["score"]: row for row in jsonable(study.results["reliabilities"]) if row["scope"] == scope}


def summary(study: Study) -> list[str]:
    info, table = study.info, study.table
    instances, parts, accuracy = info["settings"]["instances"], info["pool"]["parts"], info["accuracy"]
    noun, tried = info.get("input_kind", "image"), info["pool"]["corrupted_candidates"]
    equivalent = sum(mutant.equivalent for mutant in table.mutants)
    corner_cases = sum(size for part, size in parts.items() if part not in ("clean", "corrupted"))
    others = [(count, fate) for key, fate in FATES.items() if (count := len(table.with_status(key)))]
    return [
        *(
            f"The {name} set has {info[key]['size']:,} {noun}s: {info[key]['edition']}."
            for key, name in SPLITS
        ),
        f"The {len(accuracy)} originals have an accuracy of {min(accuracy):.1%} to {max(accuracy):.1%}, "
        f"and each trains in {duration(info['training_seconds'])}.",
        f"Each mutant is trained {'once' if instances == 1 else f'{instances} times'}.",
        f"Of {len(table.mutants)} mutants, {len(table.with_status('scored'))} are scored"
        + f" ({equivalent} of them no worse on the training set, so equivalent)" * bool(equivalent)
        + "".join(f", and {count} {fate}" for count, fate in others)
        + ".",
        *info.get("shortcuts", ()),
        f"The pool of inputs holds the test {noun}s"
        + f", and {parts.get('corrupted', 0):,} valid corruptions of {tried:,} tried" * bool(tried)
        + f", and {corner_cases:,} corner cases" * bool(corner_cases)
        + ".",
        *([_drawn(study.results["points"])] if "points" in study.results else []),
    ]


def _drawn(points: pd.DataFrame) -> str:
    sizes = dict(list(points.groupby("scope")["size"]))
    fixed, varied = sizes["fixed_size"], sizes["all_sizes"]
    more = (
        f"Another {len(sizes['all_kinds']):,} are of all kinds: easy, hard and repetitive ones too."
        if "all_kinds" in sizes
        else "An earlier release analysed this study. Run it again to add the detection score."
    )
    return (
        f"From it come {len(fixed):,} test sets of {fixed.max():,.0f} inputs, and as many of "
        f"{varied.min():,.0f} to {varied.max():,.0f}. {more}"
    )


def recommendations(study: Study, scores: Sequence[str] = BASE_SCORES) -> list[dict[str, str]]:
    texts = study.results["recommendations"].set_index("score")["text"].to_dict()
    return [
        {
            "score": score_name(score),
            "meaning": MEANINGS.get(score, ""),
            "basis": _basis(study, score),
            "text": texts[score],
        }
        for score in scores
        if score in texts
    ]


def _basis(study: Study, score: str) -> str:
    scope = main_scope(score)
    found = reliabilities(study, scope).get(score, {})
    measured = "Its reliability was not measured"
    if found.get("reliability") is not None:
        measured = "Its reliability is {reliability:.2f}, and its ceiling {ceiling:.2f}".format(**found)
    return f"This score is judged on test sets of {SCOPE_NAMES[scope]}. {measured}."


def _judged(study: Study, table: str) -> pd.DataFrame:
    """A table's rows for each score in its main scope, but for the scores that are too noisy."""
    rows, measured = study.results[table], study.results["reliabilities"]
    noisy = measured[measured["reliability"].astype(float) < LEAST_RELIABILITY]
    noisy = noisy[noisy["scope"] == noisy["score"].map(main_scope)]
    return rows.loc[(rows["scope"] == rows["score"].map(main_scope)) & ~rows["score"].isin(noisy["score"])]


def inverse_warnings(study: Study) -> list[str]:
    """Proxies that point the wrong way beyond doubt."""
    rows = jsonable(_judged(study, "correlations"))
    inverse = {
        score: [r["proxy"] for r in rows if r["score"] == score and r["interval"] and r["interval"][1] < 0]
        for score in BASE_SCORES
    }
    return [
        f"The {score} score falls as these proxies rise: {', '.join(names)}."
        for score, names in inverse.items()
        if names
    ]


def correlations(
    study: Study, scope: str, scores: Sequence[str] = BASE_SCORES, measure: str = "spearman"
) -> pd.DataFrame:
    cells = _grid(study.correlations.query("scope == @scope"), "score", measure)
    scores = [score for score in scores if score in cells]
    cells, found = cells[["proxy", *scores]].rename(columns=score_name), reliabilities(study, scope)
    for key in ("reliability", "ceiling") if measure == "spearman" else ():
        cells.loc[len(cells)] = [f"({key})", *(number(found.get(s, {}).get(key), ".2f") for s in scores)]
    return cells


def by_kind(study: Study, score: str) -> pd.DataFrame:
    rows = study.results["by_kind"]
    return _grid(rows[(rows["scope"] == main_scope(score)) & (rows["score"] == score)], "kind", "spearman")


def paper(study: Study) -> pd.DataFrame | None:
    rows = study.correlations.query("protocol == 'paper'")
    if not len(rows):
        return None
    pooled = rows.query("scope == 'pooled'")
    return _grid(rows, "scope", "pearson").assign(
        points=pooled["n"].tolist(), dropped=pooled["dropped"].tolist()
    )


def claims(study: Study) -> pd.DataFrame:
    rows = [
        (r["claim"], r["verdict"], with_interval(r["ours"], r["interval"], ".2f"), r["theirs"], r["source"])
        for r in jsonable(study.results["claims"])
    ]
    return pd.DataFrame(rows, columns=["claim", "verdict", "ours", "theirs", "source"])


def about_claims(study: Study) -> str:
    lscd, *_ = rows = jsonable(study.results["claims"])
    held, failed = (sum(row["verdict"] == each for row in rows) for each in ("holds", "does not hold"))
    return (
        f"On {study.name}, LSCD's correlation with the mutation score is "
        f"{with_interval(lscd['ours'], lscd['interval'], '.2f')}, and the paper has {lscd['theirs']}. "
        f"{held} of the {held + failed} claims that could be tested hold."
    )


def variations(study: Study) -> pd.DataFrame:
    rows = study.results["variations"].rename(columns={"proxy": "of", "choice": "proxy"})
    return _grid(rows, "of", "pearson").rename(columns={"proxy": "choice"})


def comparisons(study: Study) -> pd.DataFrame:
    """For each score, the best proxy in its main scope, and those that cannot be told from it."""
    rows = []
    judged, pairs = (_judged(study, name) for name in ("correlations", "comparisons"))
    judged = judged.dropna(subset="spearman").sort_values("scope", kind="stable")  # all_kinds first
    for score, group in judged.groupby("score", sort=False):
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
