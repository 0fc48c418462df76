"""Parquet, Feather and Arrow files, with the class names that Hugging Face stores."""

import json
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from ..classes import told_apart
from ..limits import check_bytes
from .tables import CHUNK_CELLS, INDEX, Table, with_plain_titles

Batches = Callable[[int], Iterable[pa.RecordBatch]]  # of about so many rows


class ArrowTable(Table):
    def __init__(self, schema: pa.Schema, batches: Batches, name: str, folder: Path = Path()) -> None:
        self.schema, self._batches, empty = schema, batches, schema.empty_table().to_pandas()
        super().__init__(name, with_plain_titles(empty).columns.tolist(), folder)
        self.stored_titles, self.class_names = list(empty), _class_names(schema)

    def chunks(self, numbers: Collection[str], verbatim: bool) -> Iterator[pd.DataFrame]:
        start, batches = 0, self._checked(CHUNK_CELLS // len(self.titles) + 1 if numbers else 256)
        # Converted as a whole, a column has the type that pandas gives it.
        for part in ([each] for each in batches) if numbers else [batches]:
            frame = _as_frame(pa.Table.from_batches(part, self.schema))
            chunk = with_plain_titles(frame).reindex(columns=self.titles)
            chunk.index = pd.RangeIndex(start, start := start + len(chunk))
            index = chunk.index if isinstance(frame.index, pd.RangeIndex) else frame.index
            yield chunk.assign(**{INDEX: index.get_level_values(-1)})

    def _checked(self, size: int) -> Iterator[pa.RecordBatch]:
        unpacked = 0  # a value that repeats is stored once, so a file's size does not bound this
        for batch in self._batches(size):
            check_bytes(self.name, unpacked := unpacked + batch.nbytes)
            batch.validate(full=True)
            yield batch


def parquet_table(path: Path, name: str) -> ArrowTable:
    def batches(size: int) -> Iterator[pa.RecordBatch]:
        with pq.ParquetFile(path) as file:
            groups = map(file.metadata.row_group, range(file.num_row_groups))
            check_bytes(name, sum(group.total_byte_size for group in groups))
            yield from file.iter_batches(batch_size=size)

    return ArrowTable(pq.read_schema(path), batches, name, path.parent)


def arrow_table(path: Path, name: str) -> ArrowTable:
    """Feather is Arrow's format for files, and Hugging Face writes its format for streams."""
    file = pa.memory_map(str(path))
    if file.read_at(6, 0) == b"ARROW1":
        stored = pa.ipc.open_file(file)
        places = range(stored.num_record_batches)
        return ArrowTable(stored.schema, lambda _: map(stored.get_batch, places), name, path.parent)
    schema = pa.ipc.open_stream(file).schema
    return ArrowTable(schema, lambda _: pa.ipc.open_stream(pa.memory_map(str(path))), name, path.parent)


def holds_files(kind: pa.DataType) -> bool:
    if pa.types.is_struct(kind):
        return kind.get_field_index("bytes") >= 0 or kind.get_field_index("path") >= 0
    return pa.types.is_binary(kind) or pa.types.is_large_binary(kind)


def _as_frame(part: Any) -> pd.DataFrame:
    """Encoded images stay in Arrow's memory, and whole numbers stay whole beside a gap."""
    for place, field in enumerate(part.schema):
        if holds_files(field.type) and not pa.types.is_struct(field.type):
            with suppress(pa.ArrowInvalid):  # older writers store text as bytes, and no picture is UTF-8
                part = part.set_column(place, field.name, part[place].cast(pa.large_string()))
    return part.to_pandas(
        types_mapper=lambda kind: pd.ArrowDtype(kind) if holds_files(kind) else None,
        integer_object_nulls=True,
    )


def _class_names(schema: pa.Schema) -> dict[str, tuple[str, ...]]:
    """Those of Hugging Face's `ClassLabel` columns."""
    try:
        features = json.loads((schema.metadata or {})[b"huggingface"])["info"]["features"]
        return {title: told_apart(each["names"]) for title, each in features.items() if "names" in each}
    except (KeyError, TypeError, ValueError, AttributeError):
        return {}
