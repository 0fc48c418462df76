"""Cut a set into batches, holding one at a time, and join their results. Only the predictor does so."""

import math
from collections.abc import Callable, Iterator
from itertools import chain, groupby, islice, repeat
from typing import Any, NamedTuple

import numpy as np
import torch

from ..data.errors import InputError
from ..data.input_set import InputSet, Rows, select
from ..data.limits import check_bytes
from ..data.pictures import PictureFiles
from .devices import fitting_batch_size
from .preprocessing import Preprocessing

PER_BATCH = {"text": 64, "clip": 64, "row": 4096}

Watch = Callable[[Any, np.ndarray], None]  # takes each picture or tensor, as stored and as preprocessed


class Batch(NamedTuple):
    """Inputs after the steps for one input. `rows` are their places among the inputs that were asked for."""

    rows: np.ndarray
    inputs: Any
    labels: np.ndarray


class GrowingTables:
    """Tables that fill batch by batch, in place: joining batches at the end would double the memory."""

    def __init__(self, expected_rows: int) -> None:
        self._room, self._filled = expected_rows, 0
        self._tables: dict[str, torch.Tensor] = {}
        self.irregular: set[str] = set()  # absent from some batch, or of another width there

    @property
    def tables(self) -> dict[str, torch.Tensor]:
        return {name: table[: self._filled] for name, table in self._tables.items()}

    def add(self, count: int, batch: dict[str, torch.Tensor]) -> None:
        """The first `count` rows of each tensor."""
        start, stop = self._filled, self._filled + count
        if not start:
            self._tables = {
                name: torch.zeros(0, values.shape[1], dtype=torch.promote_types(values.dtype, torch.float32))
                for name, values in batch.items()
            }
        if not start or stop > self._room:
            self._grow(self._room if stop <= self._room else stop + stop // 2)
        self.irregular |= batch.keys() ^ self._tables.keys()
        for name in batch.keys() & self._tables.keys():
            if batch[name].shape[1] == self._tables[name].shape[1]:
                self._tables[name][start:stop] = batch[name][:count]
            else:
                self.irregular.add(name)
        self._filled = stop

    def _grow(self, rows: int) -> None:
        row_bytes = sum(table.shape[1] * table.element_size() for table in self._tables.values())
        try:
            check_bytes(f"The trace of {rows:,} inputs", rows * row_bytes)
        except InputError as error:
            raise InputError(f"{error} Name fewer or narrower layers with --layers or --features.") from None
        for name, table in self._tables.items():
            self._tables[name] = table.new_zeros(rows, table.shape[1])
            self._tables[name][: self._filled] = table[: self._filled]
        self._room = rows


def sliced_batches(
    inputs: InputSet, device: torch.device, size: int | None, rows: Rows | None
) -> Iterator[Batch]:
    """Of a set that `needs_no_step`."""
    chosen = np.arange(len(inputs)) if rows is None else np.asarray(rows)
    size = size or PER_BATCH.get(inputs.kind) or _fitting(inputs.inputs[0], device)
    places = np.arange(len(chosen))
    if inputs.kind == "text":  # texts of like length need little padding
        places = np.argsort([-len(inputs.inputs[row]) for row in chosen], kind="stable")
    for part in _even_parts(places, size):
        yield Batch(part, select(inputs.inputs, chosen[part]), inputs.labels[chosen[part]])


def streamed_batches(
    inputs: InputSet,
    steps: Preprocessing,
    device: torch.device,
    size: int | None,
    rows: Rows | None,
    watch: Watch | None,
) -> Iterator[Batch]:
    def prepared() -> Iterator[tuple[int, np.ndarray, int]]:
        for place, (stored, label) in enumerate(inputs.read(rows)):
            ready = steps.of_one(stored, inputs.kind)
            if watch:
                watch(stored, ready)
            yield place, ready, label

    items = prepared()
    first = next(items)
    size, items = size or _fitting(first[1], device), chain([first], items)
    count = inputs.count if rows is None else len(rows)
    sizes = chain(map(len, _even_parts(np.arange(count or size), size)), repeat(size))
    while batch := list(islice(items, next(sizes))):
        if len(shapes := {each.shape for _, each, _ in batch}) > 1 and steps.function is None:
            raise InputError(f"The inputs differ in shape: {sorted(shapes)[:3]}. Resize them all.")
        for _, alike in groupby(batch, lambda item: (item[1].shape, item[1].dtype)):
            places, arrays, labels = zip(*alike, strict=True)
            yield Batch(np.array(places), np.stack(arrays), np.array(labels))


def _even_parts(places: np.ndarray, size: int) -> list[np.ndarray]:
    """No short last batch, since a dynamically quantised model's outputs depend on the batch."""
    return np.array_split(places, math.ceil(len(places) / size))


def needs_no_step(inputs: InputSet, steps: Preprocessing) -> bool:
    if steps.transform or not inputs.is_stored:
        return False
    if inputs.kind in PER_BATCH:
        return True
    if isinstance(inputs.inputs, list | PictureFiles):
        return False
    return inputs.kind != "image" or steps.shape_for(inputs.inputs[0]) == inputs.inputs.shape[1:]


def _fitting(one: np.ndarray, device: torch.device) -> int:
    channels = one.shape[-1] if one.dtype == np.uint8 else 3
    return fitting_batch_size(one.size // channels, device)
