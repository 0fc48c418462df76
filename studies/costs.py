"""What each proxy costs on its own: to fit it and to score the clean test set, once the traces exist."""

import time
import tracemalloc
import weakref
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
import pandas as pd
import torch
from threadpoolctl import threadpool_limits
from torch.overrides import TorchFunctionMode

from ..data import Trace
from ..proxies import Proxy


def measure_costs(proxies: Iterable[Proxy], train: Trace, test: Trace) -> pd.DataFrame:
    """Seconds of one core, so that a busy machine changes little, and peak megabytes beyond the traces."""
    rows = []
    for each in proxies:

        def work(each: Proxy = each) -> None:
            each.fit(train).on(test)([np.arange(len(test))])

        megabytes = _peak_bytes(work) / 1e6  # first, so that the timed run finds everything imported
        rows.append({"proxy": each.name, "seconds": one_core_seconds(work), "megabytes": megabytes})
    return pd.DataFrame(rows)


def one_core_seconds(work: Callable[[], Any]) -> float:
    threads = torch.get_num_threads()
    with threadpool_limits(1):
        torch.set_num_threads(1)
        try:
            start = time.thread_time()
            work()
            return time.thread_time() - start
        finally:
            torch.set_num_threads(threads)


def _peak_bytes(work: Callable[[], Any]) -> int:
    """NumPy's peak plus torch's, which is an upper bound on their joint peak."""
    tracemalloc.start()
    try:
        with _TensorMemory() as tensors:
            work()
        return tracemalloc.get_traced_memory()[1] + tensors.peak
    finally:
        tracemalloc.stop()


class _TensorMemory(TorchFunctionMode):
    """tracemalloc does not see torch's allocator."""

    def __init__(self) -> None:
        super().__init__()
        self._alive: weakref.WeakKeyDictionary[Any, int] = weakref.WeakKeyDictionary()
        self.peak = 0

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: tuple = (), kwargs: dict | None = None
    ) -> Any:
        result = func(*args, **(kwargs or {}))
        if isinstance(result, torch.Tensor):
            storage = result.untyped_storage()
            if storage.resizable() and storage not in self._alive:  # one that NumPy owns is not resizable
                self._alive[storage] = storage.nbytes()
                self.peak = max(self.peak, sum(self._alive.values()))
        return result
