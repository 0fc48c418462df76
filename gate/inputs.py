"""The gate's sets, in memory: its checks run them many times."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from scipy.stats import binom

from ..data import ImageSet, InputError, InputSet, open_set, sources
from ..data.checks import warnings_about
from ..data.choosers import chooser_columns
from ..data.classes import listing, matches
from ..data.copies import fingerprints
from ..data.readers.cleaned_lists import PLACE, is_cleaned, kept
from ..data.readers.clips import RATE
from ..data.readers.table_formats import open_table
from ..models.predictor import Predictor
from ..models.preprocessing import PLAIN, Preprocessing
from .results import BY_CHANCE
from .retrieval import read_questions
from .settings import Settings


@dataclass(frozen=True)
class Sets:
    """The baseline holds answers for all that is `listed`. The checks judge `test`, which is `rows` of it."""

    listed: InputSet
    test: InputSet
    rows: np.ndarray
    training: InputSet | None = None
    warnings: list[str] = field(default_factory=list)


def open_sets(settings: Settings, served: Predictor) -> Sets:
    if settings.retrieval:
        questions = read_questions(settings.test, settings.text_column, settings.label_column)
        return Sets(questions, questions, np.arange(len(questions)))
    training = _open(settings.train, None, served, settings) if settings.train else None
    table = open_table(settings.test)
    # On the picked rows alone, a fresh run may answer just as one that picked them.
    every_row = bool(table and chooser_columns(table.titles))
    listed = _open(settings.test, training, served, settings, every_row)
    counts, warnings = np.ones(len(listed), bool), []
    if table and is_cleaned(table):
        cells = table.read()
        listed.metadata[PLACE] = kept(table, cells, every_row)[0][PLACE].to_numpy()
        counts = np.isin(listed.metadata[PLACE], kept(table, cells)[0][PLACE])
    if training:
        warnings = [found.message for found in warnings_about(listed.take(np.flatnonzero(counts)), training)]
        if (leaked := counts & _leaked(listed, training)).any():
            counts &= ~leaked
            warnings.append("The checks leave out these leaked inputs.")
            if len(np.unique(listed.labels[counts])) < 2:
                raise InputError(
                    f"Without its copies of {training.name}, too little of {listed.name} is left."
                )
    rows = np.flatnonzero(counts)
    return Sets(listed, listed if counts.all() else listed.take(rows), rows, training, warnings)


def _open(
    source: str, training: InputSet | None, served: Predictor, settings: Settings, every_row: bool = False
) -> InputSet:
    known = served.class_names if training is None else training.class_names or ()
    columns: dict[str, Any] = {"label_column": settings.label_column, "text_column": settings.text_column}
    found = open_set(
        source, known, kind=served.kind, text_columns=served.text_columns, every_row=every_row, **columns
    )
    return in_memory(found, training, settings, served.preprocessing)


def _leaked(test: InputSet, training: InputSet) -> np.ndarray:
    """The copies of training inputs, but none of a table whose training rows repeat each other as often."""
    prints = fingerprints(training.inputs)
    copied, counts = np.isin(fingerprints(test.inputs), prints), np.unique_counts(prints).counts
    by_chance = counts[counts > 1].sum() / len(training) if test.kind == "row" else 0
    return copied & (binom.sf(copied.sum() - 1, len(test), by_chance) <= BY_CHANCE)


def in_memory(
    found: InputSet, like: InputSet | None, settings: Settings, steps: Preprocessing = PLAIN
) -> InputSet:
    """A function or a processor gets pictures at the size and depth at which they are stored."""
    rate = settings.artifact.sample_rate
    if (found.kind == "clip") != bool(rate):
        raise InputError(
            f"{found.name} holds {found.kind}s. Clips, and only they, need artifact.sample_rate."
        )
    if rate and len(others := found.metadata[found.metadata[RATE] != rate]):
        raise InputError(
            f"The model takes {rate:,} samples a second, and {len(others):,} clips of {found.name} have "
            f"another sample rate: {others['path'].iloc[0]} has {others[RATE].iloc[0]:,}. "
            "Resample them as you do when you serve them."
        )
    as_stored = (steps.function or steps.transform) if like is None else not isinstance(like, ImageSet)
    resize = None if as_stored else settings.preprocessing.resize or "squash"
    held = sources.in_memory(found, like, size=steps.size, channels=steps.channels, resize=resize)
    is_unasked = resize and not (settings.preprocessing.resize or settings.preprocessing.size)
    changes = held.edition.removeprefix(found.edition).lstrip(", ") if found.kind == "image" else ""
    if is_unasked and "resized" in changes:
        raise InputError(
            f"{found.name} would have to be altered: {changes}. Say how you serve it, with "
            'preprocessing.resize = "squash" or "crop", or with preprocessing.function.'
        )
    return held


def require_columns(settings: Settings, test: InputSet) -> None:
    """Those that the tables of the file name."""
    compare, mutants = settings.compare, settings.mutants
    named = [name for table in (compare, settings.slices) if table for name in table.columns]
    for column in filter(None, [*named, *settings.protected_columns, compare and compare.groups]):
        if column not in test.metadata:
            known = listing(test.metadata.columns) or "none"
            raise InputError(f"{test.name} has no metadata column {column!r}. It has: {known}.")
    if mutants:
        require_inputs(test, [*(mutants.columns or ()), *mutants.series], "[mutants]")


def require_inputs(test: InputSet, columns: Iterable[str], key: str) -> None:
    known = list(test.inputs) if test.kind == "row" else []
    if absent := [name for name in columns if name not in known]:
        raise InputError(
            f"{key}: {test.name} has no column {absent[0]!r}. It has: {listing(known, 30) or 'none'}."
        )


def label_of(given: int | str, test: InputSet, key: str) -> int:
    """A number is a label, and text is a class name."""
    present = {test.class_name(label).strip(): label for label in np.unique(test.labels).tolist()}
    places = matches([given], list(present)) if isinstance(given, str) else {}
    label = list(present.values())[places[str(given)]] if places else given
    if isinstance(label, str) or label not in present.values():
        raise InputError(f"{key} is {given!r}, and {test.name} holds {listing(present)}.")
    if present.get(str(given), label) != label:
        raise InputError(f'{key} {given} could be a label or a name. Write the "name".')
    return label
