"""The timer that the benchmarks share."""

from collections.abc import Callable
from timeit import default_timer, timeit


def best_times(
    *jobs: Callable[[], object], repeats: int = 3, timer: Callable[[], float] = default_timer
) -> list[float]:
    """Each job's least time in seconds. The jobs take turns, so that a busy spell hits all."""
    rounds = [
        [timeit(job, setup="gc.enable()", timer=timer, number=1) for job in jobs] for _ in range(repeats)
    ]
    return [min(times) for times in zip(*rounds, strict=True)]
