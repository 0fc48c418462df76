"""Progress and time left, on standard error."""

import multiprocessing
import sys
import threading

from tqdm import tqdm

_SLOW_SECONDS = 10


def progress_bar(description: str, total: float, delay: float = 0) -> tqdm:
    """`total` is in units of work, so that unequal tasks still give a fair time left.

    Work that ends within `delay` seconds shows nothing.
    """
    live = sys.stderr.isatty()
    return tqdm(
        desc=description,
        total=total * (1 + 1e-9),  # rounding must not carry the sum of the tasks past it
        disable=not total,
        delay=delay,
        smoothing=0,
        mininterval=0.2 if live else 10,
        bar_format="{desc} {percentage:3.0f}% |{bar:20}| {elapsed} gone, {remaining} left",
    )


def slow_work_bar(description: str, total: float, quiet: bool = False) -> tqdm:
    """Shows nothing for quick work, on a worker, or below another bar, which already says how far it is."""
    worker = multiprocessing.parent_process() or threading.current_thread() is not threading.main_thread()
    bar = progress_bar(description, 0 if quiet or worker else total, _SLOW_SECONDS)
    if bar.pos:
        bar.close()
    return bar
