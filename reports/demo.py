"""The demo's short table and its page."""

from pathlib import Path

from ..assessment.demo import Demo
from ..data.output_folder import OutputFolder
from ..studies.fair_table import SHORT_LIST
from . import assessment, study, study_tables
from .corner_cases import contact_sheet
from .terminal import say, say_section, show_table
from .text import number


def show(demo: Demo, page: Path) -> None:
    cells = study_tables.fair(demo.study, "detection")
    cells = cells[cells["proxy"].isin(SHORT_LIST)].rename(
        columns=lambda name: name if name == "proxy" else f"ρ {name}"
    )
    for position, each in enumerate(demo.assessment.sets, start=1):
        cells.insert(
            position, each.name, [number(each.proxies[name].value, ".3g") for name in cells["proxy"]]
        )
    show_table("Some proxies on two test sets, and their Spearman correlation ρ with faults detected", cells)
    study.show_action(demo.study)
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
