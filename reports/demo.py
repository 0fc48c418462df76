"""The demo's short table and its page."""

from pathlib import Path

from ..assessment.demo import Demo
from ..data.output_folder import OutputFolder
from . import assessment, study, study_tables
from .corner_cases import contact_sheet
from .terminal import say, say_section, show_table
from .text import number

SHOWN = ("forecast_detection", "lscd", "dsa", "dsc", "nc", "kmnc", "size", "confidence")


def show(demo: Demo, page: Path) -> None:
    cells = study_tables.correlations(demo.study, "all_kinds", ("detection",))
    cells = cells[cells["proxy"].isin(SHOWN)].rename(
        columns=lambda name: name if name == "proxy" else f"ρ with {name}"
    )
    for position, each in enumerate(demo.assessment.sets, start=1):
        cells.insert(
            position, each.name, [number(each.proxies[name].value, ".3g") for name in cells["proxy"]]
        )
    show_table("Some proxies on two test sets, and their Spearman correlation ρ with faults detected", cells)
    say(f"\n{study_tables.recommendations(demo.study)[0]['text']}")
    trainings = demo.study.info["trainings"]
    if trainings["reused"]:
        say(f"\nResumed: {trainings['reused']} of {trainings['planned']} trainings were done already.")
    say(f"\nReport: {page}\n")
    say_section(*_answer(demo))


def write(demo: Demo, folder: OutputFolder) -> Path:
    values, sheet = assessment.page_values(demo.assessment), contact_sheet(demo.corner_cases)
    return study.write(demo.study, folder, answer=_answer(demo), assessment=values, contact_sheet=sheet)


def _answer(demo: Demo) -> tuple[str, list[str]]:
    clean = demo.assessment.sets[0]
    decisions = (f"{name}. {each.sentences[0]}" for name, each in demo.decisions.items())
    return clean.question, [*clean.sensitivity.sentences[:3], *decisions]
