"""One table in several files."""

import glob
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import pandas as pd

from ..classes import listing
from ..errors import InputError
from .cells import typed
from .tables import Table

SHARD = re.compile(r"(.*?)-?\d+-of-(\d+)(-\w+)?\..+")  # as in test-00001-of-00002.parquet


class Shards(Table):
    """Its rows are numbered through all the files. Folders such as site=north below `root` are columns."""

    def __init__(self, parts: Mapping[Path, Table], root: Path, name: str) -> None:
        self.parts = [(part, _partition(file, root)) for file, part in parts.items()]
        first, partition = self.parts[0]
        super().__init__(name, list(dict.fromkeys([*first.titles, *partition])), first.folder)
        self.class_names, self.holds_text = first.class_names, first.holds_text
        for part, partition in self.parts:
            if ({*part.titles, *partition}, part.class_names) != (set(self.titles), first.class_names):
                raise InputError(f"{part.name} has other columns or classes than {first.name}.")

    def chunks(self, numbers: Collection[str], verbatim: bool) -> Iterator[pd.DataFrame]:
        start = 0
        for part, partition in self.parts:
            for chunk in part.chunks(numbers, verbatim):
                yield chunk.assign(**partition).set_axis(pd.RangeIndex(start, start := start + len(chunk)))

    def as_pandas(self, rows: Any, texts: Collection[str] = ()) -> pd.DataFrame:
        first, partition = self.parts[0]
        added = {title: rows[title] for title in partition if title in rows}
        added = {title: cells if title in texts else typed(cells) for title, cells in added.items()}
        return first.as_pandas(rows, texts).set_axis(rows.index).assign(**added)


def shard_files(path: Path, name: str, suffixes: tuple[str, ...]) -> list[Path]:
    """The files of one table, from a pattern or from a folder that holds nothing but that table."""
    if path.is_dir():
        files = [file for file in path.iterdir() if file.name[0] not in "._"]
        if files and all(file.is_dir() and "=" in file.name for file in files):
            if files[1:] and files[0].name.lower().startswith("split="):
                raise InputError(f"{name} holds several splits. Name one of them, such as {files[0]}.")
            return [each for file in sorted(files) for each in shard_files(file, name, suffixes)]
        if any(file.is_dir() or file.name in ("images.npz", "metadata.parquet") for file in files):
            return []
        files = [file for file in files if file.suffix.lower() == ".parquet" or SHARD.fullmatch(file.name)]
    else:
        files = [Path(file) for file in glob.glob(str(path))]  # noqa: PTH207 (the pattern may be absolute)
    files = sorted((file for file in files if file.name.lower().endswith(suffixes)), key=_natural_order)
    tables = sorted({re.sub(r"([-_.]?\d.*)?$", "", _split_of(file), count=1) for file in files})
    could_be_splits = path.is_dir() or all(SHARD.fullmatch(file.name) for file in files)
    if len(tables) > 1 and could_be_splits and "=" not in path.name:
        raise InputError(
            f"{name} holds several tables: {listing(tables)}. "
            f"Name one of them, such as '{files[0].parent / tables[0]}*{files[0].suffix}'."
        )
    return files


def refuse_absent_shards(files: Sequence[Path], name: str) -> None:
    if (shard := SHARD.fullmatch(files[0].name)) and len(files) < int(shard[2]):
        pattern = f"{files[0].parent / shard[1]}*{files[0].suffix}"
        raise InputError(
            f"{name} is only {len(files)} of {int(shard[2])} shards. Fetch them all, and name '{pattern}'. "
            "To read a part of the set on purpose, give its file another name."
        )


def _partition(file: Path, root: Path) -> dict[str, str | None]:
    folders = [each for each in file.parent.parts if "=" in each and each not in root.parts]
    cells = {unquote(title): unquote(cell) for title, _, cell in (each.partition("=") for each in folders)}
    return {title: None if cell == "__HIVE_DEFAULT_PARTITION__" else cell for title, cell in cells.items()}


def _split_of(file: Path) -> str:
    return shard[1] if (shard := SHARD.fullmatch(file.name)) else file.stem


def _natural_order(file: Path) -> str:
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), str(file))
