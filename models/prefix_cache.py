"""Compute a frozen prefix once for each set of inputs, in files that all workers of a machine share."""

from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from filelock import FileLock, Timeout
from torch import nn

from ..data.errors import NotApplicableError
from ..data.examples import Examples
from ..data.files import cache_dir, drop_oldest
from ..data.hashing import digest
from .predictor import Predictor
from .preprocessing import PLAIN, Preprocessing
from .splitting import Split, split_model

CACHE_BYTES = 32 * 2**30  # on disk, for all sets together
MEMORY_BYTES = 2**28  # a larger set stays on disk, and is read batch by batch
PARTS = 16


@dataclass(frozen=True)
class OnDisk:
    """Some rows of a cached array."""

    array: np.ndarray
    rows: np.ndarray

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, rows: Any) -> np.ndarray:
        return np.array(self.array[self.rows[rows]])


def split_for(
    model: nn.Module, examples: Examples, steps: Preprocessing, device: torch.device
) -> Split | None:
    """As `split_model`, tried on two of the examples: of texts, the longest and the shortest."""
    if all(parameter.requires_grad for parameter in model.parameters()):
        return None
    whole, _ = examples.origin
    rows = np.array([0, len(whole) - 1])
    if whole.kind == "text":
        rows = np.argsort([-len(text) for text in whole.inputs], kind="stable")[rows]
    return split_model(model.to(device), steps.of_batch(whole.inputs[rows], device), len(rows))


def from_the_cut(
    model: nn.Module, examples: Examples, steps: Preprocessing, device: torch.device
) -> tuple[nn.Module, Examples, Preprocessing]:
    """Return the model's tail, its cached inputs and no steps or, where that cannot be, the arguments."""
    with suppress(NotApplicableError):
        if split := split_for(model, examples, steps, device):
            whole, rows = examples.origin
            cached = OnDisk(_filled(split, whole, steps, device), rows)
            fits = len(rows) * cached.array[0].nbytes <= MEMORY_BYTES
            return split.tail, examples._with(inputs=cached[:] if fits else cached, kind="tensor"), PLAIN
    return model, examples, steps


def _filled(split: Split, examples: Examples, steps: Preprocessing, device: torch.device) -> np.ndarray:
    predictor = Predictor(split.model, steps, device=device)

    def computed(rows: np.ndarray) -> np.ndarray:
        with predictor.running():
            return split.prefix(predictor.ready(examples.inputs[rows])).float().cpu().numpy()

    path = cache_dir() / "prefixes" / f"{digest(split.key, examples.digest, device.type)}.npy"
    path.parent.mkdir(parents=True, exist_ok=True)
    batches = [batch.rows for batch in predictor.batches(examples)]
    with FileLock(path.with_suffix(".lock")):
        if not path.exists():
            shape = list(computed(batches[0][:1]).shape[1:])
            if examples.kind == "text" and len(shape) == 2:
                shape[0] = max(
                    steps.of_batch(examples.inputs[r], device)["input_ids"].shape[1] for r in batches
                )
            _create(path, (len(examples), *shape))
        path.touch()
        array = np.load(path, "r+")
    # Workers first take the parts that no other is at, and then wait for the rest.
    for patience in (0, -1):
        for part in range(PARTS):
            done = path.with_suffix(f".{part}.done")
            with suppress(Timeout), FileLock(path.with_suffix(f".{part}.lock"), patience):
                if not done.exists():
                    for rows in batches[part::PARTS]:
                        _store(array, rows, computed(rows))
                    array.flush()
                    done.touch()
    return array


def _create(path: Path, shape: tuple[int, ...]) -> None:
    if (size := 4 * np.prod(shape, dtype=float)) > CACHE_BYTES:
        raise NotApplicableError(f"the frozen part's output is over {CACHE_BYTES // 2**30} GiB")
    with suppress(OSError):  # another worker may be at it too
        drop_oldest(path.parent.glob("*.npy"), int(CACHE_BYTES - size))
    for mark in path.parent.glob(f"{path.stem}.*.done"):
        mark.unlink()
    np.lib.format.open_memmap(partial := path.with_suffix(".new"), "w+", np.float32, shape).flush()
    partial.replace(path)


def _store(array: np.ndarray, rows: np.ndarray, values: np.ndarray) -> None:
    if values.shape[1:] != array.shape[1:]:  # texts shorter than the longest
        array[rows, values.shape[1] :] = np.nan
    array[rows, : values.shape[1]] = values
