"""A comparison of two models: in the terminal, and as files."""

import json
from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from ..assessment.file_comparison import FileComparison
from ..assessment.label_queue import QUEUE_FILE
from ..data.csv_files import to_csv
from ..data.output_folder import OutputFolder
from ..decisions.comparison import Change, Comparison
from .page import render
from .terminal import say, show_table

FILES = ("comparison.html", "comparison.json", "flipped.csv")
STYLES = {"worse": "bold red", "better": "bold green", "within noise": "bold"}
ROWS_IN_TERMINAL, ROWS_ON_PAGE = 10, 200


def show(result: FileComparison, page: Path | None) -> None:
    verdict, *details = result.sentences
    found = result.comparison
    say(verdict, STYLES[found.verdict] if found and not result.disagreement else "bold")
    for line in details:
        say(line)
    for note in (*result.notes, *result.sources):
        say(note, "dim")
    if found and (changed := found.changed):
        show_table("Changed by more than noise", _cells(changed[:ROWS_IN_TERMINAL], found.reseeds))
    if found and found.verdict == "worse":
        show_table("Some of the inputs that broke", _broken(found, ROWS_IN_TERMINAL))
    if page:
        say(f"\nReport: {page}")


def write(result: FileComparison, title: str, folder: OutputFolder) -> Path:
    found = result.comparison
    parts = {"Classes": found.classes, "Slices": found.slices} if found else {}
    page = render(
        "comparison.html",
        heading=title,
        result=result,
        tables={
            name: _cells(_by_weight(each), found.reseeds) for name, each in parts.items() if found and each
        },
        broken=_broken(found, ROWS_ON_PAGE) if found else pd.DataFrame(),
    )
    files = {"comparison.html": page, "comparison.json": json.dumps(result.to_dict(), indent=1)}
    tables = {"flipped.csv": found.flipped if found else None, QUEUE_FILE: result.queue}
    return folder.write(files | {name: to_csv(table) for name, table in tables.items() if table is not None})


def _by_weight(changes: Sequence[Change]) -> list[Change]:
    return sorted(changes, key=lambda change: (change.verdict == "within noise", change.difference))


def _cells(changes: Sequence[Change], reseeds: int) -> pd.DataFrame:
    return pd.DataFrame(
        {
            "part": f"class {change.name}" if change.kind == "class" else change.name,
            "verdict": change.verdict,
            "inputs": f"{change.size:,}",
            "old and reseeds" if reseeds else "old": f"{change.baseline:.1%}",
            "new": f"{change.new:.1%}",
            "points": f"{100 * change.difference:+.1f}",
            "interval": "{:+.1f} to {:+.1f}".format(*(100 * end for end in change.interval)),
        }
        for change in changes
    )


def _broken(result: Comparison, most: int) -> pd.DataFrame:
    """Those of the classes that fell come first."""
    table = result.flipped.query("change == 'broken'").drop(columns=["change", "old"])
    fell = [change.name for change in result.classes if change.verdict == "worse"]
    if fell:
        table = table.sort_values("label", key=lambda labels: ~labels.isin(fell), kind="stable")
    table = table.head(most)
    return table.rename(columns={"new": "new prediction", "reseeds_flipped": "reseeds also wrong"}).astype(
        str
    )
