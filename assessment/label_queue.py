"""The file of inputs that a person is to label: written, and read back as a spreadsheet saved it."""

from typing import Any

import numpy as np
import pandas as pd

from ..data.classes import listing, matches
from ..data.csv_files import unguarded
from ..data.errors import InputError
from ..data.readers.cells import is_withheld
from ..data.readers.columns import column_for
from ..data.readers.table_formats import open_table
from .answer_runs import Runs
from .same_rows import comparable

QUEUE_FILE = "to_label.csv"
SHUFFLES = 999  # so inputs that were skipped at random are refused once in a thousand times


def queue_table(runs: Runs, rows: np.ndarray, labels: pd.Series) -> pd.DataFrame:
    """It shows no model's answer, which would sway the person. `labels` are those given so far, by row."""
    table = runs.inputs.iloc[rows].reset_index(drop=True)
    table.insert(0, "id", queue_ids(runs)[rows])
    return table.assign(label=labels.reindex(rows).to_numpy())


def read_queue(source: str, ids: Any, classes: tuple[str, ...], *, all_classes_known: bool) -> pd.Series:
    """The labels that were filled in, by their places among the `ids`."""
    if (table := open_table(source)) is None:
        raise InputError(f"There is no table {source}. Name the {QUEUE_FILE} whose labels were filled in.")
    key, title = (column_for(table.titles, role, table.name) for role in ("id", "label"))
    if not (key and title):
        raise InputError(f"{source} needs the columns 'id' and 'label', and has {listing(table.titles)}.")
    cells = unguarded(table.read())
    if not len(cells := cells[~is_withheld(cells[title], classes)]):
        raise InputError(f"{source} has no label yet. Fill in its column 'label', from the top.")
    ours, theirs = comparable(ids, table.metadata(cells[[key]])[key])
    rows = ours.get_indexer(theirs)
    table.refuse(cells, rows < 0, "the id is that of no input", "Leave the ids as they were.")
    table.refuse(cells, theirs.duplicated(), "the id is that of an earlier row", "Keep one of the two.")
    codes, names = table.names(cells[title], "label")
    found = matches(names, classes)
    if all_classes_known:
        unknown = np.array([name not in found for name in names])[codes]
        table.refuse(cells, unknown, "the label is no class", f"Write one of {listing(classes)}.")
    return pd.Series(np.array([classes[found[n]] if n in found else n for n in names], object)[codes], rows)


def refuse_skipped_classes(is_skipped: np.ndarray, old: np.ndarray, new: np.ndarray) -> None:
    """A permutation test of whether the skipping depends on the classes that the two models answer."""
    answers = pd.factorize(np.concatenate([old, new + old.max() + 1]))[0]
    sizes, rng = np.bincount(answers), np.random.default_rng(0)

    def unevenness(skipped: np.ndarray) -> float:
        counts = np.bincount(answers, np.tile(skipped, 2))
        return float(np.sum((counts - skipped.mean() * sizes) ** 2 / sizes))

    found = unevenness(is_skipped)
    if all(unevenness(rng.permutation(is_skipped)) < found for _ in range(SHUFFLES)):
        raise InputError(
            f"{is_skipped.sum():,} inputs of the queue were skipped, mostly of certain classes, which would "
            "bias the verdict. Label the queue from the top, and leave none out."
        )


def queue_ids(runs: Runs) -> Any:
    return runs.ids if runs.ids is not None and pd.Index(runs.ids).is_unique else runs.tables[0].indices
