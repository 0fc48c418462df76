"""Trace a set with all that is known of it, and keep a training set's trace for the next run."""

import logging
from collections import Counter
from contextlib import suppress
from dataclasses import replace
from itertools import chain
from typing import Any

import numpy as np
import PIL

from ..data.copies import fingerprint, fingerprints
from ..data.errors import InputError
from ..data.files import cache_dir, drop_oldest
from ..data.hashing import digest
from ..data.input_set import InputSet
from ..data.pictures import describe_changes
from ..data.progress import progress_bar
from ..data.signatures import picture_signatures
from ..data.tensor_files import checksum
from ..data.trace import Trace
from ..data.traced_sets import VERSION, TracedSet, load_trace, save_trace
from .predictor import spread_rows
from .source_files import source_digest
from .tracing import Tracer

log = logging.getLogger(__name__)

CACHE_BYTES = 8 * 2**30


def trace_set(tracer: Tracer, inputs: InputSet) -> TracedSet:
    prints, signatures, changes, steps = [], [], Counter[str](), tracer.preprocessing
    with progress_bar(f"Tracing {inputs.count or 0:,} inputs", inputs.count or 0, delay=5) as progress:

        def watch(stored: Any, ready: np.ndarray) -> None:
            prints.append(fingerprint(ready))
            signatures.append(picture_signatures([stored]))
            if inputs.kind == "image" and stored.shape != (shape := steps.shape_for(stored)):
                changes.update(resized=stored.shape[:2] != shape[:2], converted=stored.shape[2] != shape[2])
            progress.update()

        in_memory = inputs.is_stored and inputs.kind in ("text", "row")
        trace = tracer(inputs, watch=None if in_memory else watch)
    found = fingerprints(inputs.inputs) if in_memory else np.array(prints, np.uint64)
    shape = (len(trace), *(steps.size or (0, 0)), steps.channels or 0)
    edition = inputs.edition if inputs.is_stored else f"content {digest(found, trace.labels)[:12]}"
    edition = ", ".join(
        [edition, *describe_changes(shape, changes["resized"], changes["converted"], steps.resize)]
    )
    small = np.concatenate(signatures) if signatures and all(s is not None for s in signatures) else None
    origin = _origin(tracer, inputs)
    return _of(inputs, TracedSet(trace, inputs.name, edition, None, found, origin, signatures=small))


def trace_cached(tracer: Tracer, inputs: InputSet) -> TracedSet:
    """No hash sees all that a model's code does, so an entry must also match a few rows traced afresh."""
    if inputs.count is None:
        return trace_set(tracer, inputs)
    key = digest(_origin(tracer, inputs), inputs.digest, inputs.edition, PIL.__version__, VERSION)
    entry = cache_dir() / "traces" / f"{digest(key, source_digest(tracer.model, tracer.preprocessing))}.npz"
    with suppress(InputError, OSError):
        cached = load_trace(entry, inputs.name)
        rows = spread_rows(inputs.count)
        if _alike(cached.trace.take(rows), tracer(inputs, rows)):
            log.info("Using the cached trace of %s.", inputs.name)
            return _of(inputs, cached)
    traced = trace_set(tracer, inputs)
    with suppress(OSError):  # a full or read-only cache only costs time
        if sum(table.nbytes for table in _tables(traced.trace).values()) < CACHE_BYTES:
            save_trace(traced, entry)
            drop_oldest(entry.parent.glob("*.npz"), CACHE_BYTES)
    return traced


def _of(inputs: InputSet, traced: TracedSet) -> TracedSet:
    known = {"class_names": inputs.class_names, "labelled": inputs.labelled, "metadata": inputs.metadata}
    return replace(traced, inputs=inputs, notes=inputs.notes, **known)


def _origin(tracer: Tracer, inputs: InputSet) -> str:
    tensors = chain(tracer.model.named_parameters(), tracer.model.named_buffers())
    weights = [checksum({name: tensor.detach().cpu().contiguous()}) for name, tensor in tensors]
    steps, (first, _) = tracer.preprocessing, next(inputs.read([0]))
    shape = () if steps.function else getattr(steps.of_one(first, inputs.kind), "shape", ())
    code = digest(steps.identity, tracer.predictor.identity) if tracer.predictor.identity else steps.identity
    settings = tracer.settings | {"device": None} | ({"resize": "crop"} if steps.resize == "crop" else {})
    return digest(weights, settings, code, sorted(shape))  # HWC or CHW


def _tables(trace: Trace) -> dict[str, np.ndarray]:
    parts = {"logits": trace.logits, "latent": trace.latent, "features": trace.features}
    layers = {f"/{layer}": values for layer, values in trace.neurons.items()}
    return {name: table for name, table in (parts | layers).items() if table is not None}


def _alike(cached: Trace, fresh: Trace) -> bool:
    old, new = _tables(cached), _tables(fresh)
    return old.keys() == new.keys() and all(
        old[name].shape == table.shape and np.abs(old[name] - table).max() <= 1e-4 * np.abs(table).max()
        for name, table in new.items()
    )
