"""An assessment, in the terminal and as a folder with a page and tables."""

import json
from collections.abc import Sequence
from itertools import zip_longest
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
        for title, lines in each.about_picks.items():
            say()
            say_section(title, lines)
        if each.additions:
            show_table(tables.additions_title(each), tables.additions(each).head(ADDITIONS_SHOWN))
            say("--json has them all, and so has additions.csv under --out.", "dim")
    for title, cells in tables.overview(result).items():
        if details or title == tables.REAL_SCORES:
            show_table(title, cells)
    for title, lines in sections(result) if details else ():
        say()
        say_section(title, lines)
    brief = list(result.notes)
    if result.sets[0].proxies:
        brief.append("--details adds the proxies and the forecasts.")
    for note in [*_about_proxies(result, "reason"), *notes(result)] if details else brief:
        say(note, "dim")
    if page:
        say(f"\nReport: {page}")
    for miss in misses:
        say(f"Failed: {miss}", "red")


def file_names(sets: int, *, cleaning: bool, pool: bool, keep: bool) -> list[str]:
    names = ["assessment.html", "assessment.json", "per_input.csv"]
    for stem, is_written in (("cleaned", cleaning), ("kept", keep), ("enlarged", pool)):
        if is_written:
            names += [f"{each}.csv" for each in _numbered(stem, sets)]
    return [*names, "additions.csv"] if pool else names


def _numbered(stem: str, sets: int) -> list[str]:
    return [stem] if sets == 1 else [f"{stem}-{n + 1}" for n in range(sets)]


def write(result: Assessment, folder: OutputFolder) -> Path:
    frames = {"per_input": result.per_input, "additions": result.additions}
    for stem, lists in (("cleaned", result.cleaned), ("kept", result.kept), ("enlarged", result.enlarged)):
        frames |= zip(_numbered(stem, len(lists)), lists, strict=True)
    for stem, runs in zip(_numbered("runs", len(result._details)), result.runs, strict=True):
        frames |= {f"{stem}/{name.replace(' ', '-')}": table for name, table in runs.items()}
    files: dict[str, Content] = {
        "assessment.html": render("assessment.html", assessment=page_values(result)),
        "assessment.json": json.dumps(result.to_dict(), indent=1),
    }
    return folder.write(
        files | {f"{stem}.csv": to_csv(table) for stem, table in frames.items() if len(table)}
    )


def page_values(result: Assessment) -> dict[str, Any]:
    from .detection_curve import detection_curve

    ranked, overview = wording.about_comparisons(result.ranking), tables.overview(result)
    sets = []
    for each, details in zip_longest(result.sets, result._details):
        curve = detection_curve(each.sensitivity)
        sets.append(
            {"name": each.name, "kind": each.input_kind, "title": each.question, "headline": each.headline}
            | {"curve": figure_uri(curve) if curve else None, "tables": tables.about(each)}
            | {"pairs": details.pairs() if details else {}}
            | {"galleries": details.galleries(each.additions) if details else {}}
        )
    leading = [section for each in result.sets for section in each.about_picks.items()]
    if ranked:
        leading.append(("Which is better", ranked))
    return {
        "warnings": result.warnings,
        "sections": leading + sections(result),
        "tables": overview,
        "proxies": meanings(overview["Proxies"]["proxy"] if "Proxies" in overview else []),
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
    explained = [tables.TRUST_NOTE, CAUTION] if result.sets[0].proxies else []
    return [*_about_proxies(result, "notes"), *result.notes, " ".join(editions), *explained]
