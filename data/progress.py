"""Progress and time left, on standard error."""

import io
import multiprocessing
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

from tqdm import tqdm

TICK, TERMINAL_DELAY, LOG_INTERVAL, LONGEST_SILENCE = 1, 2, 15, 30  # seconds

_shown: list[tqdm] = []  # the latest bar that is not silent


def progress_bar(description: str, total: float | None) -> tqdm:
    """`total` is in units of work, so that unequal tasks still give a fair time left. None is unknown.

    It shows nothing for a short step, on a worker, or below another bar, which already says how far it is.
    """
    on_worker = multiprocessing.parent_process() or threading.current_thread() is not threading.main_thread()
    live = sys.stderr.isatty()
    share = "{percentage:3.0f}% |{bar:20}|" if live else "{percentage:.0f}%,"
    state = share + " {elapsed} gone, {remaining} left" if total else "{n:,.0f} done, {elapsed} gone"
    bar = (tqdm if live else _PlainLines)(
        desc=description,
        total=total and total * (1 + 1e-9),  # rounding must not carry the sum of the tasks past it
        disable=total == 0 or bool(on_worker),
        file=sys.stderr if live else io.StringIO(),
        delay=TERMINAL_DELAY if live else LOG_INTERVAL,
        mininterval=0.2 if live else LOG_INTERVAL,
        miniters=0,
        smoothing=0,
        bar_format="{desc}: " + state,
    )
    if bar.pos:
        bar.close()
    if not bar.disable:
        _shown[:] = [bar]
    return bar


@contextmanager
def signs_of_life() -> Iterator[None]:
    """Keep a bar's clock going during one long task, and say something in a long step that has no bar."""
    ended = threading.Event()

    def tick() -> None:
        start = last_sign = time.monotonic()
        while not ended.wait(TICK):
            if _shown and not _shown[0].disable:
                _shown[0].update(0)
                last_sign = time.monotonic()
            elif time.monotonic() - last_sign >= LONGEST_SILENCE:
                last_sign = time.monotonic()
                print(f"Still working: {tqdm.format_interval(last_sign - start)} gone", file=sys.stderr)

    threading.Thread(target=tick, daemon=True).start()
    try:
        yield
    finally:
        ended.set()


class _PlainLines(tqdm):
    """For a log, which cannot redraw a line."""

    _last = ""

    def display(self, msg: str | None = None, pos: int | None = None) -> None:
        if (line := str(self)) != self._last:
            print(line, file=sys.stderr, flush=True)
        self._last = line
