"""Matrix products on the user's device. On the CPU they are NumPy's, which are quicker than torch's."""

from typing import Any

import numpy as np

from ..data import InputError


def with_float64(device: str) -> str:
    """This device, or the CPU in place of one that works but has no float64, such as Apple's GPU."""
    if device == "cpu":
        return device
    import torch

    try:
        one = torch.ones(1, device=device)
        one.item()
    except (RuntimeError, AssertionError, ImportError) as error:  # a CPU-only torch asserts
        raise InputError(f"Proxies cannot use the device {device!r}. Try 'cpu' or 'cuda'.") from error
    try:
        one.double()
    except (TypeError, RuntimeError):
        return "cpu"
    return device


def on_device(array: np.ndarray, device: str) -> Any:
    """The array itself on the CPU, and a tensor elsewhere."""
    if device == "cpu":
        return array
    import torch

    return torch.from_numpy(array).to(device)


def products(first: np.ndarray, second: np.ndarray, device: str) -> Any:
    """Each row of `first` times each row of `second`, in their full precision."""
    if device == "cpu":
        with np.errstate(over="ignore", invalid="ignore"):
            return first @ second.T
    from ..models.devices import full_precision

    with full_precision(device):
        return on_device(first, device) @ on_device(second, device).T
