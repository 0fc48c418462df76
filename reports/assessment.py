"""An assessment, in the terminal and as a folder with a page and tables."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal

from ..assessment import wording
from ..assessment.results import Assessment
from ..data.csv_files import to_csv
from ..data.output_folder import Content, OutputFolder
from . import assessment_tables as tables
from .page import figure_uri, render
from .proxies import meanings
from .terminal import say, say_section, show_table

CAUTION = (
    "Higher means harder or more varied inputs, which does not raise every mutation score. "
    "Wrong labels and wrong preprocessing raise these values too. Brackets hold 95% intervals."
)
ADDITIONS_SHOWN = 10


def show(
    result: Assessment, page: Path | None = None, misses: Sequence[str] = (), details: bool = False
) -> None:
    for each in result.sets:
        say_section(each.question, each.headline)
        say()
    for warning in result.warnings:
        say(f"Warning: {warning}", "yellow")
    for line in wording.about_comparisons(result.ranking):
        say(line)
    for each in result.sets:
        if each.additions:
            show_table(tables.additions_title(each), tables.additions(each).head(ADDITIONS_SHOWN))
            say("--json has them all, and so has additions.csv under --out.", "dim")
    for title, cells in tables.overview(result).items():
        if details or title == tables.REAL_SCORES:
            show_table(title, cells)
    for title, lines in sections(result) if details else ():
        say()
        say_section(title, lines)
    brief = [*result.notes, "--details adds the proxies and the forecasts."]
    for note in [*_about_proxies(result, "reason"), *notes(result)] if details else brief:
        say(note, "dim")
    if page:
        say(f"\nReport: {page}")
    for miss in misses:
        say(f"Failed: {miss}", "red")


def file_names(sets: int, has_pool: bool) -> list[str]:
    names = ["assessment.html", "assessment.json", "per_input.csv", *_cleaned_names(sets)]
    return [*names, "additions.csv"] if has_pool else names


def _cleaned_names(sets: int) -> list[str]:
    return [f"cleaned-{n + 1}.csv" for n in range(sets)] if sets > 1 else ["cleaned.csv"]


def write(result: Assessment, folder: OutputFolder) -> Path:
    files: dict[str, Content] = {
        "assessment.html": render("assessment.html", assessment=page_values(result)),
        "assessment.json": json.dumps(result.to_dict(), indent=1),
        "per_input.csv": to_csv(result.per_input),
    }
    files |= dict(zip(_cleaned_names(len(result.sets)), map(to_csv, result.cleaned), strict=False))
    if len(result.additions):
        files["additions.csv"] = to_csv(result.additions)
    return folder.write(files)


def page_values(result: Assessment) -> dict[str, Any]:
    from .detection_curve import detection_curve

    ranked, overview = wording.about_comparisons(result.ranking), tables.overview(result)
    sets = []
    for each, details in zip(result.sets, result._details, strict=True):
        curve = detection_curve(each.sensitivity)
        sets.append(
            {"name": each.name, "kind": each.input_kind, "title": each.question, "headline": each.headline}
            | {"curve": figure_uri(curve) if curve else None, "tables": tables.about(each)}
            | {"pairs": details.pairs(), "galleries": details.galleries(each.additions)}
        )
    return {
        "warnings": result.warnings,
        "sections": [("Which is better", ranked)] * bool(ranked) + sections(result),
        "tables": overview,
        "proxies": meanings(overview["Proxies"]["proxy"]),
        "notes": [*notes(result), *_undefined(result)],
        "sets": sets,
    }


def sections(result: Assessment) -> list[tuple[str, list[str]]]:
    found = [(f"More about {each.name}", each.further_findings) for each in result.sets]
    found.append(("How far to trust the forecasts", result.trust_notes))
    return [(title, lines) for title, lines in found if lines]


def _about_proxies(result: Assessment, part: Literal["reason", "notes"]) -> list[str]:
    """Each reason or note once, with the proxies that it is about."""
    about: dict[tuple[str, str], list[str]] = {}
    for each in result.sets:
        where = f" on {each.name}" if len(result.sets) > 1 else ""
        for name, score in each.proxies.items():
            if (score.reason is not None) == (part == "reason"):
                for note in [score.reason] if score.reason else score.notes:
                    about.setdefault((where, note), []).append(name)
    return [f"{', '.join(names)}{where}: {note}" for (where, note), names in about.items()]


def _undefined(result: Assessment) -> list[str]:
    count = len({name for each in result.sets for name, score in each.proxies.items() if score.reason})
    return [f"{count} of the proxies have no value here. --details says what each needs."] if count else []


def notes(result: Assessment) -> list[str]:
    editions = [f"The edition of {each.name} is {each.edition}." for each in result.sets]
    if result.train:
        training = "That of {name} is {edition}, with {size:,} training inputs and accuracy {accuracy:.2%}."
        editions.append(training.format(**result.train))
    return [*_about_proxies(result, "notes"), *result.notes, " ".join(editions), tables.TRUST_NOTE, CAUTION]
