"""Tables as CSV text that is safe to open in a spreadsheet."""

import re
from typing import Any

import pandas as pd

# Text that has apostrophes of its own gets one more, so that taking one away always restores it.
_FORMULA = re.compile(r"'*(?:\s*[=+\-@]|[\t\r])")


def to_csv(frame: pd.DataFrame) -> str:
    """The columns, without the index. Text that a spreadsheet would run gets a leading apostrophe."""
    safe = frame.copy()
    for position, dtype in enumerate(frame.dtypes):
        if not pd.api.types.is_numeric_dtype(dtype):
            cells = [_as_text(cell) for cell in frame.iloc[:, position]]
            safe.isetitem(position, pd.Series(cells, dtype=object).to_numpy())
    # With "\n" alone as the line ending, Python before 3.13 leaves a cell that holds "\r" unquoted.
    return safe.rename(columns=_as_text).to_csv(index=False, lineterminator="\r\n")


def unguarded(rows: Any) -> Any:
    """Cells that `to_csv` wrote, without the apostrophes that it added."""
    return rows.replace(rf"^'(?={_FORMULA.pattern})", "", regex=True)


def _as_text(cell: Any) -> Any:
    return f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell
