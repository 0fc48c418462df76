"""A comparison of two models: in the terminal, as a page, and for CI."""

import json
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ..assessment.file_comparison import FileComparison
from ..assessment.label_queue import QUEUE_FILE
from ..data.csv_files import to_csv
from ..data.errors import InputError
from ..data.output_folder import OutputFolder
from ..data.pictures import PictureFiles, is_image_name, shrink
from ..decisions.comparison import Change, Comparison
from . import ci
from .page import render
from .terminal import say, show_table
from .text import number

FILES = ("comparison.html", "comparison.json", "flipped.csv", "summary.md", "junit.xml")
MOST_ROWS, MOST_BROKEN, MOST_FOLDED = 10, 60, 300
TEXT_IN_TERMINAL, TEXT_ON_PAGE, THUMBNAIL_SIDE = 60, 400, 128


def show(result: FileComparison, page: Path | None) -> None:
    verdict, *details = result.sentences
    say(verdict, {"worse": "bold red", "better": "bold green"}.get(_tone(result), "bold"))
    for line in details:
        say(line)
    for note in (*result.notes, *result.sources):
        say(note, "dim")
    if found := result.comparison:
        if found.changed:
            show_table("Changed by more than noise", _cells(found.changed[:MOST_ROWS], found))
        if not found.passed and len(broken := _broken(found, result.inputs, MOST_ROWS, TEXT_IN_TERMINAL)):
            show_table("Some of the inputs that broke", broken)
    if page:
        say(f"\nReport: {page}")


def write(result: FileComparison, title: str, folder: OutputFolder) -> Path:
    found = result.comparison
    parts = _parts_of_page(found, result.inputs) if found else {}
    changed = _cells(found.changed, found) if found else pd.DataFrame()
    files = {
        "comparison.html": render(
            "comparison.html", heading=title, result=result, tone=_tone(result), **parts
        ),
        "comparison.json": json.dumps(result.to_dict(), indent=1),
        "summary.md": ci.summary(title, [*result.sentences, *result.notes], changed),
        "junit.xml": ci.junit("compare", _cases(result), {"models": title}, "\n".join(result.sources)),
    }
    tables = {"flipped.csv": found.flipped if found else None, QUEUE_FILE: result.queue}
    return folder.write(files | {name: to_csv(table) for name, table in tables.items() if table is not None})


def _tone(result: FileComparison) -> str:
    if not result.passed:
        return "worse"
    return result.comparison.verdict if result.comparison and not result.disagreement else "within noise"


def _cases(result: FileComparison) -> list[ci.Case]:
    """The verdict, and each class or slice that made it fail."""
    verdict, *details = result.sentences
    cases = [ci.Case("verdict", "passed" if result.passed else "failed", verdict, [*details, *result.notes])]
    if (found := result.comparison) and not result.disagreement:
        for row in _cells([change for change in found.changed if change.decisive], found).to_numpy():
            cases.append(ci.Case(row[0], "failed", f"{found.metric.title} went from {row[3]} to {row[4]}."))
    return cases


def _cells(changes: Sequence[Change], found: Comparison) -> pd.DataFrame:
    metric = found.metric
    return pd.DataFrame(
        {
            "part": {"total": "all inputs", "class": f"class {change.name}"}.get(change.kind, change.name),
            "verdict": change.verdict or change.reason,
            "inputs": f"{change.size:,}",
            "old and reseeds" if found.reseeds else "old": metric.value(change.baseline),
            "new": metric.value(change.new),
            "points" if metric.in_points else "change": metric.signed(change.difference),
            "interval": " to ".join(map(metric.signed, change.interval)),
        }
        for change in changes
    )


def _parts_of_page(found: Comparison, inputs: pd.DataFrame) -> dict[str, Any]:
    folded = {}
    for kind, changes in (("classes", found.classes), ("slices", found.slices)):
        if rest := [change for change in changes if change.verdict not in ("worse", "better")]:
            rest.sort(key=lambda change: np.nan_to_num(found.metric.sign * change.difference, nan=np.inf))
            folded[kind] = _chart(rest, found)
    broken = _broken(found, inputs, MOST_BROKEN, TEXT_ON_PAGE)
    losses_first = sorted(found.changed, key=lambda change: change.verdict != "worse")
    return {
        "leading": _chart([found.total, *losses_first], found),
        "folded": folded,
        "confusions": _confusions(found),
        "broken": broken,
        "pictures": [_thumbnail(path) for path in broken.get("path", ())],
    }


def _chart(changes: Sequence[Change], found: Comparison) -> dict[str, Any]:
    """The ends of the axis, and each part's texts with its marks in percent of the width."""
    shown = changes[:MOST_FOLDED]
    marks = np.array([(*change.interval, change.difference, 0) for change in shown])
    low, high = marks[np.isfinite(marks)].min(), marks[np.isfinite(marks)].max()
    places = np.interp(marks, (low, high), (2, 98)) if low < high else np.full(marks.shape, 50)
    rows = zip(shown, _cells(shown, found).to_numpy().tolist(), places.round(1).tolist(), strict=True)
    return {"rows": list(rows), "count": len(changes), "ends": list(map(found.metric.signed, (low, high)))}


def _confusions(found: Comparison) -> pd.DataFrame:
    """Each wrong answer for a class that became more common by several inputs, the largest rise first."""
    flipped, titles = found.flipped, ["true class", "taken for"]
    if found.metric.needs != "classes":
        return pd.DataFrame()
    new, gone = (
        flipped.loc[flipped["change"] == change, ["label", model]].set_axis(titles, axis=1).value_counts()
        for change, model in (("broken", "new"), ("mended", "old"))
    )
    rises = new.sub(gone, fill_value=0).astype(int).sort_values(ascending=False, kind="stable")
    return rises[rises > 1].head(MOST_ROWS).reset_index(name="more inputs than before")


def _broken(found: Comparison, inputs: pd.DataFrame, most: int, longest: int) -> pd.DataFrame:
    """With their texts or paths. Those of the classes that fell come first."""
    table = found.flipped.query("change == 'broken'").drop(columns="change")
    if fell := [change.name for change in found.classes if change.verdict == "worse"]:
        table = table.sort_values("label", key=lambda labels: ~labels.isin(fell), kind="stable")
    table = (
        table.head(most).join(inputs.fillna(""), on="row").rename(columns={"reseeds_flipped": "reseeds too"})
    )
    table = table.map(lambda cell: number(cell) if isinstance(cell, float) else str(cell))
    twins = [("old", "label"), ("id", "text"), ("id", "path")]
    table = table.drop(
        columns=list({a for a, b in twins if {a, b} <= {*table} and table[a].equals(table[b])})
    )
    if "text" in table:
        table.insert(1, "text", [t if len(t) <= longest else f"{t[:longest]}…" for t in table.pop("text")])
    return table


def _thumbnail(path: str) -> np.ndarray | None:
    with suppress(InputError, OSError):  # the verdict does not need the picture
        if is_image_name(path) and Path(path).is_file():
            return shrink(next(iter(PictureFiles([Path(path)]))), THUMBNAIL_SIDE)
    return None
