"""A column's cells as names, numbers or truth values, however a spreadsheet spelled them."""

from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd

from ..classes import NO_VALUE

TRUTH: dict[str, bool] = {
    **dict.fromkeys(("true", "yes", "y", "1"), True),
    **dict.fromkeys(("false", "no", "n", "0"), False),
}


def distinct_names(column: Any) -> tuple[np.ndarray, list[str]]:
    """Each cell's place among the column's distinct names, or -1 if it is empty, and those names."""
    codes, values = pd.factorize(column)
    names = [str(int(v) if isinstance(v, float) and v.is_integer() else v).strip() for v in values.tolist()]
    places = {name: place for place, name in enumerate(dict.fromkeys(filter(None, names)))}
    return np.array([*(places.get(name, -1) for name in names), -1])[codes], list(places)


def is_withheld(labels: Any) -> Any:
    """Which labels are empty, or the -1 that stands for none."""
    return labels.isna() | labels.astype(str).isin(["-1", "-1.0", "", "?"])


def as_floats(column: Any) -> Any:
    """NaN where a cell is no number. A comma is a decimal comma, and 50% is 0.5."""
    if pd.api.types.is_numeric_dtype(column):
        return column.astype(float)
    text = column.astype("string[pyarrow]").str.replace("[\\s\u00a0\u202f]", "", regex=True)
    digits = text.str.removesuffix("%").str.replace(",", ".").str.replace("\N{MINUS SIGN}", "-")
    numbers: Any = pd.to_numeric(digits, errors="coerce")
    return numbers.astype(float) / np.where(text.str.endswith("%").fillna(False), 100, 1)


def typed(column: Any) -> Any:
    """Numbers if every filled cell is one. Codes such as 007 stay text, and so does the ambiguous 1,234."""
    column = column.fillna("")
    if len(column) and column.str.fullmatch("0|[1-9][0-9]{0,17}").all():  # a million ids parse slowly below
        return column.astype("string[pyarrow]").astype("int64[pyarrow]").astype("int64")
    numbers = column.mask(column.str.fullmatch(rf"(?:{NO_VALUE}|na)?", case=False))
    if has_decimal_commas(column):
        numbers = numbers.str.replace(",", ".")
    if numbers.notna().any() and not column.str.match(r"0\d").any():
        with suppress(ValueError):
            return pd.to_numeric(numbers)
    return column.mask(column == "")


def has_decimal_commas(column: Any) -> bool:
    return column.str.fullmatch(r"-?\d+,(?:\d{1,2}|\d{4,})").any() and not column.str.contains(r"\.").any()


def first_cell(column: Any) -> Any:
    """The first that is filled, or None."""
    filled = column.notna().to_numpy()
    return column.iloc[filled.argmax()] if filled.any() else None


def is_nested(column: Any) -> bool:
    if column.dtype != object and not isinstance(column.dtype, pd.ArrowDtype):
        return False
    return isinstance(cell := first_cell(column), bytes) or not pd.api.types.is_scalar(cell)


def stripped(column: Any) -> Any:
    """Texts without the spaces around them, and gaps where nothing else is left."""
    texts = column.str.strip()
    return texts.mask(texts == "")
