"""Choose a device, put inputs on it, and know its precision, its room and its faults."""

import copy
import errno
import re
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from itertools import chain

import numpy as np
import torch
from torch import nn

from ..data.errors import InputError, describe

CPU_PIXELS = 2**18  # in a batch; more would leave the processor's cache
BYTES_PER_PIXEL = 4096  # eight times what two layers of 64 channels hold at full resolution
FEWEST_PER_BATCH, MOST_PER_BATCH = 8, 4096

_OUT_OF_MEMORY = re.compile(
    "out of (shared )?memory|can't allocate memory|not enough memory|_ALLOC_FAILED|bad_alloc|signal: Killed"
)
_BROKEN_DEVICE = re.compile(
    "(CUDA|HIP)( driver)? error|device-side assert|CUDNN_STATUS_(EXECUTION_FAILED|INTERNAL|NOT_INITIALIZED)"
)


class NoDeviceError(InputError):
    """This machine lacks the device."""


def pick_device(name: str | torch.device | None = None) -> torch.device:
    """The named device, or else CUDA where there is one."""
    if name is None:
        name = "cuda" if torch.cuda.is_available() else "cpu"
    try:
        return torch.empty(0, device=name).device
    except (RuntimeError, AssertionError, ImportError) as error:
        raise NoDeviceError(f"Device {name} cannot be used: {str(error).splitlines()[0]}") from error


def on_device(model: nn.Module, device: torch.device) -> nn.Module:
    """The model if it is there already, and otherwise a copy."""
    if all(tensor.device == device for tensor in chain(model.parameters(), model.buffers())):
        return model
    # Pruning and weight_norm keep computed weights, which torch refuses to copy.
    computed = [t for part in model.modules() for t in vars(part).values() if isinstance(t, torch.Tensor)]
    return copy.deepcopy(model, {id(t): t.detach().to(device) for t in computed if not t.is_leaf}).to(device)


def to_device(inputs: np.ndarray, device: torch.device) -> torch.Tensor:
    return torch.from_numpy(np.require(inputs, requirements=["C", "W"])).to(device)


def model_input(batch: torch.Tensor, layout: torch.memory_format = torch.contiguous_format) -> torch.Tensor:
    """uint8 NHWC images become NCHW pixel / 255. Other inputs are already what the model takes."""
    if batch.dtype != torch.uint8:
        return batch
    return batch.permute(0, 3, 1, 2).to(torch.float32, memory_format=layout).div_(255)


@contextmanager
def full_precision(device: str | torch.device) -> Iterator[None]:
    """Compute float32 in full on this device: no TF32, which is cuDNN's default, no bfloat16, no autocast.

    Afterwards the caller's settings are as they were, and those that were inherited still are.
    """
    # The public attributes cannot set mkldnn's own level.
    read, write = torch._C._get_fp32_precision_getter, torch._C._set_fp32_precision_setter
    kind = torch.device(device).type
    backend = "cuda" if kind == "cuda" else "mkldnn"
    operations = [(backend, operation) for operation in ("matmul", "conv", "rnn")]
    with ExitStack() as undo:
        if any(read(*operation) not in ("none", "ieee") for operation in operations):
            if kind == "cuda":
                undo.enter_context(_allowing_cudnn_flags())
            # From the top down, so a level that still differs has a value of its own.
            for level in [("generic", "all"), (backend, "all"), *operations]:
                if (own := read(*level)) != "ieee":
                    undo.callback(write, *level, own)
                    write(*level, "ieee")
        if torch.amp.is_autocast_available(kind):
            undo.enter_context(torch.autocast(kind, enabled=False))
        yield


@contextmanager
def _allowing_cudnn_flags() -> Iterator[None]:
    """`cudnn.flags()` reads an older switch for TF32, which raises once the newer ones contradict it.

    Setting that switch would cut the newer ones off from their defaults for good, so only its reading is
    replaced.
    """
    read, was_read = torch._C._get_cudnn_allow_tf32, False
    try:
        allowed = read()
    except RuntimeError:  # the caller's own settings contradict it already
        allowed = False

    def never() -> bool:
        nonlocal was_read
        was_read = True
        return False

    torch._C._get_cudnn_allow_tf32 = never
    try:
        yield
    finally:
        torch._C._get_cudnn_allow_tf32 = read
        if was_read and allowed:  # `flags()` has put back what it read
            torch._C._set_cudnn_allow_tf32(True)


def forked_generators(device: torch.device) -> AbstractContextManager[None]:
    """Afterwards the CPU's generator and this device's are as they were. No other device is started."""
    if device.type == "cpu":
        return torch.random.fork_rng([])
    return torch.random.fork_rng([device], device_type=device.type)


def fitting_batch_size(pixels: int, device: torch.device) -> int:
    """How many inputs of this many pixels to run at once, without gradients.

    It follows a GPU's whole memory and not what is free, so that a run repeats exactly.
    """
    room = CPU_PIXELS
    if device.type == "cuda":
        room = torch.cuda.get_device_properties(device).total_memory // BYTES_PER_PIXEL
    elif device.type == "mps":
        room = torch.mps.recommended_max_memory() // BYTES_PER_PIXEL
    return min(max(room // max(pixels, 1), FEWEST_PER_BATCH), MOST_PER_BATCH)


def machine_fault(error: BaseException | None) -> str | None:
    """One sentence if this error, or one that caused it, is a lack of room or a fault of the device."""
    if error is None:
        return None
    if isinstance(error, NoDeviceError):
        return str(error)
    line = describe(error).splitlines()[0].rstrip(":. ")
    if isinstance(error, MemoryError | torch.OutOfMemoryError) or (
        isinstance(error, RuntimeError) and _OUT_OF_MEMORY.search(line)
    ):
        return f"The machine ran out of memory ({line}). Use a smaller batch size, or fewer workers."
    if isinstance(error, RuntimeError) and _BROKEN_DEVICE.search(line):
        return f"The device failed ({line}). If the cause is in the code, --device cpu will name it."
    if isinstance(error, OSError) and error.errno in (errno.ENOMEM, errno.ENOSPC, errno.EMFILE):
        return f"The machine ran out of room ({line})."
    return machine_fault(error.__cause__ or error.__context__)
