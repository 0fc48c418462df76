"""The sets of one assessment, whatever form they came in, traced alike."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, Generic, NamedTuple, TypeVar

import numpy as np

from ..data import InputError, InputSet, Trace, open_set
from ..data.checks import require_better_than_chance
from ..data.classes import ClassNames, listing
from ..data.readers.predictions import is_predictions, read_predictions
from ..data.sources import as_path, as_sources
from ..data.trace import refuse_probabilities
from ..data.traced_sets import TracedSet, is_trace_file, load_trace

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
    test: Source,
    pool: Source,
    named: ClassNames,
    groups: str | None,
    reading: Mapping[str, Any],
) -> Splits[Found]:
    """Open the sets without running any model. Unless they are `named`, the first set gives the classes."""
    sources = [] if test is None else as_sources(test)
    if not sources:
        raise InputError("There must be a test set to assess.")
    known = named

    def found(source: Source, role: str) -> Found:
        nonlocal known
        opened = find(source, known, role, labels_needed=role != "pool", **reading)
        known = known or (opened.class_names or () if known is None else ())
        return opened

    training = None if train is None else found(train, "train")
    tests = [found(each, f"test {n + 1}" if sources[1:] else "test") for n, each in enumerate(sources)]
    for each in tests:
        if groups and groups not in each.metadata:
            has = listing(each.metadata.columns) or "none"
            raise InputError(f"{each.name} has no column {groups!r} to take the groups from. It has: {has}.")
    return Splits(training, tests, None if pool is None else found(pool, "pool"))


def is_traced(source: Source) -> bool:
    """Whether the source holds what a model answered, and not inputs."""
    is_file = isinstance(source, str | Path) and is_trace_file(as_path(source))
    return is_file or isinstance(source, Trace) or is_predictions(source)


def find(
    source: Source,
    known: ClassNames,
    role: str,
    *,
    labels_needed: bool = True,
    has_model: bool = False,
    **reading: Any,
) -> Found:
    if isinstance(source, Trace):
        traced = TracedSet.of(source, role)
    elif isinstance(source, str | Path) and is_trace_file(as_path(source)):
        traced = load_trace(as_path(source), str(source))
    elif is_predictions(source, has_model):
        return read_predictions(
            source, known, role, labels_needed=labels_needed, label_column=reading.get("label_column")
        )
    else:
        return open_set(source, known, role=role, labels_needed=labels_needed, **reading)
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
