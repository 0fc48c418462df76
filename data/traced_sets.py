"""A trace with what is known of its set, and its .npz file, which any framework can write."""

import json
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from .classes import renumber, told_apart
from .errors import DamagedFileError, InputError
from .files import check_format, writing_atomically
from .hashing import digest
from .input_set import InputSet
from .readers.npz_files import HEADER, array_names, as_text, read_arrays
from .trace import Trace

FORMAT, VERSION = "adequacy-trace", 3  # version 1 had no signatures, and version 2 no predictions
LAYER = "neurons/"
KEYS = ("logits", "labels", "predictions", "latent", "features", "class_names")
OWN_KEYS = ("fingerprints", "signatures", HEADER)  # which only adequacy writes


@dataclass(frozen=True)
class TracedSet:
    trace: Trace
    name: str
    edition: str
    class_names: tuple[str, ...] | None = None
    fingerprints: np.ndarray | None = None  # of the inputs, as the model got them
    origin: str | None = None  # a hash of the weights and of how the inputs were prepared and traced
    labelled: bool = True  # otherwise every label is 0
    inputs: InputSet | None = None  # None for a saved trace or a table of predictions
    metadata: pd.DataFrame = field(default_factory=pd.DataFrame)  # one row per input, or no column
    signatures: np.ndarray | None = None  # small stand-ins for pictures, to find altered copies by
    notes: tuple[str, ...] = ()  # on how it was read

    @classmethod
    def of(cls, trace: Trace, name: str) -> "TracedSet":
        return cls(trace, name, f"trace {digest(trace.logits, trace.labels)[:12]}")

    def class_name(self, label: int) -> str:
        names = self.class_names or ()
        return names[label] if label < len(names) else str(label)

    @cached_property
    def paths(self) -> np.ndarray | None:
        return self.metadata["path"].to_numpy() if "path" in self.metadata else None

    @cached_property
    def indices(self) -> np.ndarray:
        """The user's number for each row: in the Dataset or the file, where only part of that was read."""
        return np.asarray(self.metadata.get("dataset_index", np.arange(len(self.trace))))

    @property
    def noun(self) -> str:
        """What one input is called in a message."""
        return "input" if self.inputs is None or self.inputs.kind == "tensor" else self.inputs.kind

    def input_name(self, row: int) -> str:
        return f"{self.noun} {self.indices[row]}" if self.paths is None else str(self.paths[row])

    def numbered_as(self, class_names: tuple[str, ...] | None) -> "TracedSet":
        if not (class_names and self.class_names and self.labelled):
            return replace(self, class_names=class_names or self.class_names)
        old = self.trace
        labels, _ = renumber(old.labels, self.class_names, class_names, self.name)
        latent = None if old.latent is old.logits else old.latent
        trace = Trace(
            old.logits, labels, latent, old.neurons, old.features, missing=old.missing, predictions=old.served
        )
        return replace(self, trace=trace, class_names=class_names)


def is_trace_file(path: Path) -> bool:
    return array_names(path) & {"logits", "images"} == {"logits"}


def save_trace(traced: TracedSet, path: Path) -> None:
    trace = traced.trace
    if not trace.has_scores:
        raise InputError(f"{traced.name} has only predicted classes, and a trace holds logits.")
    header = {"format": FORMAT, "version": VERSION, "edition": traced.edition, "origin": traced.origin}
    arrays: dict[str, Any] = {
        "logits": trace.logits,
        "labels": trace.labels if traced.labelled else None,
        "predictions": trace.served,
        "latent": None if trace.latent is trace.logits else trace.latent,
        "features": trace.features,
        **{LAYER + layer: values for layer, values in trace.neurons.items()},
        "class_names": traced.class_names and np.array(traced.class_names, str),
        "fingerprints": traced.fingerprints,
        "signatures": traced.signatures,
        HEADER: np.array(json.dumps(header | {"missing": trace.missing})),
    }
    with writing_atomically(path) as file:
        np.savez(file, **{key: values for key, values in arrays.items() if values is not None})


def load_trace(path: Path, name: str) -> TracedSet:
    arrays = read_arrays(path, name)
    if unknown := [key for key in arrays if key not in (*KEYS, *OWN_KEYS) and not key.startswith(LAYER)]:
        raise InputError(
            f"{name}: a trace has no array {unknown[0]!r}. It holds logits and labels, and may hold "
            f"predictions, latent, features, {LAYER}LAYER and class_names."
        )
    header: dict[str, Any] = {}
    try:
        if HEADER in arrays:
            check_format(path, header := json.loads(str(arrays[HEADER])), FORMAT, VERSION)
        logits = arrays["logits"]
    except (KeyError, AttributeError, json.JSONDecodeError) as error:
        raise DamagedFileError(f"{name} is damaged, or is not a trace.") from error
    try:
        trace = Trace(
            logits,
            arrays.get("labels", np.zeros(logits.shape[:1])),
            arrays.get("latent"),
            {key.removeprefix(LAYER): values for key, values in arrays.items() if key.startswith(LAYER)},
            arrays.get("features"),
            missing=header.get("missing"),
            predictions=arrays.get("predictions"),
        )
    except InputError as error:
        raise InputError(f"{name}: {error}") from error
    class_names = told_apart(as_text(arrays["class_names"])) if "class_names" in arrays else None
    prints, signatures = arrays.get("fingerprints"), arrays.get("signatures")
    if any(each is not None and each.shape[:1] != (len(trace),) for each in (prints, signatures)):
        raise DamagedFileError(
            f"{name} was changed after it was saved: its fingerprints do not fit its rows."
        )
    if class_names and trace.labels.max(initial=0) >= len(class_names):
        raise InputError(f"{name}: label {trace.labels.max()} has no class name.")
    edition = header.get("edition") or TracedSet.of(trace, name).edition
    origin, labelled = header.get("origin"), "labels" in arrays
    return TracedSet(trace, name, edition, class_names, prints, origin, labelled, signatures=signatures)
