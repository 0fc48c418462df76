"""Bring several tables of answers on the same rows to one numbering of the classes."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ..data.classes import as_number, listing, match_classes, matches
from ..data.errors import InputError
from ..data.readers.answer_tables import AnswerTable
from ..data.readers.predicted_classes import scored_class

NEGLIGIBLE_LOGIT = 30  # so far below the others, a probability is under 1e-13


def in_same_classes(tables: Sequence[AnswerTable], classes: tuple[str, ...] = ()) -> list[AnswerTable]:
    """Tables of the same rows, with one numbering that begins with `classes`. Their labels must agree."""
    own = [_class_names(table, tables) for table in tables]
    numbers = []
    for table, names in zip(tables, own, strict=True):
        if classes and names and not matches(names, classes):
            raise InputError(
                f"The classes of {table.name} ({listing(names, 5)}) are none of those of {tables[0].name} "
                f"({listing(classes, 5)}). Name them alike."
            )
        places, classes = match_classes(names, classes)
        numbers.append(places)
    has_several = any(each.labels is not None and each.labels.ndim > 1 for each in tables)
    renumber = _columns_reordered if has_several else _renumbered
    found = [renumber(table, places, classes) for table, places in zip(tables, numbers, strict=True)]
    labelled = [table for table in found if table.labels is not None]
    for other in labelled[1:]:
        _require_same_labels(labelled[0], other)
    return found


def _class_names(table: AnswerTable, tables: Sequence[AnswerTable]) -> Sequence[str]:
    """Scores that come with no names have only their order, or their numbers."""
    if table.class_names or table.scores is None:
        return table.class_names
    named = next((each for each in tables if each.class_names), table)
    names, places = named.class_names, [str(place) for place in range(table.scores.shape[1])]
    if table.scored_class is not None and names:  # its lone score is in the second column
        place = scored_class(table.name, "score", names, table.scored_class or named.scored_class)
        return names[1 - place], names[place]
    if len(names) != len(places) and None not in map(as_number, names):
        return places
    return [*names, *places[len(names) :]][: len(places)]


def _renumbered(table: AnswerTable, places: np.ndarray, classes: tuple[str, ...]) -> AnswerTable:
    if np.array_equal(places, np.arange(len(classes))):
        return replace(table, class_names=classes)
    scores = table.scores
    if scores is not None:  # a class that this model lacks gets no score to speak of
        least = 0 if table.scale == "probabilities" else scores.min() - NEGLIGIBLE_LOGIT
        scores = np.full((len(table), len(classes)), least, scores.dtype)
        scores[:, places] = table.scores
    numbers = np.append(places, -1)
    labels = None if table.labels is None else numbers[table.labels]
    served = table.predictions if table.predictions is None else numbers[table.predictions]
    return replace(table, labels=labels, predictions=served, scores=scores, class_names=classes)


def _columns_reordered(table: AnswerTable, places: np.ndarray, classes: tuple[str, ...]) -> AnswerTable:
    if len(places) != len(classes) or table.labels is None or table.labels.ndim < 2:
        raise InputError(f"{table.name} needs a column label_X for each of {listing(classes)}.")
    parts = {name: getattr(table, name) for name in ("labels", "predictions", "scores")}
    ordered = {name: values[:, np.argsort(places)] for name, values in parts.items() if values is not None}
    return replace(table, class_names=classes, **ordered)


def _require_same_labels(reference: AnswerTable, other: AnswerTable) -> None:
    """In every row in which both have one."""
    ours, theirs = np.asarray(reference.labels), np.asarray(other.labels)
    if reference.class_names:
        differs = (ours != theirs) & (ours >= 0) & (theirs >= 0)
    else:  # targets may have been saved in single precision
        differs = ~np.isclose(ours, theirs, rtol=1e-5) & ~np.isnan(ours + theirs)
    if not len(rows := np.flatnonzero(differs.reshape(len(ours), -1).any(axis=1))):
        return
    labels = [each[rows[0]].tolist() for each in (ours, theirs)]
    if reference.class_names and ours.ndim == 1:
        labels = [reference.class_names[label] for label in labels]
    where, remedy = f"input {reference.indices[rows[0]]}", "If their order differs, give both an id column."
    if "id" in reference.metadata and "id" in other.metadata:
        where, remedy = f"id {reference.metadata['id'].iloc[rows[0]]}", "Give both the same labels."
    raise InputError(
        f"{reference.name} and {other.name} differ in {len(rows):,} of their labels. "
        f"The first is that of {where}: {labels[0]!r} and {labels[1]!r}. {remedy}"
    )
