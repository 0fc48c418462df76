"""A column's cells as names, numbers or truth values, however a spreadsheet spelled them."""

import re
import unicodedata
from decimal import Decimal
from typing import Any

import numpy as np
import pandas as pd

TRUTH: dict[str, bool] = {
    **dict.fromkeys(("true", "yes", "y", "1", "1.0", "pass"), True),
    **dict.fromkeys(("false", "no", "n", "0", "0.0", "fail"), False),
}
NO_LABEL = ("-1", "-1.0", "-100", "-100.0", "?")  # as Hugging Face, torch and Weka mark a withheld label
DECIMAL_COMMA = r"-?(?:\d+,(?:\d{1,2}|\d{4,})|(?:0|\d{4,}),\d+)(?:[eE][-+]?\d+)?"  # 1,234 could be 1234
EXACT_UP_TO = 2**53  # past this, floating point merges whole numbers
FEW_VALUES = 50  # so few numbers with a last decimal of 0, such as 2.10, are names


def distinct_names(column: Any) -> tuple[np.ndarray, list[str]]:
    """Each cell's place among the column's distinct names, or -1 if it is empty, and those names."""
    codes, values = pd.factorize(column)
    names = [_name(value) for value in values.tolist()]
    places = {name: place for place, name in enumerate(dict.fromkeys(filter(None, names)))}
    return np.array([*(places.get(name, -1) for name in names), -1])[codes], list(places)


def _name(value: object) -> str:
    if isinstance(value, Decimal):
        return format(value.normalize(), "f")
    name = str(int(value) if isinstance(value, float) and value.is_integer() else value)
    return unicodedata.normalize("NFC", name.strip())


def is_withheld(labels: Any, classes: tuple[str, ...] = ()) -> np.ndarray:
    """Which labels are empty, or a mark for "no label" that is none of the `classes`."""
    marks = [mark for mark in NO_LABEL if mark.removesuffix(".0") not in classes]
    return np.asarray(labels.isna() | labels.astype(str).str.strip().isin(["", *marks]))


def as_floats(column: Any) -> Any:
    """NaN where a cell is no number, or could be two. 50% is 0.5, and TRUE is 1."""
    if pd.api.types.is_numeric_dtype(column):
        return column.astype(float)
    text = column.astype("string[pyarrow]")
    try:
        return text.astype("float64[pyarrow]").astype(float)
    except ValueError:
        text = text.str.replace("[\\s\u00a0\u202f]", "", regex=True).str.replace("\N{MINUS SIGN}", "-")
    digits = text.str.removesuffix("%")
    if digits.str.fullmatch(DECIMAL_COMMA).any():
        digits = digits.str.replace(",", ".")
    numbers: Any = pd.to_numeric(digits, errors="coerce")
    numbers = numbers.astype(float).fillna(text.str.lower().map(TRUTH).astype(float))
    return numbers / np.where(text.str.endswith("%").fillna(False), 100, 1)


def typed(column: Any) -> Any:
    """Numbers, if that changes no cell's meaning. 007, the version 2.10 and a long id stay text."""
    filled = column.mask(column.isin(["NA", "N/A", "n/a", "#N/A", "nan", "NaN", "null", "NULL", "?", "-"]))
    if not re.fullmatch(r"(?i)[-+\d.,e]+", str(first_cell(filled))):
        return column
    if column.str.fullmatch("0|-?[1-9][0-9]{0,17}", na=False).all():
        return column.astype("string[pyarrow]").astype("int64[pyarrow]").astype("int64")
    numbers, spellings = as_floats(filled), filled.nunique()
    is_code = filled.str.match(r"0\d").any() or numbers.abs().max() >= EXACT_UP_TO
    is_version = spellings <= FEW_VALUES and filled.str.fullmatch(r"\d+\.[1-9]0").any()
    changes = numbers.count() < filled.count() or numbers.nunique() < spellings
    return column if is_code or is_version or changes else numbers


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
