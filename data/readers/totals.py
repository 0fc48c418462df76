"""The row of totals that people put below a table, and that must not count as an input."""

import re
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from .cells import as_floats, is_nested

WORDS = re.compile(
    r"(?i)\W*((grand|sub|macro|weighted|overall)\W?)?"
    r"(totals?|sum|mean|average|avg\.?|overall|accuracy|count|median|std|(?-i:max)|summe|gesamt|mittelwert"
    r"|moyenne)[\s:=*]*(\(.*\)\W*)?"  # with a full stop, "Average." is somebody's review
)
LAST_ROWS = 3  # a mean may have its deviation and a count below it
MOST_COLUMNS = 30  # that are looked at
FEWEST_ROWS = 5  # among fewer, a number may well be the sum of the others
CLOSE = 1e-4  # it allows for rounding in the file, and is about the chance that an input comes as close


class Totals(NamedTuple):
    place: int  # counted from the end
    sign: str


def totals_row(rows: pd.DataFrame) -> Totals | None:
    """A row near the end that says "Total" or the like, or that is mostly sums and means."""
    texts = [column for _, column in rows.items() if column.dtype.kind == "O"]
    numbers = {
        title: as_floats(cells).to_numpy()
        for title, cells in rows.iloc[:, :MOST_COLUMNS].items()
        if _ends_in_number(cells)
    }
    for place in range(-min(LAST_ROWS, 1 + len(rows) // 10), 0):
        for column in texts:
            cell = column.iloc[place]
            if isinstance(cell, str) and WORDS.fullmatch(cell) and (column == cell).sum() == 1:
                return Totals(place, f"{cell.strip()!r} is no input")
        summed = [title for title, values in numbers.items() if _is_total(values[place], values[:place])]
        if summed and 2 * len(summed) >= len(numbers):
            return Totals(place, f"{summed[0]} is the sum or the mean of the rows above")
    return None


def _ends_in_number(column: Any) -> bool:
    last = column.tail(1)
    return not is_nested(last) and bool(np.isfinite(as_floats(last)).all())


def _is_total(last: float, values: np.ndarray) -> bool:
    above = pd.Series(values).dropna()
    if len(above) < FEWEST_ROWS or np.isinf(above).any():
        return False
    total, spread = above.to_numpy().sum(), above.head(1000).std()
    is_near = abs(last - total) <= CLOSE * abs(total) or abs(last - total / len(above)) <= CLOSE * spread
    return is_near and not (above == last).any()
