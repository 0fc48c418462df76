"""Whatever holds a table, to the table."""

import json
from pathlib import Path
from typing import Any

import pandas as pd

from ..errors import InputError
from ..files import as_path
from ..limits import MAX_CSV_BYTES, check_bytes
from .delimited_files import DelimitedTable, open_text
from .parquet_files import ParquetTable, parquet_files
from .tables import FrameTable, Table

DELIMITED, JSON_LINES = (".csv", ".tsv", ".txt"), (".jsonl", ".ndjson")


def open_table(source: Any, name: str) -> Table | None:
    """Look at the header of a DataFrame, a file, or Parquet shards. None for whatever is no table."""
    if isinstance(source, pd.DataFrame):
        return FrameTable(source, name)
    if not isinstance(source, str | Path) or not str(source):
        return None
    path = as_path(source)
    suffix = Path(path.name.lower().removesuffix(".gz")).suffix
    try:
        if path.is_file() and suffix in (*DELIMITED, *JSON_LINES):
            return DelimitedTable(path, name) if suffix in DELIMITED else _json_lines(path, name)
        if files := parquet_files(path, name):
            return ParquetTable(files, name)
    except OSError as error:
        raise InputError(f"Cannot read {name}: {error}") from error
    return None


def _json_lines(path: Path, name: str) -> Table:
    records, size = {}, 0
    with Table(name, ()).reading(), open_text(path) as file:
        for line, text in enumerate(file, 1):
            check_bytes(name, size := size + len(text), MAX_CSV_BYTES)
            try:
                record = json.loads(text.strip() or "{}")
            except (ValueError, RecursionError):
                record = None
            if not isinstance(record, dict):
                raise InputError(f"{name}, line {line}: this is no JSON object. Write one on each line.")
            if record:
                records[line] = record
    table = FrameTable(pd.DataFrame(list(records.values())), name, path.parent)
    table.unit, table.frame.index = "line", pd.Index(list(records))
    return table
