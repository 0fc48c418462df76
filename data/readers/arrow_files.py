"""Parquet, Feather and Arrow files, and Hugging Face's Datasets, with the class names that those store."""

import json
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from ..classes import listing, told_apart
from ..errors import InputError
from ..limits import check_bytes
from .tables import INDEX, FrameTable, with_plain_titles

TENSOR_KEYS = ("pixel_values", "input", "inputs", "x")
BATCH_ROWS, BATCH_FILES = 4096, 256  # a batch cannot hold over 2 GiB of pictures

Batches = Iterable[pa.RecordBatch]


class ArrowTable(FrameTable):
    def __init__(
        self, schema: pa.Schema, batches: Callable[[], Batches], name: str, folder: Path = Path()
    ) -> None:
        super().__init__(schema.empty_table().to_pandas(), name, folder)
        self.schema, self._batches, self.class_names = schema, batches, stored_class_names(schema)

    def stored_rows(self, numbers: Sequence[str]) -> pd.DataFrame:
        """Encoded images stay in Arrow's memory, and whole numbers stay whole beside a gap."""
        table = gathered(self._batches(), self.schema, self.name)
        table.validate(full=True)
        for place, field in enumerate(self.schema):
            if holds_files(field.type) and not pa.types.is_struct(field.type):
                with suppress(pa.ArrowInvalid):  # older writers store text as bytes, and no picture is UTF-8
                    table = table.set_column(place, field.name, table[place].cast(pa.large_string()))
        frame = table.to_pandas(
            types_mapper=lambda kind: pd.ArrowDtype(kind) if holds_files(kind) else None,
            integer_object_nulls=True,
        )
        return with_plain_titles(frame).loc[:, [*self.titles, INDEX]]


def gathered(batches: Batches, schema: pa.Schema, name: str) -> Any:
    """The batches as one table. A packed file's size does not bound it, so it is checked as it grows."""
    parts, size = [], 0
    for batch in batches:
        check_bytes(name, size := size + batch.nbytes)
        parts.append(batch)
    return pa.Table.from_batches(parts, schema)


def parquet_table(path: Path, name: str) -> ArrowTable:
    def batches() -> Iterator[pa.RecordBatch]:
        with pq.ParquetFile(path) as file:
            groups = map(file.metadata.row_group, range(file.num_row_groups))
            check_bytes(name, sum(group.total_byte_size for group in groups))  # before any is unpacked
            has_files = any(map(holds_files, file.schema_arrow.types))
            yield from file.iter_batches(BATCH_FILES if has_files else BATCH_ROWS)

    return ArrowTable(pq.read_schema(path), batches, name, path.parent)


def arrow_table(path: Path, name: str) -> ArrowTable:
    """Feather is Arrow's format for files, and Hugging Face writes its format for streams."""
    file = pa.memory_map(str(path))
    if file.read_at(6, 0) == b"ARROW1":
        stored = pa.ipc.open_file(file)
        places = range(stored.num_record_batches)
        return ArrowTable(stored.schema, lambda: map(stored.get_batch, places), name, path.parent)
    schema = pa.ipc.open_stream(file).schema
    return ArrowTable(schema, lambda: pa.ipc.open_stream(pa.memory_map(str(path))), name, path.parent)


def dataset_table(source: Any, name: str) -> ArrowTable | None:
    """None also for a Dataset whose samples the user's transform makes, or that holds ready tensors."""
    if (datasets := sys.modules.get("datasets")) is None or not hasattr(datasets, "DatasetDict"):
        return None
    if isinstance(source, datasets.DatasetDict | datasets.IterableDatasetDict):
        raise InputError(f"{name} holds the splits {listing(map(str, source))}. Pass one of them.")
    if not isinstance(source, datasets.Dataset) or source.format["type"] == "custom":
        return None
    dataset = source.with_format("arrow")
    schema = dataset[:0].schema.with_metadata(source.features.arrow_schema.metadata)
    types = [field.type for field in schema if field.name in TENSOR_KEYS]
    if any(getattr(each, "storage_type", each).num_fields for each in types):
        return None
    return ArrowTable(schema, lambda: dataset[:].to_batches(), name)


def holds_files(kind: pa.DataType) -> bool:
    if pa.types.is_struct(kind):
        return kind.get_field_index("bytes") >= 0 or kind.get_field_index("path") >= 0
    return pa.types.is_binary(kind) or pa.types.is_large_binary(kind)


def stored_class_names(schema: pa.Schema) -> dict[str, tuple[str, ...]]:
    """Those of Hugging Face's `ClassLabel` columns."""
    try:
        features = json.loads((schema.metadata or {})[b"huggingface"])["info"]["features"]
        return {title: told_apart(each["names"]) for title, each in features.items() if "names" in each}
    except (KeyError, TypeError, ValueError, AttributeError):
        return {}
