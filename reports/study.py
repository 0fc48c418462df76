"""A study, in the terminal and as a folder with a page, CSV tables and PDF figures."""

import json
import re
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from ..data.csv_files import to_csv
from ..data.json_values import jsonable
from ..data.output_folder import Content, OutputFolder
from ..studies.claims import differences
from ..studies.study import Study
from ..studies.study_file import REPORT_OWNER
from . import study_tables as tables
from .page import figure_uri, render
from .proxies import fair_cells, meanings
from .study_plots import fair_figure, figures, pdf
from .terminal import say, say_section, show_table
from .text import duration

if TYPE_CHECKING:
    from ..studies import Benchmark

FILES = ("report.html", "tables/mutants.csv", "tables/paper_points.csv", "figures/paper-protocol.pdf")
BENCHMARK_FILES = ("benchmark.csv", "benchmark.json")


def show(study: Study, page: Path) -> None:
    for warning in study.info["warnings"]:
        say(f"Warning: {warning['message']}", "yellow")
    if "claims" in study.results:
        say_section(*tables.about_claims(study))
        show_table("The claims (pooled Pearson correlations, with 95% intervals)", tables.claims(study))
        show_table(
            "Pooled Pearson correlations when one choice is made differently", tables.variations(study)
        )
    if "points" in study.results:
        score = tables.base_scores(study)[0]
        show_table(
            f"Spearman correlation with the mutation score {score} [95% interval]", tables.fair(study, score)
        )
    say()
    say(f"Report: {page}")
    if "points" in study.results:
        show_action(study)


def show_action(study: Study) -> None:
    headline, lines, command = tables.what_to_do(study)
    say()
    say_section(headline, [*lines, command])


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
    files: dict[str, Content] = {f"figures/{name}.pdf": pdf(each) for name, each in drawn.items()}
    for name, frame in (study.results | {"mutants": study.table.accounting}).items():
        files[f"tables/{name}.csv"] = to_csv(_with_plain_intervals(frame))
    files |= {f"tables/{name}.tex": _latex(cells) for name, cells in _for_a_paper(study).items()}
    files["report.html"] = render(
        "study.html",
        differences=differences(study.name if study.info["preset"] else "", study.info["settings"]["recipe"]),
        study=study,
        tables=tables,
        proxies=meanings(study.correlations["proxy"].unique()),
        figures={name: figure_uri(figure) for name, figure in drawn.items()},
        **{"answer": None, "assessment": None, "contact_sheet": None} | more,
    )
    return folder.write(files)


def write_benchmark(found: "Benchmark", folder: OutputFolder) -> None:
    files: dict[str, Content] = {
        "benchmark.csv": to_csv(_with_plain_intervals(found.views)),
        "benchmark.json": json.dumps(found.to_dict()),
    }
    for recording, rows in found.views.groupby("recording", sort=False):
        name = re.sub(r"[^\w.-]+", "-", str(recording)).strip(".-")
        baselines, own = (set(rows["proxy"][rows["role"] == role]) for role in ("free baseline", "yours"))
        files[f"figures/{name}.pdf"] = pdf(fair_figure(rows, rows["score"].iloc[0], baselines, own))
        files[f"tables/{name}.tex"] = _latex(fair_cells(rows))
    folder.write(files)


def _for_a_paper(study: Study) -> dict[str, pd.DataFrame]:
    found = {"mutants": tables.mutants(study), "costs": tables.costs(study)}
    if "points" in study.results:
        found |= {f"fair-{score}": tables.fair(study, score) for score in tables.base_scores(study)}
    if "claims" in study.results:
        found |= {each.__name__: each(study) for each in (tables.claims, tables.variations, tables.paper)}
    return found


def _latex(cells: pd.DataFrame) -> str:
    """A `tabular` for the package booktabs."""
    return re.sub(r"(?<=[ \[])-(?=\d\.\d)", "$-$", cells.to_latex(index=False, escape=True))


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
