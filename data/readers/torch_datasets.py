"""A DataLoader, or whatever one takes as its Dataset, read one input at a time and in a fixed order."""

from collections.abc import Iterator, Mapping, Sequence, Sized
from functools import cached_property
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd
from PIL import Image
from torch.utils import data

from ..arrays import as_array, as_labels
from ..classes import are_values, number_by_name, refuse_two_orders
from ..copies import fingerprint
from ..errors import ONE_LABEL, InputError, blamed_on_input
from ..hashing import digest
from ..input_set import InputSet, Rows
from ..pictures import as_input
from .arrow_files import stored_class_names
from .columns import candidates
from .input_tables import read_inputs
from .label_columns import Wanted
from .tables import FrameTable

INPUT_KEYS = ("image", "images", "img", "pixel_values", "input", "inputs", "x")
LABEL_KEYS = ("label", "labels", "target", "targets", "y")
WORKERS_FROM = 256  # rows; for fewer, starting a loader's workers takes longer than reading


def read_samples(source: Any, name: str, wanted: Wanted) -> InputSet:
    """Pictures and tensors are streamed. Texts and rows are small, and are gathered in a table."""
    is_indexed = hasattr(source, "__getitem__") and not isinstance(source, Mapping | bytes)
    if not (is_indexed or isinstance(source, data.Dataset | data.DataLoader)):
        raise InputError(f"{name} is a {type(source).__name__}, not a path, a set, a Dataset or a Trace.")
    samples = DatasetInputs(source, wanted, name)
    if samples.kind not in ("text", "row"):
        return samples
    table = FrameTable(samples.as_frame(), name)
    table.class_names = _feature_names(source) or ({"label": samples.own} if samples.own else {})
    return read_inputs(table, wanted)


