"""Parquet files in the Hugging Face layout: encoded images, labels, and class names in the schema."""

import json
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from ..arrays import as_labels
from ..assembly import Listing
from ..classes import Numbering, listing, number_by_name, refuse_doubtful_classes, renumber
from ..errors import InputError
from ..image_set import ImageSet
from ..limits import check_bytes
from ..pictures import Embedded, ImageFile


def read_parquet(path: Path, like: ImageSet | None, name: str) -> Listing:
    table = _read_table(path, name)
    if not len(table):
        raise InputError(f"{name} holds no images.")
    image_column = _column(table, ("image", "img"), name)
    label_column = _column(table, ("label", "labels", "fine_label"), name)
    numbering = _numbering(table, label_column, like, name)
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
    return Listing(files, numbering, metadata)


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


def _numbering(table: pa.Table, column: str, like: ImageSet | None, name: str) -> Numbering:
    values = table[column].to_pylist()
    for row, value in enumerate(values):
        if value is None or value == -1:  # Hugging Face marks withheld labels with -1
            raise InputError(f"{name}, row {row}: the image has no label.")
    if isinstance(values[0], str):
        if like is None:
            refuse_doubtful_classes(enumerate(values), f"{name}, row")
        return number_by_name(values, like, name)
    if isinstance(values[0], list):
        raise InputError(f"{name}: each image needs one label, and {column!r} holds lists.")
    labels, class_names = as_labels(values, len(values)), _class_names(table, column)
    if class_names is not None and labels.max() >= len(class_names):
        raise InputError(f"{name}: label {labels.max()} has no class name.")
    return (labels, class_names) if like is None else renumber(labels, class_names, like, name)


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
