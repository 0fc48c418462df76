"""A study's results as tables of text, for the terminal and the page alike."""

import shlex
from typing import Any

import pandas as pd

from .. import __version__
from ..data.json_values import jsonable
from ..mutation.table import Status
from ..studies.correlation import column
from ..studies.fair_table import fair_table
from ..studies.recommendation import action
from ..studies.set_scores import BASE_SCORES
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


def base_scores(study: Study) -> list[str]:
    return [score for score in BASE_SCORES if score in set(study.correlations["score"])]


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
    test = study.info["test"]["name"]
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
            [recommendations(study)["detection"], *saturated],
            shlex.join(command),
        )
    if "code" in study.info["proxy_settings"][found.proxy]:
        command += ["--proxies", f"FILE.py:{found.proxy}"]
    views = fair_table(study.correlations, "detection").query("proxy == @found.proxy")
    figures = ", ".join(f"{number(row['correlation'], '.2f')} {row['view']}" for row in jsonable(views))
    caught = study.results["scores"].set_index("score")["value"]["detection"]
    sizes = study.results["points"].query("scope == 'all_kinds'")["size"]
    lines = [
        f"Of the study's {len(sizes):,} test sets of {sizes.min():,.0f} to {sizes.max():,.0f} inputs, "
        f"those that pass catch {found.passing:.0%} of the planted faults on average, and nine in ten of "
        f"them at least {found.least_passing:.0%}. Those that fail catch {number(found.failing, '.0%')}.",
        f"The whole test set has {round(found.whole_set_value, 3):,.15g}, so it "
        f"{'passes' if found.whole_set_value >= found.threshold else 'fails'}. It catches {caught:.0%}.",
        f"The proxy's Spearman correlation with the faults caught is {figures}.",
        "Corner cases, which were chosen against this model, are no such sets: measure their real score.",
        *saturated,
    ]
    command += ["--fail-under", f"{found.proxy}={found.threshold:.15g}"]
    return f"Require {found.proxy} of at least {found.threshold:.15g}.", lines, shlex.join(command)


def fair(study: Study, score: str, protocol: str = "selection") -> pd.DataFrame:
    return fair_cells(fair_table(study.correlations, score, protocol))


def recommendations(study: Study) -> dict[str, str]:
    """What the study says of each score."""
    texts = study.results["recommendations"].set_index("score")["text"]
    return {score: texts[score] for score in base_scores(study)}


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
    found = jsonable(study.results["costs"])
    rows = [(row["proxy"], f"{row['seconds']:.3f}", number(row["megabytes"], ".1f")) for row in found]
    return pd.DataFrame(rows, columns=["proxy", "seconds of one core", "peak MB"])


def _cell(row: dict[str, Any], measure: str) -> str:
    return with_interval(row[measure], row[column(measure, "interval")], ".2f")
