"""Trace a set with all that is known of it, and keep a training set's trace for the next run."""

import logging
from collections import Counter
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import chain
from typing import Any

import numpy as np
import PIL

from ..data import cache
from ..data.copies import fingerprint, fingerprints
from ..data.errors import InputError
from ..data.hashing import digest
from ..data.input_set import InputSet
from ..data.pictures import describe_changes
from ..data.signatures import VALUES_AT_ONCE, picture_signatures
from ..data.tensor_files import checksum
from ..data.trace import Trace
from ..data.traced_sets import VERSION, TracedSet, load_trace, save_trace
from .predictor import spread_rows
from .tracing import Tracer
from .user_code import layers_digest

log = logging.getLogger(__name__)


def trace_set(tracer: Tracer, inputs: InputSet) -> TracedSet:
    prints, signatures, changes, steps = [], [], Counter[str](), tracer.preprocessing
    waiting: list[Any] = []  # small pictures get their signatures many at a time, which is far quicker

    def watch(stored: Any, ready: np.ndarray) -> None:
        prints.append(fingerprint(ready))
        waiting.append(stored)
        if len(waiting) * getattr(stored, "nbytes", VALUES_AT_ONCE) >= VALUES_AT_ONCE:
            signatures.append(picture_signatures(waiting))
            waiting.clear()
        if inputs.kind == "image" and stored.shape != (shape := steps.shape_for(stored)):
            changes.update(resized=stored.shape[:2] != shape[:2], converted=stored.shape[2] != shape[2])

    in_memory = inputs.is_stored and inputs.kind in ("text", "row")
    trace = tracer(inputs, watch=None if in_memory else watch)
    if waiting:
        signatures.append(picture_signatures(waiting))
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
    content = _origin(tracer, inputs), layers_digest(tracer.model), inputs.digest, inputs.edition
    if entry := cache.find("traces", key := digest(content, PIL.__version__, VERSION)):
        with suppress(InputError, OSError):  # another run may have dropped it since
            cached, rows = load_trace(entry, inputs.name), spread_rows(inputs.count)
            if _alike(cached.trace.take(rows), tracer(inputs, rows)):
                log.info("Using the cached trace of %s.", inputs.name)
                return _of(inputs, cached)
    traced = trace_set(tracer, inputs)
    cache.keep("traces", key, partial(save_trace, traced))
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
