"""The rows that a table keeps, and the cleaned list that `assess --out` writes."""

from typing import Any

import numpy as np

from ..choosers import chooser_columns
from ..classes import folded
from ..csv_files import unguarded
from ..errors import InputError
from .cells import TRUTH, as_floats
from .columns import column_for, family
from .tables import Table

FLAGS = ("row", "copy_of", "duplicate_of", "shared_group", "suspect_label", "likely_label", "keep")
PICTURE = "picture_file"  # a column of whole paths
PLACE = "dataset_index"  # a column of the metadata: each row's number in the whole set


def is_cleaned(table: Table) -> bool:
    return set(FLAGS) <= set(table.titles)


def holds_inputs(table: Table) -> bool:
    """Whether a model can be run on a cleaned list."""
    own = {*FLAGS, "label", "prediction", *family(table.titles, "logit"), *chooser_columns(table.titles)}
    return PICTURE in table.titles or ("path" not in table.titles and not own.issuperset(table.titles))


def kept(table: Table, rows: Any, every_row: bool = False) -> tuple[Any, list[str]]:
    """Without the rows in which a column `keep` is false, and a note if there were any."""
    if not (title := column_for(table.titles, "keep", table.name)):
        return rows, []
    codes, names = table.names(rows[title], f"value of {title!r}")
    truths = [TRUTH.get(folded(name)) for name in names]
    unclear = np.array([truth is None for truth in truths])[codes]
    table.refuse(rows, unclear, f"{title!r} is neither true nor false", "Write TRUE or FALSE.")
    if not (keep := np.array(truths, bool)[codes] | every_row).any():
        raise InputError(f"{table.name}: {title!r} is false in every row, so nothing is left to assess.")
    rows = rows.drop(columns=title)
    if is_cleaned(table):  # it may have been sorted, and `row` says which row is which
        places = as_floats(rows["row"])
        wrong = (places % 1 != 0) | places.duplicated()
        table.refuse(rows, wrong, "'row' is missing or repeated", "Leave that column as it was written.")
        rows = (unguarded(rows) if table.holds_text else rows).assign(**{PLACE: places.astype(int)})
        rows = rows[keep].sort_values(PLACE)
    elif not keep.all():
        rows = rows[keep].assign(**{PLACE: np.flatnonzero(keep)})
    note = f"{table.name}: Left out {(~keep).sum():,} of the {len(keep):,} rows, in which {title!r} is false."
    return rows, [] if keep.all() else [note]


def inputs_of(table: Table, rows: Any, every_row: bool = False) -> tuple[Any, list[str]]:
    """The kept rows of a cleaned list, without its flags and the old model's answers."""
    rows, notes = kept(table, rows, every_row)
    rows = rows.drop(columns=[*FLAGS, *family(table.titles, "logit"), "prediction", PLACE], errors="ignore")
    rows = rows.assign(path=rows.pop(PICTURE)) if PICTURE in rows else rows
    table.titles = list(rows)
    return rows, notes
