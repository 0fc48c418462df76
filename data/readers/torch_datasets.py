"""A torch Dataset or DataLoader, read one input at a time and in a fixed order."""

from collections.abc import Iterator, Mapping, Sequence, Sized
from contextlib import contextmanager
from functools import cached_property
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd
from PIL import Image
from torch.utils import data

from ..arrays import as_array
from ..classes import ClassNames, number_by_name, refuse_two_orders
from ..copies import fingerprint
from ..errors import InputError
from ..hashing import digest
from ..input_set import InputSet, Rows
from ..pictures import as_input

INPUT_KEYS = ("image", "images", "img", "pixel_values", "input", "inputs", "x")
LABEL_KEYS = ("label", "labels", "target", "targets", "y")
WORKERS_FROM = 256  # rows; for fewer, starting a loader's workers takes longer than reading


class DatasetInputs(InputSet):
    """A loader's subset, `collate_fn` and workers count. Its shuffling, weights and `drop_last` do not."""

    is_stored = False

    def __init__(self, source: Any, known: ClassNames, name: str, labels_needed: bool) -> None:
        if not isinstance(source, data.Dataset | data.DataLoader):
            raise InputError(f"{name} is a {type(source).__name__}, not a path, a set, a Dataset or a Trace.")
        super().__init__([], None, "tensor", name=name)
        self._loader = source if isinstance(source, data.DataLoader) else None
        self._dataset: Any = source.dataset if isinstance(source, data.DataLoader) else source
        self._indices = None if isinstance(self._dataset, data.IterableDataset) else self._chosen()
        if isinstance(self._indices, list):  # a sampler's choice
            self.metadata = pd.DataFrame({"dataset_index": self._indices})
        self._own, self._known, self._numbers = _class_names(self._dataset, name), known, {}
        self._in_numbers = all(map(str.isdecimal, self._own or ["none"]))
        if self._own and self._in_numbers and known == () and self._own != tuple(sorted(self._own, key=int)):
            refuse_two_orders(self._own, "the training set", name)
        self.class_names = known or self._own
        with self._reading():
            if (first := next(self._pairs([0] if self.count else None), None)) is None:
                raise InputError(f"{name} holds no inputs.")
            if isinstance(first[0], Image.Image) or as_input(first[0]).dtype == np.uint8:
                self.kind = "image"
        self.labelled = labels_needed or first[1] is not None

    @property
    def count(self) -> int | None:
        return None if self._indices is None else len(self._indices)

    @cached_property
    def digest(self) -> str:
        return digest([(fingerprint(item), label) for item, label in self.read()])

    def read(self, rows: Rows | None = None) -> Iterator[tuple[Any, int]]:
        with self._reading():
            for inputs, label in self._pairs(rows):
                yield as_input(inputs), self._label(label)

    @contextmanager
    def _reading(self) -> Iterator[None]:
        try:
            yield
        except InputError:
            raise
        except Exception as error:  # the user's code can raise anything
            raise InputError(f"Reading {self.name} raised {type(error).__name__}: {error}") from error

    def _chosen(self) -> Sequence[Any]:
        if (loader := self._loader) is None:
            if not isinstance(self._dataset, Sized):
                raise InputError(f"{self.name} has no length. Give its Dataset a __len__.")
            return range(len(self._dataset))
        batches = loader.batch_sampler
        sampler: Any = loader.sampler if batches is None else getattr(batches, "sampler", None)
        if isinstance(sampler, data.BatchSampler):
            raise InputError(f"{self.name} has a BatchSampler as its sampler. Pass its Dataset instead.")
        if isinstance(sampler, data.SequentialSampler | data.RandomSampler):
            return range(len(sampler.data_source))
        if isinstance(sampler, data.WeightedRandomSampler):
            return range(len(sampler.weights))
        return sorted(set(map(int, chain.from_iterable(batches or ()) if sampler is None else sampler)))

    def _pairs(self, rows: Rows | None) -> Iterator[tuple[Any, Any]]:
        loader, indices = self._loader, self._indices
        if indices is not None and rows is not None:
            indices = [indices[row] for row in rows]
        if loader is None:
            yield from map(_split, self._dataset if indices is None else (self._dataset[i] for i in indices))
            return
        order: dict[str, Any] = {} if indices is None else {"sampler": indices}
        workers = loader.num_workers if indices is None or len(indices) >= WORKERS_FROM else 0
        size = None if loader.batch_sampler is None else loader.batch_size or 32
        for inputs, labels in map(
            _split,
            data.DataLoader(self._dataset, size, num_workers=workers, collate_fn=loader.collate_fn, **order),
        ):
            if size is None:
                yield inputs, labels
            else:
                yield from zip(inputs, [None] * len(inputs) if labels is None else labels, strict=True)

    def _label(self, label: Any) -> int:
        if label is None:
            if self.labelled:
                raise InputError(f"{self.name}: each sample needs a label, as in (input, label).")
            return 0
        value = as_array(label)
        if value.size != 1 or value.dtype.kind not in "iubf" or value.item() < 0 or value.item() % 1:
            raise InputError(f"{self.name}: a label must be one class index, not {repr(label)[:60]}.")
        own, known, label = self._own, self._known, int(value.item())
        if own and label >= len(own):
            raise InputError(f"{self.name}: label {label} has no name in its `classes`.")
        if own and known is not None and (known or self._in_numbers) and label not in self._numbers:
            self._numbers[label] = int(number_by_name([own[label]], known, self.name)[0][0])
        return self._numbers.get(label, label)


def _split(sample: Any) -> tuple[Any, Any]:
    if isinstance(sample, Mapping):
        inputs, label = (
            next((sample[k] for k in keys if k in sample), None) for keys in (INPUT_KEYS, LABEL_KEYS)
        )
        if inputs is None:
            raise InputError(f"A sample needs the key 'image' or 'pixel_values', and has {list(sample)}.")
        return inputs, label
    if isinstance(sample, tuple | list):
        return sample[0], sample[1] if len(sample) > 1 else None
    return sample, None


def _class_names(dataset: Any, name: str) -> tuple[str, ...] | None:
    """As `ImageFolder` has them, whose numbers shift when a folder is absent."""
    if isinstance(dataset, data.Subset):
        return _class_names(dataset.dataset, name)
    if isinstance(dataset, data.ConcatDataset):
        named = {_class_names(part, name) for part in dataset.datasets} - {None}
        if len(named) > 1:
            raise InputError(f"The parts of {name} have different classes, so their labels do not match.")
        return next(iter(named), None)
    names = getattr(dataset, "classes", None)
    if not isinstance(names, list | tuple) or not all(isinstance(each, str) for each in names):
        return None
    indices = getattr(dataset, "class_to_idx", None) or {each: label for label, each in enumerate(names)}
    relabel = getattr(dataset, "target_transform", None) or int
    try:
        by_label = {int(relabel(label)): each for each, label in indices.items()}
        return tuple(by_label[label] for label in range(len(names)))
    except Exception:  # classes were merged, or the user's code cannot take a bare label
        return None
