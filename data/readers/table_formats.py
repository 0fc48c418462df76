"""Whatever holds a table, to the table."""

from pathlib import Path
from typing import Any

import pandas as pd

from ..files import as_path
from .delimited_files import DelimitedTable
from .hugging_face import ArrowFileTable, dataset_table, saved_files
from .json_files import JsonTable
from .parquet_files import ParquetTable
from .shards import Shards, absent_shards, shard_files
from .tables import FrameTable, Table, reading

TEXT_FORMATS = dict.fromkeys((".csv", ".tsv", ".txt"), DelimitedTable) | dict.fromkeys(
    (".jsonl", ".ndjson", ".json"), JsonTable
)
FORMATS = {suffix + packed: kind for suffix, kind in TEXT_FORMATS.items() for packed in ("", ".gz")} | {
    ".parquet": ParquetTable,
    ".arrow": ArrowFileTable,
}
SUFFIXES = tuple(FORMATS)


def open_table(source: Any, role: str = "the table") -> Table | None:
    """Look at the header of a file, shards, a DataFrame or a Dataset. None for whatever is no table.

    `role` is what messages call a table that has no path.
    """
    if isinstance(source, pd.DataFrame):
        return FrameTable(source, role)
    if not isinstance(source, str | Path):
        return dataset_table(source, role)
    path, name = as_path(source), str(source)
    with reading(name):
        if path.is_file():
            files = [path] if path.name.lower().endswith(SUFFIXES) else []
        else:
            files = (saved_files(path, name) or shard_files(path, name, SUFFIXES)) if name else []
        if not files:
            return None
        table = (
            Shards([_open(file, str(file)) for file in files], name) if files[1:] else _open(files[0], name)
        )
    table.cautions += absent_shards(files, name)
    return table


def _open(file: Path, name: str) -> Table:
    return next((kind for end, kind in FORMATS.items() if file.name.lower().endswith(end)), ArrowFileTable)(
        file, name
    )
