"""Whatever holds a table, to the table: one file, shards, a DataFrame or a Dataset."""

import glob
import re
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import pandas as pd

from ..arrays import as_pandas
from ..classes import listing
from ..errors import InputError
from ..files import as_path
from ..limits import check_bytes
from .arrow_files import arrow_table, dataset_table, parquet_table
from .cells import typed
from .delimited_files import DelimitedTable
from .json_files import json_table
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
SHARD = re.compile(r"(.*?)-?\d+-of-(\d+)(-\w+)?\..+")  # as in test-00001-of-00002.parquet


def open_table(source: Any, role: str = "the table") -> Table | None:
    """Look at a table's header. None for whatever is no table.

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
        if not name or not (files := _files(path, name)):
            return None
        _require_one_whole_set(files, name)
        return _open(path, name) if files == [path] else Shards(files, path, name)


class Shards(Table):
    """Its rows are numbered through all the files. Folders such as site=north below `root` are columns."""

    def __init__(self, files: Sequence[Path], root: Path, name: str) -> None:
        self.parts = [(_open(file, str(file)), _partition(file, root)) for file in files]
        first, partition = self.parts[0]
        self.added = [title for title in partition if title not in first.titles]
        super().__init__(name, [*first.titles, *self.added], first.folder)
        self.class_names, self.holds_text = first.class_names, first.holds_text
        for part, partition in self.parts:
            if ({*part.titles, *partition}, part.class_names) != (set(self.titles), first.class_names):
                raise InputError(f"{part.name} has other columns or classes than {first.name}.")

    def stored_rows(self, numbers: Sequence[str]) -> pd.DataFrame:
        parts, size = [], 0
        for part, partition in self.parts:
            parts.append(part.stored_rows(numbers).assign(**partition))
            check_bytes(self.name, size := size + int(parts[-1].memory_usage().sum()))
        return pd.concat([part for part in parts if len(part)] or parts, ignore_index=True)

    def as_pandas(self, rows: Any, texts: Collection[str] = ()) -> pd.DataFrame:
        added = {title: rows[title] for title in self.added if title in rows}
        added = {title: cells if title in texts else typed(cells) for title, cells in added.items()}
        return self.parts[0][0].as_pandas(rows, texts).assign(**added)


def _open(file: Path, name: str) -> Table:
    return next(kind for end, kind in FORMATS.items() if file.name.lower().endswith(end))(file, name)


def _files(path: Path, name: str) -> list[Path]:
    """Those of one table, from its file, a pattern, or a folder that holds nothing but that table."""
    if path.is_dir():
        files = [file for file in path.iterdir() if file.name[0] not in "._"]
        if files and all(file.is_dir() and "=" in file.name for file in files):
            if files[1:] and files[0].name.lower().startswith("split="):
                raise InputError(f"{name} holds several splits. Name one of them, such as {files[0]}.")
            return [each for file in sorted(files) for each in _files(file, name)]
        if any(file.is_dir() or file.name in ("images.npz", "metadata.parquet") for file in files):
            return []
        files = [file for file in files if file.suffix.lower() == ".parquet" or SHARD.fullmatch(file.name)]
    else:
        files = [path] if path.is_file() else map(Path, glob.glob(str(path)))  # noqa: PTH207 (may be absolute)
    files = sorted((file for file in files if file.name.lower().endswith(tuple(FORMATS))), key=_natural_order)
    tables = sorted({re.sub(r"([-_.]?\d.*)?$", "", _split_of(file), count=1) for file in files})
    could_be_splits = path.is_dir() or all(SHARD.fullmatch(file.name) for file in files)
    if len(tables) > 1 and could_be_splits and "=" not in path.name:
        raise InputError(
            f"{name} holds several tables: {listing(tables)}. "
            f"Name one of them, such as '{files[0].parent / tables[0]}*{files[0].suffix}'."
        )
    return files


def _require_one_whole_set(files: Sequence[Path], name: str) -> None:
    """Saving a set again in another number of shards leaves the earlier ones in its folder."""
    if not (shard := SHARD.fullmatch(files[0].name)):
        return
    for file in files:
        if file.parent == files[0].parent and (other := SHARD.fullmatch(file.name)) and other[2] != shard[2]:
            raise InputError(f"{name} mixes two sets: {files[0].name} and {file.name}. Remove the older one.")
    if len(files) < int(shard[2]):
        pattern = f"{files[0].parent / shard[1]}*{files[0].suffix}"
        raise InputError(
            f"{name} is only {len(files)} of {int(shard[2])} shards. Fetch them all, and name "
            f"'{pattern}'. To read a part of the set on purpose, give its file another name."
        )


def _partition(file: Path, root: Path) -> dict[str, str | None]:
    folders = [each for each in file.parent.parts if "=" in each and each not in root.parts]
    cells = {unquote(title): unquote(cell) for title, _, cell in (each.partition("=") for each in folders)}
    return {title: None if cell == "__HIVE_DEFAULT_PARTITION__" else cell for title, cell in cells.items()}


def _split_of(file: Path) -> str:
    return shard[1] if (shard := SHARD.fullmatch(file.name)) else file.stem


def _natural_order(file: Path) -> str:
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), str(file))
