"""Progress for the work of a proxy that takes long."""

import multiprocessing
import threading

from tqdm import tqdm

from ..data.progress import progress_bar

_DELAY = 10  # seconds


def slow_work_bar(description: str, total: float, quiet: bool = False) -> tqdm:
    """Shows nothing for quick work, on a worker, or below another bar, which already says how far it is."""
    worker = multiprocessing.parent_process() or threading.current_thread() is not threading.main_thread()
    bar = progress_bar(description, 0 if quiet or worker else total, _DELAY)
    if bar.pos:
        bar.close()
    return bar
