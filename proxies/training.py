"""The training trace that proxies learn from."""

from collections.abc import Callable, Hashable
from typing import Any, TypeVar

from ..data import InputError, Trace
from ..data.errors import UndefinedError

T = TypeVar("T")


class Training:
    """A training trace, and the work on it that several proxies have in common."""

    def __init__(self, trace: Trace, device: str) -> None:
        self.trace = trace
        self.device = device if device == "cpu" else _with_float64(device)
        self._shared: dict[tuple[Any, ...], Any] = {}

    def shared(self, build: Callable[..., T], *options: Hashable) -> T:
        """`build(self, *options)`, worked out once, even if it turns out to be undefined."""
        if (build, options) not in self._shared:
            try:
                self._shared[build, options] = build(self, *options)
            except UndefinedError as error:
                self._shared[build, options] = UndefinedError(*error.args)  # without the frames' arrays
        if isinstance(found := self._shared[build, options], UndefinedError):
            raise UndefinedError(*found.args)
        return found


def _with_float64(device: str) -> str:
    """This device, or the CPU in place of one that works but has no float64, such as Apple's GPU."""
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
