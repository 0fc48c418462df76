"""One table in several files."""

import glob
import re
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from ..classes import listing
from ..errors import InputError
from .tables import Table

SHARD = re.compile(r"(.*?)-?\d+-of-(\d+)(-\w+)?\..+")  # as in test-00001-of-00002.parquet


class Shards(Table):
    """Its rows are numbered through all the files."""

    def __init__(self, parts: Sequence[Table], name: str) -> None:
        self.parts, first = parts, parts[0]
        super().__init__(name, first.titles, first.folder)
        self.class_names, self.holds_text = first.class_names, first.holds_text
        for part in parts:
            if (set(part.titles), part.class_names) != (set(first.titles), first.class_names):
                raise InputError(f"{part.name} has other columns or classes than {first.name}.")

    def chunks(self, numbers: Collection[str], verbatim: bool) -> Iterator[pd.DataFrame]:
        start = 0
        for part in self.parts:
            for chunk in part.chunks(numbers, verbatim):
                yield chunk.set_axis(pd.RangeIndex(start, start := start + len(chunk)))

    def as_pandas(self, rows: Any) -> pd.DataFrame:
        return self.parts[0].as_pandas(rows)


def shard_files(path: Path, name: str, suffixes: tuple[str, ...]) -> list[Path]:
    """The files of one table, from a pattern or from a folder that holds nothing but that table."""
    if path.is_dir():
        files = [file for file in path.iterdir() if file.name[0] not in "._"]
        if any(file.is_dir() or file.name in ("images.npz", "metadata.parquet") for file in files):
            return []
        files = [file for file in files if file.suffix.lower() == ".parquet" or SHARD.fullmatch(file.name)]
    else:
        files = [Path(file) for file in glob.glob(str(path))]  # noqa: PTH207 (the pattern may be absolute)
    files = sorted((file for file in files if file.name.lower().endswith(suffixes)), key=_natural_order)
    tables = sorted({re.sub(r"([-_.]?\d.*)?$", "", _split_of(file), count=1) for file in files})
    if len(tables) > 1 and (path.is_dir() or all(SHARD.fullmatch(file.name) for file in files)):
        raise InputError(
            f"{name} holds several tables: {listing(tables)}. "
            f"Name one of them, such as '{files[0].parent / tables[0]}*{files[0].suffix}'."
        )
    return files


def absent_shards(files: Sequence[Path], name: str) -> list[str]:
    """A caution, if the files' names say that there are more."""
    if not (shard := SHARD.fullmatch(files[0].name)) or len(files) >= int(shard[2]):
        return []
    pattern = f"{files[0].parent / shard[1]}*{files[0].suffix}"
    return [f"{name}: read {len(files)} of {int(shard[2])} shards. For all of them, name '{pattern}'."]


def _split_of(file: Path) -> str:
    return shard[1] if (shard := SHARD.fullmatch(file.name)) else file.stem


def _natural_order(file: Path) -> str:
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), str(file))
