"""The sets of one assessment, whatever form they came in, traced alike."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Generic, NamedTuple, TypeVar

import numpy as np

from ..data import InputError, InputSet, Trace, open_set
from ..data.checks import require_better_than_chance
from ..data.classes import ClassNames
from ..data.readers.answer_tables import Reading, read_answer_table
from ..data.readers.predictions import as_traced, is_predictions, table_of
from ..data.sources import as_path
from ..data.trace import refuse_probabilities
from ..data.traced_sets import TracedSet, is_trace_file, load_trace

if TYPE_CHECKING:
    from ..models.predictor import Predictor

Source = Any  # whatever `open_set` takes, a table of predictions, or a trace
Found = InputSet | TracedSet


T = TypeVar("T")


class Splits(NamedTuple, Generic[T]):
    train: T | None
    tests: list[T]
    pool: T | None

    @property
    def all(self) -> list[T]:
        return [each for each in (self.train, *self.tests, self.pool) if each is not None]


def find_sets(
    train: Source,
    sources: list[Source],
    pool: Source,
    reading: Reading,
    model: Predictor | None,
) -> Splits[Found]:
    """Open the sets without running any model. Unless the classes are known, the first set gives them."""
    known = reading.known

    def found(source: Source, role: str) -> Found:
        nonlocal known
        opened = _find(source, replace(reading, known=known), role, model)
        known = known or (opened.class_names or () if known is None else ())
        return opened

    training = None if train is None else found(train, "train")
    tests = [found(each, f"test {n + 1}" if sources[1:] else "test") for n, each in enumerate(sources)]
    return Splits(training, tests, None if pool is None else found(pool, "pool"))


def _find(source: Source, reading: Reading, role: str, model: Predictor | None) -> Found:
    known, labels_needed = reading.known, role != "pool"
    if isinstance(source, Trace):
        traced = TracedSet.of(source, role)
    elif isinstance(source, str | Path) and is_trace_file(as_path(source)):
        traced = load_trace(as_path(source), str(source))
    elif is_predictions(source, model is not None) or reading.columns.prediction or reading.columns.score:
        return as_traced(read_answer_table(table_of(source, role), reading, labels_needed=labels_needed))
    else:
        return open_set(
            source,
            known,
            role=role,
            labels_needed=labels_needed,
            label_column=reading.columns.label,
            text_column=reading.columns.text,
            kind=model.kind if model else None,
            text_columns=model.text_columns if model else (),
        )
    if labels_needed and not traced.labelled:
        raise InputError(f"{source} has no array named 'labels'.")
    if len(traced.trace):
        refuse_probabilities(
            traced.trace.logits, f"Store its logits, from before the softmax, in {traced.name}."
        )
    return traced.numbered_as(known)


def trace_sets(
    found: Splits[Found], trace: Callable[[InputSet, bool], TracedSet] | None, named: ClassNames
) -> Splits[TracedSet]:
    """`trace` runs the model, if there is one, and is told whether to cache the result."""
    done: list[TracedSet] = []

    def traced(each: Found) -> TracedSet:
        if isinstance(each, InputSet):
            if trace is None:
                raise InputError(
                    f"{each.name} holds {each.kind}s, so it needs a model (--model). A table of predictions "
                    "has the column label, and prob_CLASS or logit_CLASS columns, or prediction."
                )
            each = trace(each, each is found.train)
        _require_finite(each)
        if done:
            _require_alike(done[0], each)
        elif named and len(named) != each.trace.class_count:
            raise InputError(
                f"{len(named):,} classes are named, and the model has {each.trace.class_count:,} outputs. "
                "Name every output, in order, and nothing else."
            )
        done.append(each)
        return each

    training = None if found.train is None else traced(found.train)
    if training:
        require_better_than_chance(training.trace, training.noun)
    names = [each.name for each in found.tests]
    tests = [
        replace(traced(each), name=f"{each.name} {place + 1}" if names.count(each.name) > 1 else each.name)
        for place, each in enumerate(found.tests)
    ]
    return Splits(training, tests, None if found.pool is None else traced(found.pool))


def _require_finite(traced: TracedSet) -> None:
    if not len(traced.trace):
        raise InputError(f"{traced.name} is empty.")
    if not traced.trace.has_scores:
        return
    if len(rows := np.flatnonzero(~np.isfinite(traced.trace.logits).all(axis=1))):
        raise InputError(
            f"The model's output holds NaN or infinity for {len(rows):,} of the {len(traced.trace):,} "
            f"{traced.noun}s of {traced.name}. The first is {traced.input_name(rows[0])}."
        )


def _require_alike(train: TracedSet, other: TracedSet) -> None:
    if len({train.origin, other.origin} - {None}) > 1:
        raise InputError(
            f"{train.name} and {other.name} were traced with other weights, another image size, "
            "another transform or other options. Trace both alike."
        )
    for part in ("logits", "latent"):
        wanted, given = (getattr(each.trace, part).shape[1] for each in (train, other))
        if wanted != given:
            raise InputError(
                f"{part}: {wanted:,} wide in {train.name} and {given:,} wide in {other.name}. "
                "Trace both alike."
            )
    names = other.class_names
    if names and not train.class_names and len(names) <= train.trace.labels.max():
        raise InputError(
            f"{other.name} has {len(names):,} named classes, and the training set has more, without "
            "names. Say which is which with --classes."
        )
