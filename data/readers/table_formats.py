"""Whatever holds a table, to the table."""

from pathlib import Path
from typing import Any

import pandas as pd

from ..arrays import as_pandas
from ..files import as_path
from .arrow_files import arrow_table, parquet_table
from .delimited_files import DelimitedTable
from .hugging_face import dataset_table, saved_files
from .json_files import json_table
from .shards import Shards, refuse_absent_shards, shard_files
from .tables import FrameTable, Table, reading

TEXT_FORMATS = {
    **dict.fromkeys((".csv", ".tsv", ".txt"), DelimitedTable),
    **dict.fromkeys((".jsonl", ".ndjson", ".json"), json_table),
}
FORMATS = {
    **{suffix + packed: kind for suffix, kind in TEXT_FORMATS.items() for packed in ("", ".gz")},
    **dict.fromkeys((".arrow", ".feather"), arrow_table),
    ".parquet": parquet_table,
}
SUFFIXES = tuple(FORMATS)


def open_table(source: Any, role: str = "the table") -> Table | None:
    """Look at the header of a file, shards, a DataFrame or a Dataset. None for whatever is no table.

    `role` is what messages call a table that has no path. An open table stays as it is.
    """
    if isinstance(source, Table):
        return source
    if not isinstance(source, str | Path):
        if table := dataset_table(source, role):
            return table
        return FrameTable(frame, role) if isinstance(frame := as_pandas(source), pd.DataFrame) else None
    path, name = as_path(source), str(source)
    with reading(name):
        if path.is_file():
            files = [path] if path.name.lower().endswith(SUFFIXES) else []
        else:
            files = (saved_files(path, name) or shard_files(path, name, SUFFIXES)) if name else []
        if not files:
            return None
        refuse_absent_shards(files, name)
        if files == [path]:
            return _open(path, name)
        return Shards({file: _open(file, str(file)) for file in files}, path, name)


def _open(file: Path, name: str) -> Table:
    kinds = (kind for end, kind in FORMATS.items() if file.name.lower().endswith(end))
    return next(kinds, arrow_table)(file, name)
