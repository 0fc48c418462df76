"""What each proxy costs on its own: to fit it and to score the clean test set, once the traces exist."""

import time
import tracemalloc
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
import pandas as pd
import torch
from threadpoolctl import threadpool_limits

from ..data import Trace
from ..proxies import Proxy


def measure_costs(proxies: Iterable[Proxy], train: Trace, test: Trace) -> pd.DataFrame:
    """Seconds of one core, so that a busy machine changes little, and peak megabytes beyond the traces.

    tracemalloc does not see torch's memory, so a proxy that may use torch gets no megabytes.
    """
    rows = []
    for each in proxies:

        def work(each: Proxy = each) -> None:
            each.fit(train).on(test)([np.arange(len(test))])

        # Memory comes first, so that the timed run finds everything imported.
        megabytes = _peak_bytes(work) / 1e6 if each.is_built_in and "features" not in each.reads else np.nan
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
    tracemalloc.start()
    try:
        work()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
