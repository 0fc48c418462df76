"""Trace a stream of inputs, and keep a training set's trace for the next run."""

import logging
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import chain, islice
from pathlib import Path

import numpy as np

from ..data.copies import fingerprint, fingerprints
from ..data.errors import InputError
from ..data.files import cache_dir
from ..data.hashing import digest
from ..data.pictures import describe_changes
from ..data.progress import progress_bar
from ..data.streams import Item, Stream
from ..data.tensor_files import checksum
from ..data.trace import Trace
from ..data.traced_sets import TracedSet, load_trace, save_trace
from .tracing import Tracer

log = logging.getLogger(__name__)

PROBE_ROWS = 8
CACHE_BYTES = 8 * 2**30


def trace_stream(tracer: Tracer, stream: Stream) -> TracedSet:
    prints, changes, form = [], Counter[str](), stream.form

    def items() -> Iterator[Item]:
        with progress_bar(f"Tracing {stream.count or 0:,} inputs", stream.count or 0, delay=5) as progress:
            for item in stream.items(changes=changes):
                prints.append(fingerprint(item[0]))
                yield item
                progress.update()

    trace = tracer._follow(items(), stream.count or 0)
    found = np.array(prints, np.uint64)
    shape = (len(trace), *(form.size or (0, 0)), form.channels or 0)
    edition = stream.edition or f"content {digest(found, trace.labels)[:12]}"
    edition = ", ".join([edition, *describe_changes(shape, changes["resized"], changes["converted"])])
    origin = _origin(tracer, stream)
    return TracedSet(trace, stream.name, edition, form.class_names, found, origin, stream.labelled)


def trace_cached(tracer: Tracer, stream: Stream) -> TracedSet:
    """No hash sees all that a model's code does, so an entry must also match a few rows traced afresh."""
    if stream.count is None or is_random(stream):
        return trace_stream(tracer, stream)
    key = digest(_origin(tracer, stream), stream.digest(), stream.edition)
    entry = cache_dir() / "traces" / f"{key}.npz"
    with suppress(InputError, OSError):
        cached = load_trace(entry, stream.name)
        rows = _probe_rows(stream.count)
        if _alike(cached.trace.take(rows), tracer._follow(stream.items(rows), len(rows))):
            log.info("Using the cached trace of %s.", stream.name)
            return replace(cached, class_names=stream.form.class_names)
    traced = trace_stream(tracer, stream)
    with suppress(OSError):  # a full or read-only cache only costs time
        if sum(table.nbytes for table in _tables(traced.trace).values()) < CACHE_BYTES:
            save_trace(traced, entry)
            _drop_oldest(entry.parent)
    return traced


def is_random(stream: Stream) -> bool:
    """Whether the same rows come out differently each time, as under augmentation."""
    if stream.count is None:
        return False
    rows = _probe_rows(stream.count)
    first, second = (fingerprints(item for item, _ in stream.items(rows)) for _ in range(2))
    return not np.array_equal(first, second)


def answers_vary(tracer: Tracer, stream: Stream) -> bool:
    """Evaluation mode does not reach `F.dropout`, or a model that was exported in training mode."""
    items = list(islice(stream.items(), PROBE_ROWS))
    buffers = [(buffer, buffer.clone()) for buffer in tracer._model.buffers()]
    first, second = (tracer._follow(items, len(items)) for _ in range(2))
    if not all(buffer.allclose(kept, 0, 0, equal_nan=True) for buffer, kept in buffers):
        for buffer, kept in buffers:
            buffer.copy_(kept)
        raise InputError(
            "The model changes its buffers as it runs, as batch norm does in training. "
            "Export it in evaluation mode."
        )
    return bool(np.isfinite(first.logits).all()) and not _alike(first, second)


def _origin(tracer: Tracer, stream: Stream) -> str:
    tensors = chain(tracer._model.named_parameters(), tracer._model.named_buffers())
    weights = [checksum({name: tensor.detach().cpu().contiguous()}) for name, tensor in tensors]
    settings, (first, _) = tracer.settings | {"device": None}, next(stream.items([0]))
    return digest(weights, settings, stream.form.transform_digest, sorted(first.shape))  # HWC or CHW


def _probe_rows(count: int) -> list[int]:
    return np.unique(np.linspace(0, count - 1, PROBE_ROWS).astype(int)).tolist()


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


def _drop_oldest(folder: Path) -> None:
    used = 0
    for entry in sorted(folder.glob("*.npz"), key=lambda entry: -entry.stat().st_mtime):
        if (used := used + entry.stat().st_size) > CACHE_BYTES:
            entry.unlink()
