"""JSON files: one object on each line, a list of objects, or a DataFrame as pandas and MLflow save it."""

import json
from pathlib import Path
from typing import Any

import pandas as pd

from ..errors import InputError
from ..limits import MAX_CSV_BYTES, check_bytes
from .cells import typed
from .delimited_files import open_text
from .tables import FrameTable


def json_table(path: Path, name: str) -> FrameTable:
    """Its rows go by the numbers of their lines, or by their places in the list."""
    check_bytes(name, path.stat().st_size, MAX_CSV_BYTES)
    with open_text(path) as file:
        text = file.read(MAX_CSV_BYTES + 1)
    check_bytes(name, len(text), MAX_CSV_BYTES)
    try:
        listed, index = _records(json.loads(text))
        unit, records = "row", dict(enumerate(listed))
    except (ValueError, TypeError, RecursionError) as error:
        if not text.lstrip().partition("\n")[0].rstrip().endswith("}"):
            raise InputError(f"{name} is not a table in JSON: {error}") from error
        lines, index = enumerate(text.split("\n"), 1), None
        unit, records = "line", {number: _parsed(line) for number, line in lines if line.strip()}
    if wrong := [place for place, record in records.items() if not isinstance(record, dict)]:
        raise InputError(f"{name}, {unit} {wrong[0]}: this is no JSON object. Write one for each input.")
    records = {place: record for place, record in records.items() if record}
    # Left to pandas, one gap would turn long ids into floating point.
    frame = pd.DataFrame(list(records.values()), dtype=object).infer_objects()
    if index is not None and len(index) == len(frame):  # the keys of a JSON object are text
        frame.index = pd.Index(typed(pd.Series(index).astype(str)).to_numpy())
    table = FrameTable(frame, name, path.parent)
    table.unit, table.places = unit, list(records)
    return table


def _records(content: Any) -> tuple[list[Any], Any]:
    """And the index, where pandas saved one."""
    if isinstance(content, dict) and {"columns", "data"} <= set(content):
        records = [dict(zip(content["columns"], row, strict=True)) for row in content["data"]]
        return records, content.get("index")
    if isinstance(content, dict) and all(isinstance(each, dict | list) for each in content.values()):
        frame = pd.DataFrame(content, dtype=object)
        return frame.to_dict("records"), frame.index
    return content if isinstance(content, list) else [content], None


def _parsed(line: str) -> Any:
    try:
        return json.loads(line)
    except (ValueError, RecursionError):
        return None
