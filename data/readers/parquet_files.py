"""Parquet files in the Hugging Face layout: encoded images, labels, and class names in the schema."""

import glob
import json
import re
import warnings
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from ..arrays import as_labels
from ..classes import ClassNames, Numbering, listing, number_by_name, refuse_doubtful_classes
from ..errors import InputError
from ..input_set import InputSet
from ..limits import check_bytes
from ..pictures import Embedded, ImageFile, PictureFiles
from .tables import Table, with_plain_titles

SHARD = re.compile(r"(.*?)-?\d+-of-(\d+)(-\w+)?")  # as in test-00001-of-00002


def parquet_files(path: Path, name: str) -> list[Path]:
    """The files of one table, from a file, a pattern, or a folder that holds nothing but that table."""
    if path.is_file():
        files = [path]
    elif path.is_dir():
        files = [file for file in path.iterdir() if file.name[0] not in "._"]
        if any(file.is_dir() or file.name == "images.npz" for file in files):
            return []
    else:
        files = list(map(Path, glob.glob(str(path))))  # noqa: PTH207 (the pattern may be absolute)
    files = sorted((file for file in files if file.suffix.lower() == ".parquet"), key=_natural_order)
    tables = sorted({re.sub(r"([-_.]?\d.*)?$", "", _split_of(file), count=1) for file in files})
    if len(tables) > 1 and (path.is_dir() or all(SHARD.fullmatch(file.stem) for file in files)):
        raise InputError(
            f"{name} holds several tables: {listing(tables)}. "
            f"Name one of them, such as '{files[0].parent / tables[0]}*.parquet'."
        )
    if files and (shard := SHARD.fullmatch(files[0].stem)) and len(files) < int(shard[2]):
        warnings.warn(
            f"{name}: read {len(files)} of {int(shard[2])} shards. "
            f"For all of them, name '{files[0].parent / shard[1]}*.parquet'.",
            stacklevel=2,
        )
    return files


def _split_of(file: Path) -> str:
    return shard[1] if (shard := SHARD.fullmatch(file.stem)) else file.stem


def _natural_order(file: Path) -> str:
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), str(file))


class ParquetTable(Table):
    """One file, or the shards of one table."""

    def __init__(self, files: list[Path], name: str) -> None:
        self.files, self.name = files, name
        with self.reading():
            schema, *others = map(pq.read_schema, files)
            super().__init__(name, list(with_plain_titles(schema.empty_table().to_pandas())), files[0].parent)
        self.class_names = stored_class_names(schema)
        for file, other in zip(files[1:], others, strict=True):
            if (set(other.names), stored_class_names(other)) != (set(schema.names), self.class_names):
                raise InputError(f"{name}: {file.name} has other columns or classes than {files[0].name}.")

    def chunks(self, numbers: Collection[str], verbatim: bool) -> Iterator[pd.DataFrame]:
        size = start = 0
        for path in self.files:
            with pq.ParquetFile(path) as file:
                groups = map(file.metadata.row_group, range(file.num_row_groups))
                check_bytes(self.name, size + sum(group.total_byte_size for group in groups))
                # A value that repeats is stored once, so the footer alone does not bound the unpacked size.
                for batch in file.iter_batches(batch_size=8192 if numbers else 1024):
                    check_bytes(self.name, size := size + batch.nbytes)
                    batch.validate(full=True)
                    chunk = with_plain_titles(batch.to_pandas()).reindex(columns=self.titles)
                    yield chunk.set_axis(pd.RangeIndex(start, start := start + len(chunk)))

    @contextmanager
    def reading(self) -> Iterator[None]:
        try:
            yield
        except (pa.ArrowException, OSError, UnicodeDecodeError) as error:
            raise InputError(f"Cannot read {self.name} as a Parquet file: {error}") from error


def stored_class_names(schema: pa.Schema) -> dict[str, tuple[str, ...]]:
    """Those of Hugging Face's `ClassLabel` columns."""
    try:
        features = json.loads((schema.metadata or {})[b"huggingface"])["info"]["features"]
        return {title: tuple(map(str, each["names"])) for title, each in features.items() if "names" in each}
    except (KeyError, TypeError, ValueError, AttributeError):
        return {}


def read_parquet(path: Path, known: ClassNames, name: str) -> InputSet:
    table = _read_table(path, name)
    if not len(table):
        raise InputError(f"{name} holds no images.")
    image_column = _column(table, ("image", "img"), name)
    label_column = _column(table, ("label", "labels", "fine_label"), name)
    labels, class_names = _numbering(table, label_column, known, name)
    cells = [cell if isinstance(cell, dict) else {"bytes": cell} for cell in table[image_column].to_pylist()]
    files = [_image_file(cell, path, f"{name}, row {row}") for row, cell in enumerate(cells)]
    metadata = pd.DataFrame(
        {
            field.name: table[field.name].to_pandas()
            for field in table.schema
            if field.name not in (image_column, label_column) and not pa.types.is_nested(field.type)
        },
        index=pd.RangeIndex(len(table)),
    )
    if "path" not in metadata and any(cell.get("path") for cell in cells):
        metadata.insert(0, "path", pd.Series([cell.get("path") for cell in cells]))
    return InputSet(
        PictureFiles(files), labels, "image", class_names=class_names, metadata=metadata, name=name
    )


def _read_table(path: Path, name: str) -> pa.Table:
    try:
        with pq.ParquetFile(path) as file:
            groups = map(file.metadata.row_group, range(file.num_row_groups))
            check_bytes(name, sum(group.total_byte_size for group in groups))
            # A value that repeats is stored once, so the footer alone does not bound the unpacked size.
            batches, size = [], 0
            for batch in file.iter_batches(batch_size=256):
                check_bytes(name, size := size + batch.nbytes)
                batch.validate(full=True)
                batches.append(batch)
            return pa.Table.from_batches(batches, file.schema_arrow)
    except (pa.ArrowException, OSError, UnicodeDecodeError) as error:
        raise InputError(f"Cannot read {name} as a Parquet file: {error}") from error


def _column(table: pa.Table, names: tuple[str, ...], source: str) -> str:
    for name in names:
        if name in table.column_names:
            return name
    raise InputError(f"{source} needs a column named {names[0]!r}, and has {listing(table.column_names)}.")


def _numbering(table: pa.Table, column: str, known: ClassNames, name: str) -> Numbering:
    values = table[column].to_pylist()
    for row, value in enumerate(values):
        if value is None or value == -1:  # Hugging Face marks withheld labels with -1
            raise InputError(f"{name}, row {row}: the image has no label.")
    if isinstance(values[0], str):
        if known is None:
            refuse_doubtful_classes(enumerate(values), f"{name}, row")
        return number_by_name(values, known, name)
    if isinstance(values[0], list):
        raise InputError(f"{name}: each image needs one label, and {column!r} holds lists.")
    return as_labels(values, len(values)), _class_names(table, column)


def _class_names(table: pa.Table, column: str) -> tuple[str, ...] | None:
    try:
        info = json.loads((table.schema.metadata or {})[b"huggingface"])["info"]
        return tuple(map(str, info["features"][column]["names"]))
    except (KeyError, TypeError, ValueError):
        return None


def _image_file(cell: dict, table: Path, where: str) -> ImageFile:
    content, path = cell.get("bytes"), cell.get("path")
    if isinstance(content, bytes):
        return Embedded(f"{where} ({path})" if path else where, content)
    if isinstance(path, str) and (table.parent / path).is_file():
        return table.parent / path
    raise InputError(f"{where}: the image has neither bytes nor the path of an existing file.")
