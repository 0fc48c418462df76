"""The timer that the benchmarks share."""

from collections.abc import Callable
from timeit import timeit


def best_times(*jobs: Callable[[], object], repeats: int = 3) -> list[float]:
    """Each job's least wall time in seconds. The jobs take turns, so that a busy spell hits them all."""
    rounds = [[timeit(job, setup="gc.enable()", number=1) for job in jobs] for _ in range(repeats)]
    return [min(times) for times in zip(*rounds, strict=True)]