class DatasetInputs(InputSet):
    """A loader's subset, `collate_fn` and workers count. Its shuffling, weights and `drop_last` do not."""

    is_stored = False

    def __init__(self, source: Any, wanted: Wanted, name: str) -> None:
        known, self._wanted = wanted.known, wanted
        super().__init__([], None, "tensor", name=name)
        self._loader = source if isinstance(source, data.DataLoader) else None
        self._dataset: Any = source.dataset if isinstance(source, data.DataLoader) else source
        is_stream = isinstance(self._dataset, data.IterableDataset) or hasattr(self._dataset, "n_shards")
        self._indices = None if is_stream else self._chosen()
        if isinstance(self._indices, list):  # a sampler's choice
            self.metadata = pd.DataFrame({"dataset_index": self._indices})
        self.own = _class_names(self._dataset, name, wanted.label_column)
        self._numbers: dict[int | str, int] = {}  # by a sample's label
        self._in_numbers = all(map(str.isdecimal, self.own or ["none"]))
        if self.own and self._in_numbers and known == () and self.own != tuple(sorted(self.own, key=int)):
            refuse_two_orders(self.own, "the training set", name)
        self.class_names = known or self.own
        with blamed_on_input(f"Reading {self.name} raised"):
            if (first := next(self._pairs([0] if self.count else None), None)) is None:
                raise InputError(f"{name} holds no inputs.")
            if isinstance(first[0], str | Mapping):
                self.kind = "text" if isinstance(first[0], str) else "row"
            elif isinstance(first[0], Image.Image) or as_input(first[0]).dtype.kind == "u":
                self.kind = "image"
        self.labelled = wanted.labels_needed or first[1] is not None

    def as_frame(self) -> pd.DataFrame:
        with blamed_on_input(f"Reading {self.name} raised"):
            rows = [
                inputs if isinstance(inputs, Mapping) else {"text": inputs, "label": as_array(label).tolist()}
                for inputs, label in self._pairs(None)
            ]
        return pd.DataFrame(rows)

    @property
    def count(self) -> int | None:
        return None if self._indices is None else len(self._indices)

    @cached_property
    def digest(self) -> str:
        return digest([(fingerprint(item), label) for item, label in self.read()])

    def read(self, rows: Rows | None = None) -> Iterator[tuple[Any, int]]:
        with blamed_on_input(f"Reading {self.name} raised"):
            for inputs, label in self._pairs(rows):
                yield as_input(inputs), self._label(label)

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
            yield from map(
                self._split, self._dataset if indices is None else (self._dataset[i] for i in indices)
            )
            return
        order: dict[str, Any] = {} if indices is None else {"sampler": indices}
        workers = loader.num_workers if indices is None or len(indices) >= WORKERS_FROM else 0
        size = None if loader.batch_sampler is None else loader.batch_size or 32
        for inputs, labels in map(
            self._split,
            data.DataLoader(self._dataset, size, num_workers=workers, collate_fn=loader.collate_fn, **order),
        ):
            if size is None:
                yield inputs, labels
            elif isinstance(inputs, Mapping):  # a batch of rows, by column
                columns = {title: as_array(cells).tolist() for title, cells in inputs.items()}
                yield from ((row, None) for row in pd.DataFrame(columns).to_dict("records"))
            else:
                yield from zip(inputs, [None] * len(inputs) if labels is None else labels, strict=True)

    def _label(self, label: Any) -> int:
        value = as_array(-1 if label is None else label).reshape(-1)
        if value.size == 1 and value.item() == -1:
            if self._wanted.labels_needed:
                raise InputError(f"{self.name}: each sample needs a label, as in (input, label).")
            self.labelled = False
            return 0
        if value.size > 1 and np.isin(value, (0, 1)).all() and value.sum() == 1:
            value = np.flatnonzero(value)
        if value.size > 1:
            raise InputError(f"{self.name}: a label must be one class, not {repr(label)[:60]}. {ONE_LABEL}")
        if (given := value.item()) not in self._numbers:
            name = given if isinstance(given, str) else self._name_of(int(as_labels(value, 1)[0]))
            if isinstance(name, str) and not self.class_names and not name.isdecimal():
                raise InputError(f"{self.name}: the label {name!r} is a name. Name all with --classes.")
            known = self.class_names if isinstance(given, str) else self._wanted.known
            self._numbers[given] = int(
                given if name is None else number_by_name([name], known, self.name)[0][0]
            )
        return self._numbers[given]

    def _name_of(self, label: int) -> str | None:
        """The name by which a numbered label meets the known classes, or None if it stays as it is."""
        own, known = self.own, self._wanted.known
        if own and label >= len(own):
            raise InputError(f"{self.name}: label {label} has no name in its `classes`.")
        if own:
            return own[label] if known or (known == () and self._in_numbers) else None
        return str(label) if are_values([str(label)], known or ()) else None

    def _split(self, sample: Any) -> tuple[Any, Any]:
        """A sample's input and label. A row of a table stays whole."""
        if isinstance(sample, tuple | list):
            return sample[0], sample[1] if len(sample) > 1 else None
        if not isinstance(sample, Mapping):
            return sample, None
        kind = self._wanted.kind
        inputs = next((sample[key] for key in INPUT_KEYS if key in sample), None)
        has_texts = self._wanted.text_column or candidates(list(map(str, sample)), "text")
        if kind in ("text", "row") or (inputs is None and has_texts and kind is None):
            return sample, None
        if inputs is None:
            raise InputError(f"A sample needs the key 'image' or 'pixel_values', and has {list(sample)}.")
        return inputs, _label_in(sample, self._wanted.label_column)


def _label_in(columns: Mapping[Any, Any], chosen: str | None) -> Any:
    keys = (chosen, *LABEL_KEYS, *candidates(list(map(str, columns)), "label"))
    return next((columns[key] for key in keys if key in columns), None)


def _feature_names(dataset: Any) -> dict[str, tuple[str, ...]]:
    schema = getattr(getattr(dataset, "features", None), "arrow_schema", None)
    return {} if schema is None else stored_class_names(schema)


def _class_names(dataset: Any, name: str, chosen: str | None) -> tuple[str, ...] | None:
    """As a Hugging Face split or an `ImageFolder` has them, whose numbers shift when a folder is absent."""
    if isinstance(dataset, data.Subset):
        return _class_names(dataset.dataset, name, chosen)
    if isinstance(dataset, data.ConcatDataset):
        named = {_class_names(part, name, chosen) for part in dataset.datasets} - {None}
        if len(named) > 1:
            raise InputError(f"The parts of {name} have different classes, so their labels do not match.")
        return next(iter(named), None)
    if stored := _feature_names(dataset):
        return _label_in(stored, chosen)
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
