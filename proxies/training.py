"""The training trace that proxies learn from."""

from collections.abc import Callable, Hashable
from typing import Any, TypeVar

from ..data import Trace
from ..data.errors import UndefinedError
from .devices import with_float64

T = TypeVar("T")


class Training:
    """A training trace, and the work on it that several proxies have in common."""

    def __init__(self, trace: Trace, device: str) -> None:
        self.trace = trace
        self.device = with_float64(device)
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
