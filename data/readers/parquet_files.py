"""Parquet files, and other tables of Arrow batches, with the class names that Hugging Face stores."""

import json
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from ..errors import InputError
from ..limits import check_bytes
from .tables import CHUNK_CELLS, Table, with_plain_titles, with_titles


class ArrowTable(Table):
    """Each format gives its `batches`."""

    def __init__(self, schema: pa.Schema, name: str, folder: Path = Path()) -> None:
        self.schema, empty = schema, _as_frame(schema.empty_table())
        super().__init__(name, with_plain_titles(empty).columns.tolist(), folder)
        self.stored_titles, self.class_names = empty.columns, _class_names(schema)

    def batches(self, size: int) -> Iterator[pa.RecordBatch]:
        raise NotImplementedError

    def chunks(self, numbers: Collection[str], verbatim: bool) -> Iterator[pd.DataFrame]:
        start, batches = 0, self.batches(CHUNK_CELLS // len(self.titles) + 1 if numbers else 256)
        # Converted as a whole, a column has the type that pandas gives it.
        for part in batches if numbers else [pa.Table.from_batches(batches, self.schema)]:
            chunk = with_plain_titles(_as_frame(part)).reindex(columns=self.titles)
            yield chunk.set_axis(pd.RangeIndex(start, start := start + len(chunk)))

    def as_pandas(self, rows: Any) -> pd.DataFrame:
        return with_titles(rows, self.stored_titles)


class ParquetTable(ArrowTable):
    def __init__(self, path: Path, name: str) -> None:
        self.path, self.name = path, name
        with self._opened() as file:
            super().__init__(file.schema_arrow, name, path.parent)

    def batches(self, size: int) -> Iterator[pa.RecordBatch]:
        with self._opened() as file:
            groups, unpacked = map(file.metadata.row_group, range(file.num_row_groups)), 0
            check_bytes(self.name, sum(group.total_byte_size for group in groups))
            # A value that repeats is stored once, so the footer alone does not bound the unpacked size.
            for batch in file.iter_batches(batch_size=size):
                check_bytes(self.name, unpacked := unpacked + batch.nbytes)
                batch.validate(full=True)
                yield batch

    @contextmanager
    def _opened(self) -> Iterator[pq.ParquetFile]:
        try:
            with pq.ParquetFile(self.path) as file:
                yield file
        except (pa.ArrowException, OSError, UnicodeDecodeError) as error:
            raise InputError(f"Cannot read {self.name} as a Parquet file: {error}") from error


def holds_files(kind: pa.DataType) -> bool:
    if pa.types.is_struct(kind):
        return kind.get_field_index("bytes") >= 0 or kind.get_field_index("path") >= 0
    return pa.types.is_binary(kind) or pa.types.is_large_binary(kind)


def _as_frame(part: Any) -> pd.DataFrame:
    """Encoded images stay in Arrow's memory, which for a saved Dataset is the file itself."""
    return part.to_pandas(types_mapper=lambda kind: pd.ArrowDtype(kind) if holds_files(kind) else None)


def _class_names(schema: pa.Schema) -> dict[str, tuple[str, ...]]:
    """Those of Hugging Face's `ClassLabel` columns."""
    try:
        features = json.loads((schema.metadata or {})[b"huggingface"])["info"]["features"]
        return {title: tuple(map(str, each["names"])) for title, each in features.items() if "names" in each}
    except (KeyError, TypeError, ValueError, AttributeError):
        return {}
