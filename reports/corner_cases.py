"""Corner cases and validity verdicts: in the terminal, and as files with a contact sheet."""

from collections.abc import Iterable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from markupsafe import Markup

from ..assessment.label_queue import QUEUE_FILE
from ..corner_cases import CornerCases, Robustness, Verdicts
from ..corner_cases.corruptions import SEVERITIES
from ..corner_cases.robustness import CLEAN
from ..corner_cases.validity.review import UNCLEAR, doubtful_rows, image_ids
from ..data import ImageSet, save_set
from ..data.csv_files import to_csv
from ..data.output_folder import Content, OutputFolder
from ..data.pictures import as_picture, shrink
from .page import render
from .terminal import say, show_table
from .text import UNDEFINED, number

FILES = ("report.html", "manifest.csv", "images.npz", "robustness.npz")
VERDICT_FILES = ("report.html", "verdicts.csv", "valid.npz")
REASONS = {
    "close_to_seed": "far from its seed",
    "like_training": "unlike the training data",
    "shows_label": "label not shown",
}
THUMBNAIL_SIDE = 168
WEAKEST = 3
ACCURACY = "Accuracy on valid images that were not chosen against the model, with their number"


def contact_sheet(found: CornerCases, kept: int = 10, rejected: int = 5) -> Markup:
    """HTML for any page: that many kept and rejected images, each to the right of its seed."""

    def cards(images: ImageSet, most: int) -> list[dict[str, Any]]:
        manifest = images.metadata.assign(turn=images.metadata.groupby("corruption").cumcount())
        return [
            _card(
                {"seed": found.seeds.images[row["seed_row"]], "variant": images.images[index]},
                f"{images.class_name(int(images.labels[index]))} · {row['corruption']} {row['severity']}",
                _reasons(row)
                or (
                    f"model says {images.class_name(row['prediction'])}" if row["fails"] else "model is right"
                ),
            )
            for index, row in _records(manifest.sort_values("turn", kind="stable").head(most))
        ]

    groups = [
        ("Kept (seed on the left)", cards(found.images, kept)),
        ("Rejected by the validity check (seed on the left)", cards(found.rejected, rejected)),
    ]
    return Markup(render("contact_sheet.html", groups=groups))


def show(found: CornerCases, robustness: Robustness, page: Path | None) -> None:
    say(_weakness(robustness), "bold")
    show_table(ACCURACY, _accuracies(robustness))
    say()
    _show(_finding(found), found.notes, _tables(found), page)


def write(found: CornerCases, robustness: Robustness, folder: OutputFolder) -> Path:
    """Write the two sets, the manifest and the page. Returns the page's path."""
    images, classes = found.images, found.by("label")
    classes["label"] = images.names_of(classes["label"])
    settings = _settings(found.settings)
    page = render(
        "corner_cases.html",
        title="Corner cases",
        weakness={"finding": _weakness(robustness), "title": ACCURACY, "cells": _accuracies(robustness)},
        finding=_finding(found),
        notes=found.notes,
        sheet=contact_sheet(found, kept=45, rejected=25),
        tables=_tables(found)
        | {"By severity": _cells(found.by("severity")), "By class": _cells(classes), "Settings": settings},
    )
    manifest = to_csv(_labelled(images, images.metadata))
    contents = page, manifest, partial(save_set, images), partial(save_set, robustness.images)
    return folder.write(dict(zip(FILES, contents, strict=True)))


def show_verdicts(images: ImageSet, verdicts: Verdicts, page: Path | None) -> None:
    _show(_verdict_finding(images, verdicts), verdicts.notes, _verdict_tables(verdicts), page)


def write_verdicts(
    images: ImageSet,
    seeds: np.ndarray | None,
    verdicts: Verdicts,
    editions: dict[str, Any],
    folder: OutputFolder,
) -> Path:
    table = verdicts.table()

    def cards(rows: pd.DataFrame) -> list[dict[str, Any]]:
        return [
            _card(
                ({} if seeds is None else {"seed": seeds[index]}) | {"image": images.images[index]},
                f"{images.class_name(int(images.labels[index]))} · row {index}",
                _reasons(row),
            )
            for index, row in _records(rows)
        ]

    groups = [
        ("The first rejected", cards(table.loc[~verdicts.passed].head(45))),
        ("The first undecided", cards(table.loc[verdicts.undecided].head(45))),
        ("The first passed", cards(table.loc[verdicts.valid].head(15))),
    ]
    page = render(
        "corner_cases.html",
        title="Validity",
        weakness=None,
        finding=_verdict_finding(images, verdicts),
        notes=verdicts.notes,
        sheet=Markup(render("contact_sheet.html", groups=groups)),
        tables=_verdict_tables(verdicts) | {"Settings": _settings(editions)},
    )
    earlier_answers = ["valid", "undecided", *REASONS]
    others = images.metadata.drop(columns=earlier_answers, errors="ignore")
    valid = partial(save_set, images.take(np.flatnonzero(verdicts.valid)))
    contents = page, to_csv(_labelled(images, table.join(others))), valid
    return folder.write(dict(zip(VERDICT_FILES, contents, strict=True)))


