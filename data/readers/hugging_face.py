"""A Hugging Face Dataset, in memory or as `save_to_disk` writes it. Neither imports `datasets`."""

import json
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pyarrow as pa

from ..classes import listing, told_apart
from ..errors import InputError
from .arrow_files import ArrowTable

TENSOR_KEYS = ("pixel_values", "input", "inputs", "x")


def dataset_table(source: Any, name: str) -> ArrowTable | None:
    """None also for a Dataset whose samples the user's transform makes, or that holds ready tensors."""
    if (datasets := sys.modules.get("datasets")) is None or not hasattr(datasets, "DatasetDict"):
        return None
    if isinstance(source, datasets.DatasetDict | datasets.IterableDatasetDict):
        raise InputError(f"{name} holds the splits {listing(map(str, source))}. Pass one of them.")
    if not isinstance(source, datasets.Dataset) or source.format["type"] == "custom":
        return None
    dataset = source.with_format("arrow")

    def batches(size: int) -> Iterator[pa.RecordBatch]:
        for part in dataset.iter(max(size, 8192)):
            yield from part.to_batches()

    table = ArrowTable(dataset[:0].schema, batches, name)
    table.class_names = feature_names(source)
    types = [field.type for field in table.schema if field.name in TENSOR_KEYS]
    return None if any(getattr(each, "storage_type", each).num_fields for each in types) else table


def feature_names(dataset: Any) -> dict[str, tuple[str, ...]]:
    """The names of each `ClassLabel` column."""
    features = getattr(dataset, "features", None)
    columns = features.items() if isinstance(features, dict) else ()
    return {title: told_apart(each.names) for title, each in columns if hasattr(each, "int2str")}


def saved_files(folder: Path, name: str) -> list[Path]:
    """The files of the Dataset that was saved in a folder, if one was."""
    try:
        if (index := folder / "dataset_dict.json").is_file():
            splits = json.loads(index.read_bytes())["splits"]
            split = folder / ("test" if "test" in splits else splits[0])
        elif (state := folder / "state.json").is_file() and (folder / "dataset_info.json").is_file():
            return [folder / each["filename"] for each in json.loads(state.read_bytes())["_data_files"]]
        else:
            return []
    except (ValueError, LookupError, TypeError) as error:
        raise InputError(f"{name} is a damaged Dataset. Write it again with save_to_disk.") from error
    raise InputError(f"{name} holds the splits {listing(splits)}. Name one of them, such as {split}.")
