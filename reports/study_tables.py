"""A study's results as tables of text, for the terminal and the page alike."""

import shlex
from collections.abc import Sequence
from typing import Any

import pandas as pd

from .. import __version__
from ..data.json_values import jsonable
from ..mutation.table import Status
from ..studies.correlation import column
from ..studies.drawing import SCOPE_NAMES
from ..studies.fair_table import fair_table
from ..studies.recommendation import action
from ..studies.set_scores import BASE_SCORES, LEAST_RELIABILITY, LESS_CONTROL, main_scope
from ..studies.study import Study
from .proxies import fair_cells
from .text import UNDEFINED, duration, number, with_interval

SPLITS = (("train", "training"), ("test", "test"))
FATES: dict[Status, str] = {
    "trivial": "lost so much as to be trivial",
    "failed": "failed to train",
    "not applicable": "did not apply",
}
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
    noun = info.get("input_kind", "image")
    fates = [f"{len(table.with_status('scored'))} are scored"]
    if equivalent := sum(mutant.equivalent for mutant in table.mutants):
        fates[0] += f" ({equivalent} of them no worse on the training set, so equivalent)"
    fates += [f"{count} {fate}" for key, fate in FATES.items() if (count := len(table.with_status(key)))]
    pool = [f"the test {noun}s"]
    if tried := info["pool"]["corrupted_candidates"]:
        pool.append(f"{parts.get('corrupted', 0):,} valid corruptions of {tried:,} tried")
    if corner_cases := sum(size for part, size in parts.items() if part not in ("clean", "corrupted")):
        pool.append(f"{corner_cases:,} corner cases")
    return [
        *(
            f"The {name} set has {info[key]['size']:,} {noun}s: {info[key]['edition']}."
            for key, name in SPLITS
        ),
        f"The {len(accuracy)} originals have an accuracy of {min(accuracy):.1%} to {max(accuracy):.1%}, "
        f"and each trains in {duration(info['training_seconds'])}.",
        f"Each mutant is trained {'once' if instances == 1 else f'{instances} times'}.",
        f"Of {len(table.mutants)} mutants, {', and '.join(fates)}.",
        *info.get("shortcuts", ()),
        f"The pool of inputs holds {', and '.join(pool)}.",
        *([_drawn(study.results["points"])] if "points" in study.results else []),
    ]


def provenance(study: Study) -> pd.DataFrame:
    info = study.info
    rows = [
        ("The study ran with", ", ".join(f"{name} {version}" for name, version in info["versions"].items())),
        ("This page was made by", f"adequacy {__version__}"),
        ("Seed", str(info["settings"]["seed"])),
        *((f"Hash of the {name} set", info[key]["digest"]) for key, name in SPLITS),
        ("Hash of the settings and the trainings", info["key"]),
    ]
    return pd.DataFrame(rows, columns=["what", "which"])


def what_to_do(study: Study) -> tuple[str, list[str], str]:
    """The one action of a study: a headline, the sentences behind it, and its command."""
    test, advice = study.info["test"]["name"], recommendations(study, ["detection"])
    if "whole_set" not in study.results:
        why = "The release that analysed it chose no threshold. Its trainings are kept."
        return "Run this study again.", [why], "adequacy study run PRESET|FILE.toml"
    command = ["adequacy", "assess", "--study", str(study.folder or study.name), "--test", test]
    if not (study.info["preset"] or study.info["settings"].get("pretrained")):
        command += ["--model", "FILE.py:NAME"]
    saturated = []
    if names := ", ".join(study.results["whole_set"].query("saturated")["proxy"]):
        saturated = [f"Left out, as saturated at {study.info['test']['size']:,} inputs: {names}."]
    if not (found := action(study.results)):
        return (
            "Use no proxy here, and measure the real score.",
            [advice[0]["text"], *saturated],
            shlex.join(command),
        )
    if "code" in study.info["proxy_settings"][found.proxy]:
        command += ["--proxies", f"FILE.py:{found.proxy}"]
    views = fair_table(study.correlations, "detection").query("proxy == @found.proxy")
    figures = ", ".join(f"{number(row['correlation'], '.2f')} {row['view']}" for row in jsonable(views))
    caught = study.results["scores"].set_index("score")["value"]["detection"]
    lines = [
        f"This study's test sets that pass catch {found.passing:.0%} of the planted faults on average, "
        f"and nine in ten of them at least {found.least_passing:.0%}. "
        f"Those that fail catch {number(found.failing, '.0%')}.",
        f"The whole test set has {number(found.whole_set_value)}, so it "
        f"{'passes' if found.whole_set_value >= found.threshold else 'fails'}. It catches {caught:.0%}.",
        f"The proxy's Spearman correlation with the faults caught is {figures}.",
        *saturated,
    ]
    command += ["--fail-under", f"{found.proxy}={found.threshold:.15g}"]
    return f"Require {found.proxy} of at least {found.threshold:.15g}.", lines, shlex.join(command)


def fair(study: Study, score: str, protocol: str = "selection") -> pd.DataFrame:
    return fair_cells(fair_table(study.correlations, score, protocol))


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


def paper(study: Study) -> pd.DataFrame:
    pooled = study.correlations.query("scope == 'pooled'")
    dropped = [f"{row['dropped']} of {row['n'] + row['dropped']}" for row in jsonable(pooled)]
    return fair(study, "disagreement", "paper").assign(dropped=dropped)


def claims(study: Study) -> pd.DataFrame:
    return pd.DataFrame(
        {"claim": row["claim"], "source": row["source"], "theirs": row["theirs"]}
        | {"ours": with_interval(row["ours"], row["interval"], ".2f"), "verdict": row["verdict"]}
        | {"with all points": _cell(row, "ours_all_points"), "verdict then": row["verdict_all_points"] or ""}
        for row in jsonable(study.results["claims"])
    )


def about_claims(study: Study) -> tuple[str, list[str]]:
    every = claims(study)
    lscd, theirs = every.iloc[0], every[every["source"] != "our question"]
    within = paper(study).set_index("proxy")["within sets, outliers dropped"].get("lscd", UNDEFINED)
    verdicts = ", ".join(
        f"{verdict} ({count})" for verdict, count in theirs["verdict"].value_counts().items()
    )
    headline = (
        f"On {study.name}, LSCD's pooled correlation is {lscd['ours']}, and the paper has {lscd['theirs']}."
    )
    return headline, [
        f"Without the paper's outlier rule it is {lscd['with all points']}. Within sets it is {within}.",
        f"With that rule, the verdicts on the {len(theirs)} published claims are: {verdicts}.",
    ]


def variations(study: Study) -> pd.DataFrame:
    cells: dict[str, dict[str, str]] = {}
    for row in jsonable(study.results["variations"]):
        choice = cells.setdefault(row["choice"], {"choice": row["choice"]})
        choice[row["proxy"]] = _cell(row, "pearson")
        choice[f"{row['proxy']}, all points"] = _cell(row, "pearson_all_points")
    return pd.DataFrame(list(cells.values()))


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
    rows = [[row["score"], *(number(row[name], ".3f") for name in columns)] for row in jsonable(frame)]
    return pd.DataFrame(rows, columns=["score", *(name.replace("_", " ") for name in columns)])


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
    cells: dict[str, dict[str, Any]] = {}
    for row in jsonable(rows):
        cells.setdefault(row["proxy"], {"proxy": row["proxy"]})[row[across]] = _cell(row, measure)
    return pd.DataFrame(list(cells.values()))


def _cell(row: dict[str, Any], measure: str) -> str:
    return with_interval(row[measure], row[column(measure, "interval")], ".2f")