def write_queue(images: ImageSet, verdicts: Verdicts, count: int, folder: OutputFolder) -> str:
    """Write the doubtful images without their labels or verdicts, and return what to do with them."""
    rows = doubtful_rows(verdicts, count)
    ids = image_ids(images)[rows]
    pictures: dict[str, Content] = {
        f"to_label/{name}.png": as_picture(images.images[row]).save
        for name, row in zip(ids, rows, strict=True)
    }
    table = pd.DataFrame({"id": ids, "path": list(pictures), "label": ""})
    path = folder.write({QUEUE_FILE: to_csv(table), **pictures})
    return f"Have a person write each image's class or {UNCLEAR!r} in {path}, and pass that file as --labels."


def _weakness(robustness: Robustness) -> str:
    accuracy = robustness.by("corruption")["accuracy"]
    weakest = ", ".join(f"{name} ({value:.1%})" for name, value in accuracy.drop(CLEAN).head(WEAKEST).items())
    clean = f"The model is right on {accuracy[CLEAN]:.1%} of the sampled seeds that are valid."
    return f"{clean} It is least accurate under {weakest}." if weakest else f"{clean} No variant is valid."


def _accuracies(robustness: Robustness) -> pd.DataFrame:
    def cells(*columns: str) -> pd.Series:
        return robustness.by(*columns).apply("{0.accuracy:.0%} ({0.images:,.0f})".format, axis=1)

    overall = cells("corruption")
    worst_first = list(dict.fromkeys([*overall.index.drop(CLEAN), *robustness.corruptions]))
    table = cells("corruption", "severity").unstack().reindex(worst_first, columns=SEVERITIES)
    return table.add_prefix("severity ").assign(all=overall).fillna(UNDEFINED).reset_index()


def _finding(found: CornerCases) -> str:
    facts = found.statistics
    if not facts["found"]:
        return f"The search kept no corner case of {facts['candidates']:,} candidates."
    return (
        f"The search kept {facts['found']:,} corner cases of {facts['candidates']:,} candidates. "
        f"The model gets {facts['error_rate']:.1%} of them wrong, "
        f"and {facts['seed_error_rate']:.1%} of the seeds."
    )


def _tables(found: CornerCases) -> dict[str, pd.DataFrame]:
    facts = found.statistics
    columns = {
        f"of all {facts['candidates']:,}": facts["rejected"],
        f"of the {facts['failing_candidates']:,} that the model fails": facts["rejected_among_failing"],
    }
    reasons = {"overall": "any"} | REASONS
    rejected = {name: [number(shares[key], ".1%") for key in reasons] for name, shares in columns.items()}
    return {
        "Candidates rejected": pd.DataFrame({"reason": list(reasons.values())} | rejected),
        "By corruption": _cells(found.by("corruption")),
    }


def _verdict_finding(images: ImageSet, verdicts: Verdicts) -> str:
    undecided = f", and {verdicts.undecided.sum():,} are undecided" if verdicts.undecided.any() else ""
    return f"{verdicts.valid.sum():,} of the {len(images):,} images of {images.name} are valid{undecided}."


def _verdict_tables(verdicts: Verdicts) -> dict[str, pd.DataFrame]:
    table, reasons = verdicts.table(), {"valid": "any"} | REASONS
    failed = {reason: ~table[name] & ~verdicts.undecided for name, reason in reasons.items() if name in table}
    rows = [(reason, f"{flags.sum():,}", f"{flags.mean():.1%}") for reason, flags in failed.items()]
    return {"Rejected": pd.DataFrame(rows, columns=["reason", "images", "share"])}


def _records(table: pd.DataFrame) -> Iterable[tuple[Any, dict[Any, Any]]]:
    return table.to_dict("index").items()


def _reasons(row: dict[Any, Any]) -> str:
    return ", ".join(reason for question, reason in REASONS.items() if not row.get(question, True))


def _card(pictures: dict[str, np.ndarray], caption: str, verdict: str) -> dict[str, Any]:
    small = {role: shrink(pixels, THUMBNAIL_SIDE) for role, pixels in pictures.items()}
    return {"pictures": small, "caption": caption, "verdict": verdict}


def _cells(counts: pd.DataFrame) -> pd.DataFrame:
    return counts.astype(str).rename(columns=lambda name: name.replace("_", " "))


def _settings(values: dict[str, Any]) -> pd.DataFrame:
    rows = [
        (name, ", ".join(map(str, value)) if isinstance(value, list) else str(value))
        for name, value in values.items()
        if value is not None
    ]
    return pd.DataFrame(rows, columns=["setting", "value"])


def _labelled(images: ImageSet, table: pd.DataFrame) -> pd.DataFrame:
    names = images.names_of(images.labels)
    front = pd.DataFrame({"row": range(len(images)), "label": images.labels, "class": names})
    return front.join(table.rename(columns={name: f"given_{name}" for name in front}))


def _show(finding: str, notes: Iterable[str], tables: dict[str, pd.DataFrame], page: Path | None) -> None:
    say(finding, "bold")
    for note in notes:
        say(note, "yellow")
    for title, cells in tables.items():
        show_table(title, cells)
    say(
        f"\nReport: {page}"
        if page
        else "\nNothing was saved. Add --out DIR for the files and a contact sheet."
    )
