"""An assessment, in the terminal and as a folder with a page and tables."""

import json
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ..assessment import wording
from ..assessment.results import Assessment
from ..data.csv_files import to_csv
from ..data.files import write_atomically
from . import assessment_tables as tables
from .page import figure_uri, render
from .terminal import say, show_table

CAUTION = (
    "Higher means harder or more varied inputs, which does not raise every mutation score. "
    "Wrong labels and wrong preprocessing raise these values too. Brackets hold 95% intervals."
)
ADDITIONS_SHOWN = 10


def show(result: Assessment, page: Path | None = None, misses: Sequence[str] = ()) -> None:
    for warning in result.warnings:
        say(f"Warning: {warning}", "yellow")
    say("\n" * bool(result.warnings) + _edition("Training set {name}: ", result.train))
    for title, lines in sections(result):
        say(f"\n{title}", "bold")
        for line in lines:
            say(f"  {line}")
    for title, cells in tables.overview(result).items():
        show_table(title, cells)
    say()
    for note in notes(result):
        say(note, "dim")
    for each in result.sets:
        if each.additions:
            cells = tables.additions(each)
            show_table(tables.additions_title(each), cells.head(ADDITIONS_SHOWN))
            if len(cells) > ADDITIONS_SHOWN:
                say("--json has them all, and so has additions.csv under --out.", "dim")
    if page:
        say(f"\nReport: {page}")
    for miss in misses:
        say(f"Failed: {miss}", "red")


def write(result: Assessment, out: Path) -> Path:
    write_atomically(out / "assessment.json", json.dumps(result.to_dict(), indent=1))
    write_atomically(out / "per_input.csv", to_csv(result.per_input))
    if len(result.additions):
        write_atomically(out / "additions.csv", to_csv(result.additions))
    write_atomically(out / "assessment.html", render("assessment.html", assessment=page_values(result)))
    return out / "assessment.html"


def page_values(result: Assessment) -> dict[str, Any]:
    from .latent_plot import latent_map

    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph")  # a class name in a script that the font lacks
        maps = [figure_uri(latent_map(result._training.inputs, each.inputs)) for each in result._details]
    return {
        "warnings": result.warnings,
        "training": _edition("Training set {name}: ", result.train),
        "sections": sections(result),
        "tables": tables.overview(result),
        "notes": notes(result),
        "sets": [
            {"name": each.name, "map": drawn, "galleries": details.galleries, "tables": tables.about(each)}
            for each, details, drawn in zip(result.sets, result._details, maps, strict=True)
        ],
    }


def sections(result: Assessment) -> list[tuple[str, list[str]]]:
    found = [(f"Test set {each.name}", [_edition("", vars(each)), *each.verdict]) for each in result.sets]
    found.append(("Which is better", wording.about_comparisons(result.ranking)))
    found.append(("How far to trust this", wording.about_trust(result.trust)))
    return [(title, lines) for title, lines in found if lines]


def notes(result: Assessment) -> list[str]:
    """Each reason or note once, with the proxies that it is about."""
    about: dict[tuple[str, str], list[str]] = {}
    for each in result.sets:
        for name, score in each.proxies.items():
            for note in [score.reason] if score.reason else score.notes:
                about.setdefault((each.name if len(result.sets) > 1 else "", note), []).append(name)
    lines = [
        f"{', '.join(names)}{where and f' on {where}'}: {note}" for (where, note), names in about.items()
    ]
    return [*lines, *result.notes, tables.TRUST_NOTE, CAUTION]


def _edition(start: str, summary: dict[str, Any]) -> str:
    return (start + "{size:,} images, accuracy {accuracy:.2%} ({edition}).").format(**summary)
