"""Cut a set into batches, holding one at a time."""

from collections.abc import Callable, Iterator
from itertools import groupby, islice
from typing import Any

import numpy as np
import torch

from ..data.errors import InputError
from ..data.input_set import InputSet, Rows, select
from .devices import fitting_batch_size
from .preprocessing import Preprocessing
from .recorder import FIRST_BATCH

PER_BATCH = {"text": 64, "row": 4096}

Watch = Callable[[Any, np.ndarray], None]  # takes each picture or tensor, as stored and as preprocessed


def batches(
    inputs: InputSet,
    preprocessing: Preprocessing,
    device: torch.device,
    size: int | None = None,
    rows: Rows | None = None,
    watch: Watch | None = None,
) -> Iterator[tuple[Any, np.ndarray]]:
    """Yield inputs after the steps for one input, with their labels. The first batch is short."""
    if _needs_no_step(inputs, preprocessing, watch):
        chosen = np.arange(len(inputs)) if rows is None else np.asarray(rows)
        size = size or PER_BATCH.get(inputs.kind) or _fitting(inputs.inputs[0], device)
        for part in np.split(chosen, range(FIRST_BATCH, len(chosen), size)):
            yield select(inputs.inputs, part), inputs.labels[part]
        return

    def prepared() -> Iterator[tuple[np.ndarray, int]]:
        for stored, label in inputs.read(rows):
            ready = preprocessing.of_one(stored, inputs.kind)
            if watch:
                watch(stored, ready)
            yield ready, label

    items, step = prepared(), FIRST_BATCH
    while batch := list(islice(items, step)):
        if len(shapes := {each.shape for each, _ in batch}) > 1 and preprocessing.function is None:
            raise InputError(f"The inputs differ in shape: {sorted(shapes)[:3]}. Resize them all.")
        for _, alike in groupby(batch, lambda item: item[0].shape):
            arrays, labels = zip(*alike, strict=True)
            yield np.stack(arrays), np.array(labels)
        step = size or _fitting(batch[0][0], device)


def _needs_no_step(inputs: InputSet, preprocessing: Preprocessing, watch: Watch | None) -> bool:
    if watch or preprocessing.transform or not inputs.is_stored:
        return False
    if inputs.kind == "image" and isinstance(inputs.inputs, np.ndarray):
        return preprocessing.shape_for(inputs.inputs[0]) == inputs.inputs.shape[1:]
    return inputs.kind in PER_BATCH or isinstance(inputs.inputs, np.ndarray)


def _fitting(one: np.ndarray, device: torch.device) -> int:
    return fitting_batch_size(one.size // (one.shape[-1] if one.dtype == np.uint8 else 3), device)
