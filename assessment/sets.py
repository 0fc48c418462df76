"""The sets of one assessment, whatever form they came in, traced alike."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np
import torch

from ..data import InputError, Trace
from ..data.sources import as_path
from ..data.streams import Form, Images, Stream, open_stream
from ..data.traced_sets import TracedSet, is_trace_file, load_trace
from ..models import Tracer
from ..models.outputs import refuse_probabilities
from ..models.streaming import answers_vary, trace_cached, trace_stream

Source = Images | Trace


@dataclass(frozen=True)
class Opened:
    traced: TracedSet
    stream: Stream | None  # None for a saved trace

    @property
    def trace(self) -> Trace:
        return self.traced.trace

    @cached_property
    def paths(self) -> np.ndarray | None:
        return self._column("path")

    @cached_property
    def indices(self) -> np.ndarray:
        """The user's number for each row: in the Dataset, where a loader's sampler picks part of it."""
        return np.arange(len(self.trace)) if (found := self._column("dataset_index")) is None else found

    def input_name(self, row: int) -> str:
        return f"image {self.indices[row]}" if (paths := self.paths) is None else str(paths[row])

    def _column(self, name: str) -> np.ndarray | None:
        return self.stream.metadata[name].to_numpy() if self.stream and name in self.stream.metadata else None


class Opener:
    """The training set comes first, and gives the others their image size, channels and class numbering."""

    def __init__(self, tracer: Tracer | None, form: Form, train: Source) -> None:
        self._tracer, self._form = tracer, form
        self._classes_given = form.class_names is not None
        self._needs_pictures = bool(form.size or form.transform)
        self._streams: list[Stream] = []
        self._train = self._find(train, "train")
        if isinstance(self._train, Stream):
            self._form = self._train.form
        else:
            self._form = replace(form, class_names=self._train.class_names, settled=True)

    def find(self, source: Source, role: str, *, labels_needed: bool = True) -> Stream | TracedSet:
        """Quick, so that a wrong path is refused before the training set is traced."""
        found = self._find(source, role, labels_needed)
        streams = [each for each in (self._train, found) if isinstance(each, Stream)]
        if len({each.has_pictures for each in streams}) > 1 and self._form.transform is None:
            raise InputError(
                f"Of {self._train.name} and {found.name}, one gives ready tensors and the other pictures. "
                "Pass the `transform` that makes such tensors from a PIL image."
            )
        return found

    def check_model(self) -> bool:
        """Once every set is found. True if the model's answers vary from run to run."""
        if self._needs_pictures and not any(each.has_pictures for each in self._streams):
            raise InputError("A size or a transform is for pictures, and no set here has any. Leave it out.")
        return bool(self._tracer and self._streams and answers_vary(self._tracer, self._streams[0]))

    def trace_training(self) -> Opened:
        opened = self._trace(self._train, trace_cached)
        if self._classes_given and len(self._form.class_names or ()) != opened.trace.class_count:
            raise InputError(
                f"{len(self._form.class_names or ()):,} classes are named, and the model has "
                f"{opened.trace.class_count:,} outputs. Name every output, in order, and nothing else."
            )
        return opened

    def trace(self, found: Stream | TracedSet, train: Opened) -> Opened:
        opened = self._trace(found, trace_stream)
        if len({each.traced.origin for each in (train, opened)} - {None}) > 1:
            raise InputError(
                f"{train.traced.name} and {found.name} were traced with other weights, another image size, "
                "another transform or other options. Trace both alike."
            )
        for part in ("logits", "latent"):
            wanted, given = (getattr(each.trace, part).shape[1] for each in (train, opened))
            if wanted != given:
                raise InputError(
                    f"{part}: {wanted:,} wide in {train.traced.name} and {given:,} wide in {found.name}. "
                    "Trace both alike."
                )
        names = opened.traced.class_names
        if names and not train.traced.class_names and len(names) <= train.trace.labels.max():
            raise InputError(
                f"{found.name} has {len(names):,} named classes, and the training set has more, without "
                "names. Say which is which with --classes."
            )
        if not len(opened.trace) or not np.isfinite(opened.trace.logits).all():
            raise InputError(f"{found.name} is empty, or the model's output on it holds NaN or infinity.")
        return opened

    def _trace(self, found: Stream | TracedSet, how: Callable[[Tracer, Stream], TracedSet]) -> Opened:
        if isinstance(found, TracedSet):
            if len(found.trace):
                advice = f"Store its logits, from before the softmax, in {found.name}."
                refuse_probabilities(torch.tensor(found.trace.logits[:1000]), advice)
            return Opened(found, None)
        assert self._tracer is not None
        return Opened(how(self._tracer, found), found)

    def _find(self, source: Source, role: str, labels_needed: bool = True) -> Stream | TracedSet:
        if isinstance(source, Trace):
            return TracedSet.of(source, role).numbered_as(self._form.class_names)
        if isinstance(source, str | Path) and is_trace_file(as_path(source)):
            traced = load_trace(as_path(source), str(source))
            if labels_needed and not traced.labelled:
                raise InputError(f"{source} has no array named 'labels'.")
            return traced.numbered_as(self._form.class_names)
        stream = open_stream(source, self._form, role, labels_needed=labels_needed)
        if self._tracer is None:
            raise InputError(f"{stream.name} is not a saved trace, so it needs a model (--model).")
        self._streams.append(stream)
        return stream
