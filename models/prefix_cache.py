"""Compute a frozen prefix once for each set of inputs, in files that all workers of a machine share."""

import math
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from filelock import Timeout
from torch import nn

from ..data import cache
from ..data.errors import NotApplicableError
from ..data.examples import Examples
from ..data.files import locked
from ..data.hashing import digest
from .predictor import Predictor
from .preprocessing import PLAIN, Preprocessing, chosen_steps
from .splitting import TRIAL_ROWS, Split, Tail, split_model
from .user_code import code_digest

MEMORY_BYTES = 2**28  # a larger set stays on disk, and is read batch by batch
ROWS_PER_PART, MOST_PARTS = 256, 64  # a part is a file that one worker fills, and all of them keep open


class StoredRows:
    """Some rows of an array that lies in several parts. Texts are padded with NaN to the longest part."""

    def __init__(self, parts: Sequence[np.ndarray], rows: np.ndarray) -> None:
        self._parts, self._rows = parts, rows
        self._starts = np.cumsum([0, *map(len, parts)])
        self.shape = (len(rows), *max(part.shape[1:] for part in parts))

    def __len__(self) -> int:
        return len(self._rows)

    def __getitem__(self, chosen: Any) -> np.ndarray:
        rows = self._rows[chosen]
        if rows.ndim == 0:
            return self[[chosen]][0]
        values = np.empty((len(rows), *self.shape[1:]), np.float32)
        owners = np.searchsorted(self._starts, rows, "right") - 1
        for owner in np.unique(owners):
            _place(values, owners == owner, self._parts[owner][rows[owners == owner] - self._starts[owner]])
        return values


def split_for(model: nn.Module, examples: Examples, steps: Preprocessing, device: torch.device) -> Split:
    """As `split_model`, tried on a few of the examples: of texts, from the longest to the shortest."""
    whole, _ = examples.origin
    rows = np.linspace(0, len(whole) - 1, TRIAL_ROWS).astype(int)
    if whole.kind == "text":
        rows = np.argsort([-len(text) for text in whole.inputs], kind="stable")[rows]
    return split_model(model.to(device), steps.of_batch(whole.inputs[rows], device))


def is_partly_frozen(model: nn.Module) -> bool:
    return len({parameter.requires_grad for parameter in model.parameters()}) > 1


def from_the_cut(
    model: nn.Module, examples: Examples, steps: Preprocessing, device: torch.device
) -> tuple[nn.Module, Examples, Preprocessing]:
    """Return the model's tail, its cached inputs and no steps or, where that cannot be, the arguments."""
    if not is_partly_frozen(model):
        return model, examples, steps
    predictor, (whole, rows) = Predictor(model, steps, device=device), examples.origin
    try:
        split = split_for(model, examples, steps, device)
        stored = StoredRows(_parts(split, whole, predictor), rows)
    except NotApplicableError:
        return model, examples, steps
    fits = 4 * math.prod(stored.shape) <= MEMORY_BYTES
    if len(stored.shape) == 4:  # the tail has convolutions
        predictor.in_quickest_layout(whole)
    return Tail(model, split), examples._with(inputs=stored[:] if fits else stored, kind="tensor"), PLAIN


def _parts(split: Split, examples: Examples, predictor: Predictor) -> list[np.ndarray]:
    count = min(math.ceil(len(examples) / ROWS_PER_PART), MOST_PARTS)
    # The user's function counts by its identity, which was taken before it could change its own state.
    steps = chosen_steps(predictor.preprocessing) | {"function": predictor.preprocessing.identity}
    key = digest(split.key(predictor.network), code_digest(steps), examples.digest, predictor.device.type)
    shares = {
        digest(key, n, count): rows for n, rows in enumerate(np.array_split(np.arange(len(examples)), count))
    }
    try:
        folder = cache.folder("prefixes")
        if not all(cache.find("prefixes", each) for each in shares):
            if split.bytes_per_input * len(examples) > cache.size_limit():
                raise NotApplicableError("the frozen part's output does not fit into the cache")
            # Workers first take the parts that no other is at, and then wait for the rest.
            for seconds in (0, -1):
                for each, rows in shares.items():
                    with suppress(Timeout), locked(folder / f"{each}.lock", seconds):
                        if not cache.find("prefixes", each):
                            cache.write("prefixes", each, partial(_save, split, examples, predictor, rows))
        return [np.load(folder / each, "r") for each in shares]
    except OSError as error:
        cache.warn_of(error)
        raise NotApplicableError("the cache cannot be used") from error


def _save(split: Split, examples: Examples, predictor: Predictor, rows: np.ndarray, path: Path) -> None:
    predictor = predictor.in_quickest_layout(examples)
    with predictor.running():
        found = [
            (batch.rows, split.prefix(predictor.network, predictor.ready(batch.inputs)).float().cpu().numpy())
            for batch in predictor.batches(examples, rows)
        ]
    part = np.empty((len(rows), *max(values.shape[1:] for _, values in found)), np.float32)
    for places, values in found:
        _place(part, places, values)
    with path.open("wb") as file:
        np.save(file, part)


def _place(array: np.ndarray, rows: np.ndarray, values: np.ndarray) -> None:
    if values.shape[1:] != array.shape[1:]:  # texts shorter than the longest
        array[rows, values.shape[1] :] = np.nan
    array[rows, : values.shape[1]] = values
