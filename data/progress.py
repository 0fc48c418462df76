"""Progress and time left, on standard error."""

import sys

from tqdm import tqdm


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
