"""Compare two models by their files of predictions."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np
import pandas as pd

from ..cleaning.groups import choose_groups
from ..cleaning.labels import suspected_by_any
from ..data.checks import near_chance
from ..data.errors import InputError
from ..data.readers.answer_tables import AnswerTable, Reading
from ..data.readers.columns import column_for
from ..decisions.comparison import Comparison
from ..decisions.verdicts import compare
from .file_slices import default_slices, joined_columns
from .prediction_files import in_same_classes, in_same_rows, read_answer_file

SUSPECT = "suspect_label"  # a column of a cleaned list


def compare_files(
    old: str,
    new: str,
    reseeds: Sequence[str] = (),
    *,
    reading: Reading,
    groups: str | None = None,
    slices: Sequence[str] | None = None,
    retrained: bool = True,
    cleaned: str | None = None,
) -> Comparison:
    """`groups` and `slices` name columns of any of the files. Only the rows that all keep are compared."""
    sources = [new, *reseeds, *([cleaned] if cleaned else [])]
    tables = [read_answer_file(old, reading, labels_needed=True)]
    tables += [read_answer_file(source, reading, labels_needed=False) for source in sources]
    tables, notes = in_same_rows(tables)
    first, second, *others = tables = in_same_classes(tables)
    labels, columns = np.asarray(first.labels), joined_columns(tables)
    refuse_shifted_classes(labels, first, second)

    def title_of(chosen: str) -> str:
        return str(column_for(list(map(str, columns)), "column", f"{old}, like the other files,", chosen))

    wrong = np.column_stack([each.answers != labels for each in (first, second)])
    grouping = choose_groups(columns, groups and title_of(groups), wrong, [labels, first.answers])
    sliced, left_out = default_slices(first, second, grouping.columns)
    if slices is not None:
        sliced, left_out = {title: columns[title] for title in map(title_of, slices)}, []
    ids = next((columns[title].to_numpy() for title in ("id", "path") if title in columns), None)

    def on(rows: np.ndarray | slice) -> Comparison:
        return compare(
            labels[rows],
            first.answers[rows],
            second.answers[rows],
            [each.answers[rows] for each in others[: len(reseeds)]],
            None if grouping.numbers is None else grouping.numbers[rows],
            retrained=retrained,
            slices={title: cells.iloc[rows] for title, cells in sliced.items()},
            class_names=first.class_names,
            ids=None if ids is None else ids[rows],
        )

    found = on(slice(None))
    if SUSPECT in columns:
        suspects = columns[SUSPECT].astype(str).str.lower().eq("true").to_numpy()
    else:
        suspects = suspected_by_any(labels, *([] if first.scores is None else [first.logits]))
    without = None
    if suspects.any():
        with suppress(InputError):  # too few inputs or groups are left
            without = on(~suspects)
    notes = (*notes, *left_out, *filter(None, [grouping.note]))
    return replace(found, without_suspects=without, notes=notes, _rows=first.indices)


def refuse_shifted_classes(labels: np.ndarray, *models: AnswerTable) -> None:
    """Models that are near chance, and would not be under other class numbers, were not read rightly."""
    for model in models:
        if not near_chance(model.answers, labels):
            return
        pairs = pd.DataFrame({"answer": model.answers, "label": labels}).value_counts(sort=True)
        commonest = pairs.reset_index().drop_duplicates("answer").drop_duplicates("label")
        renamed, constant = commonest["count"].sum() / len(labels), np.bincount(labels).max() / len(labels)
        if renamed < (1 + constant) / 2:
            return
    answer, label = (models[0].class_names[commonest[role].iloc[0]] for role in ("answer", "label"))
    raise InputError(
        f"{' and '.join(model.name for model in models)} are no better than chance, yet their answers follow "
        f"the labels: {answer!r} mostly stands beside the label {label!r}. Do the labels count from 1 and "
        "the predictions from 0, or are the classes in another order? Name them alike."
    )
