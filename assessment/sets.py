"""The sets of one assessment, whatever form they came in, traced alike."""

from pathlib import Path
from typing import Any

import numpy as np

from ..data import InputError, InputSet, Trace, open_set
from ..data.classes import ClassNames
from ..data.sources import as_path
from ..data.trace import refuse_probabilities
from ..data.traced_sets import TracedSet, is_trace_file, load_trace

Source = Any  # a built-in set's name, a path, an InputSet, a Dataset, a DataLoader or a Trace
Found = InputSet | TracedSet


def find(source: Source, known: ClassNames, role: str, *, labels_needed: bool = True) -> Found:
    """Open a set without running any model, so that bad input is refused early."""
    if isinstance(source, Trace):
        traced = TracedSet.of(source, role)
    elif isinstance(source, str | Path) and is_trace_file(as_path(source)):
        traced = load_trace(as_path(source), str(source))
    else:
        return open_set(source, known, role=role, labels_needed=labels_needed)
    if labels_needed and not traced.labelled:
        raise InputError(f"{source} has no array named 'labels'.")
    if len(traced.trace):
        refuse_probabilities(
            traced.trace.logits, f"Store its logits, from before the softmax, in {traced.name}."
        )
    return traced.numbered_as(known)


def require_finite(traced: TracedSet) -> None:
    if not len(traced.trace):
        raise InputError(f"{traced.name} is empty.")
    if len(rows := np.flatnonzero(~np.isfinite(traced.trace.logits).all(axis=1))):
        raise InputError(
            f"The model's output holds NaN or infinity for {len(rows):,} of the {len(traced.trace):,} "
            f"{traced.noun}s of {traced.name}. The first is {traced.input_name(rows[0])}."
        )


def require_alike(train: TracedSet, other: TracedSet) -> None:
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
