"""The rows that a table keeps, and the cleaned list that `assess --out` writes."""

from typing import Any

import numpy as np

from ..classes import folded
from ..errors import InputError
from .cells import TRUTH
from .columns import column_for, family
from .tables import Table

FLAGS = ("row", "copy_of", "duplicate_of", "shared_group", "suspect_label", "likely_label", "keep")
PICTURE = "picture_file"  # a column of whole paths


def is_cleaned(table: Table) -> bool:
    return set(FLAGS) <= set(table.titles)


def kept(table: Table, rows: Any) -> tuple[Any, list[str]]:
    """Without the rows in which a column `keep` is false, and a note if there were any."""
    if is_cleaned(table) and table.holds_text:  # take back the apostrophes that guard against formulas
        rows = rows.replace(r"^'(?=\s*[-=+@])", "", regex=True)
    if not (title := column_for(table.titles, "keep", table.name)):
        return rows, []
    codes, names = table.names(rows[title], f"value of {title!r}")
    truths = [TRUTH.get(folded(name)) for name in names]
    unclear = np.array([truth is None for truth in truths])[codes]
    table.refuse(rows, unclear, f"{title!r} is neither true nor false", "Write TRUE or FALSE.")
    if not (keep := np.array(truths, bool)[codes]).any():
        raise InputError(f"{table.name}: {title!r} is false in every row, so nothing is left to assess.")
    if keep.all():
        return rows.drop(columns=title), []
    note = f"Left out {(~keep).sum():,} of the {len(keep):,} rows, in which {title!r} is false."
    return rows[keep].drop(columns=title).assign(dataset_index=np.flatnonzero(keep)), [note]


def inputs_of(table: Table, rows: Any) -> Any:
    """The kept rows of a cleaned list, without its flags and the old model's answers."""
    rows = kept(table, rows)[0]
    rows = rows.drop(columns=[*FLAGS, *family(table.titles, "logit"), "dataset_index"], errors="ignore")
    rows = rows.assign(path=rows.pop(PICTURE)) if PICTURE in rows else rows
    table.titles = list(rows)
    return rows
