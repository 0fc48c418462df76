"""A study, in the terminal and as a folder with a page, CSV tables and PDF figures."""

from pathlib import Path
from typing import Any

import pandas as pd

from ..data.csv_files import to_csv
from ..data.json_values import jsonable
from ..data.output_folder import Content, OutputFolder
from ..studies.paper_presets import differences
from ..studies.set_scores import LESS_CONTROL_SCORES
from ..studies.study import Study
from ..studies.study_file import REPORT_OWNER
from . import study_tables as tables
from .page import figure_bytes, figure_uri, render
from .proxies import meanings
from .study_plots import figures
from .terminal import say, show_table
from .text import duration

FILES = ("report.html", "tables/mutants.csv", "tables/paper_points.csv", "figures/paper-protocol.pdf")
SPEARMAN_TITLE = "Spearman correlation with each mutation score, over test sets of {} [95% interval]"


def show(study: Study, page: Path) -> None:
    for warning in study.info["warnings"]:
        say(f"Warning: {warning['message']}", "yellow")
    if "claims" in study.results:
        say(tables.about_claims(study), "bold")
        show_table("The claims (correlations are Pearson's, with 95% intervals)", tables.claims(study))
        show_table("Pearson correlation when one choice is made differently", tables.variations(study))
        say("\nThe report lists how this study still differs from the authors'.")
    else:
        _show_recommendations(study)
        scope, name = next(iter(tables.scopes(study).items()))
        show_table(SPEARMAN_TITLE.format(name), tables.correlations(study, scope))
    say(f"\nReport: {page}")


def _show_recommendations(study: Study) -> None:
    say(f"Which proxy tracks each mutation score on {study.name}?", "bold")
    for each in tables.recommendations(study):
        say(f"{each['score']} is {each['meaning']}.", "dim")
        say(f"  {each['text']}")
    for warning in tables.inverse_warnings(study):
        say(warning, "yellow")


def show_plan(plan: dict[str, Any]) -> None:
    rows = [(r["name"], r["instances"], r["pending"], duration(r["seconds"])) for r in plan["plan"]]
    show_table(
        f"Plan for the study {plan['name']}",
        pd.DataFrame(rows, columns=["what", "instances", "to train", "time"]),
    )
    for name, reason in plan["not_applicable"].items():
        say(f"Not applicable: {name}, as {reason}.", "dim")
    say(
        f"\n{plan['pending']} of {plan['trainings']} trainings are still to do. Estimated time with "
        f"{plan['workers']} workers, analysis included: about {duration(plan['estimated_seconds'])}."
    )


def report_folder(out: Path) -> OutputFolder:
    return OutputFolder(out, REPORT_OWNER, FILES)


def write(study: Study, folder: OutputFolder, **more: Any) -> Path:
    """`more` fills the demo's further sections."""
    drawn = figures(study)
    files: dict[str, Content] = {
        f"figures/{name}.pdf": figure_bytes(each, "pdf") for name, each in drawn.items()
    }
    for name, frame in (study.results | {"mutants": study.table.accounting}).items():
        files[f"tables/{name}.csv"] = to_csv(_with_plain_intervals(frame))
    files["report.html"] = render(
        "paper.html" if "claims" in study.results else "study.html",
        differences=differences(study.name) if study.info["preset"] else [],
        study=study,
        tables=tables,
        proxies=meanings(study.correlations["proxy"].unique()),
        base_scores=tables.base_scores(study),
        less_control=list(LESS_CONTROL_SCORES),
        figures={name: figure_uri(figure) for name, figure in drawn.items()},
        **{"answer": None, "assessment": None, "contact_sheet": None} | more,
    )
    return folder.write(files)


def _with_plain_intervals(frame: pd.DataFrame) -> pd.DataFrame:
    columns = {}
    for name in frame.columns:
        if name.endswith("interval"):
            bounds = [pair or (None, None) for pair in jsonable(frame[name].tolist())]
            columns |= {
                f"{name}_{end}": [pair[i] for pair in bounds] for i, end in enumerate(("low", "high"))
            }
        else:
            columns[name] = frame[name].tolist()
    return pd.DataFrame(columns)
