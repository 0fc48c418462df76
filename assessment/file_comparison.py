"""Compare two models by their files of predictions."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np
import pandas as pd

from ..cleaning.labels import suspected_by_any
from ..data.errors import InputError
from ..data.readers.cleaned_lists import FLAGS
from ..data.readers.columns import column_for
from ..data.traced_sets import TracedSet
from ..decisions.comparison import Comparison
from ..decisions.verdicts import compare
from .prediction_files import aligned, ids_of, is_partial, matching_rows, read_prediction_file

MOST_VALUES = 50  # of a column that is sliced without being asked for
SUSPECT = "suspect_label"  # a column of a cleaned list


def compare_files(
    old: str,
    new: str,
    reseeds: Sequence[str] = (),
    *,
    groups: str | None = None,
    slices: Sequence[str] | None = None,
    retrained: bool = True,
    cleaned: str | None = None,
) -> Comparison:
    """`groups` and `slices` name columns of any of the files. Only the rows that all keep are compared."""
    first = read_prediction_file(old, labels_needed=True)
    sources = [new, *reseeds, *([cleaned] if cleaned else [])]
    others = [read_prediction_file(source, labels_needed=False) for source in sources]
    notes = tuple(
        f"{each.name}: {each.notes[0]}" for each in (first, *others) if is_partial(each) and each.notes
    )
    for other in filter(is_partial, others):
        first = _take(first, np.flatnonzero(matching_rows(first, other) >= 0))
    places = [matching_rows(first, other) for other in others]
    answers = [aligned(first, other, rows) for other, rows in zip(others, places, strict=True)]
    tables = [first.metadata]
    for other, rows in zip(others, places, strict=True):
        tables += [
            other.metadata.iloc[rows].reset_index(drop=True) if other.metadata.size else other.metadata
        ]
    columns = {title: column for table in reversed(tables) for title, column in table.items()}

    def title_of(chosen: str) -> str:
        return str(column_for(list(map(str, columns)), "column", f"{old}, like the other files,", chosen))

    groups = groups and title_of(groups)
    titles = _shared_slices(tables[0], tables[1], groups) if slices is None else list(map(title_of, slices))

    def on(rows: np.ndarray | slice) -> Comparison:
        ids = ids_of(first)
        return compare(
            first.trace.labels[rows],
            first.trace.answers[rows],
            answers[0][rows],
            [each[rows] for each in answers[1 : 1 + len(reseeds)]],
            columns[groups].iloc[rows] if groups else None,
            retrained=retrained,
            slices={title: columns[title].iloc[rows] for title in titles},
            class_names=first.class_names,
            ids=None if ids is None else ids[rows],
        )

    found = on(slice(None))
    if SUSPECT in columns:
        suspects = columns[SUSPECT].astype(str).str.lower().eq("true").to_numpy()
    else:  # by either model, so that neither is flattered
        suspects = suspected_by_any(first.trace.labels, first.trace.answers, answers[0])
    without = None
    if suspects.any():
        with suppress(InputError):  # too few inputs or groups are left
            without = on(~suspects)
    return replace(found, without_suspects=without, notes=notes, _rows=first.indices)


def _take(traced: TracedSet, rows: np.ndarray) -> TracedSet:
    metadata = traced.metadata.assign(dataset_index=traced.indices).iloc[rows].reset_index(drop=True)
    return replace(traced, trace=traced.trace.take(rows), metadata=metadata)


def _shared_slices(old: pd.DataFrame, new: pd.DataFrame, groups: str | None) -> list[str]:
    """A column that differs between the files describes the model, as `correct` does, and not the inputs."""
    return [
        title
        for title in old.columns.intersection(new.columns).drop([groups, *FLAGS], errors="ignore")
        if old[title].head(20 * MOST_VALUES).nunique() <= MOST_VALUES
        and 1 < old[title].nunique(dropna=False) <= min(MOST_VALUES, len(old) // 10)
        and np.array_equal(pd.factorize(old[title])[0], pd.factorize(new[title])[0])
    ]
