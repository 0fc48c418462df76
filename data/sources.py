"""Whatever names a set, to the set."""

import os
from pathlib import Path

from .assembly import conform
from .built_in import BUILT_IN, SPLITS
from .errors import InputError
from .folders import read_folder
from .image_set import ImageSet
from .label_lists import read_label_list
from .npz_files import read_npz
from .parquet_files import read_parquet

READERS = {".npz": read_npz, ".parquet": read_parquet, ".csv": read_label_list, ".tsv": read_label_list}


def load_set(source: str | Path | ImageSet, *, like: ImageSet | None = None) -> ImageSet:
    """Read a built-in ("mnist:test"), a folder of class folders, or an .npz, Parquet or CSV file.

    `like` is the training set: the result has its image size, its channels and its class numbering.
    """
    if isinstance(source, ImageSet):
        return conform(source, like, source.name)
    try:
        return _read(str(source), like)
    except OSError as error:
        raise InputError(f"Cannot read {source}: {error}") from error


def _read(name: str, like: ImageSet | None) -> ImageSet:
    data_set, _, split = name.lower().partition(":")
    if data_set in BUILT_IN and split in SPLITS:
        return conform(BUILT_IN[data_set](split), like, name)
    path = Path(os.path.expanduser(name))  # noqa: PTH111 (Path.expanduser raises on an unknown user)
    if not name or not path.exists():
        if data_set in BUILT_IN:
            raise InputError(f"{name}: say which split, {data_set}:train or {data_set}:test.")
        raise InputError(
            f"{name!r} is not a file, a folder or a built-in set. "
            f"The built-in sets are {', '.join(BUILT_IN)}, each with :train or :test."
        )
    if path.is_dir():
        return read_folder(path, like, name)
    if path.suffix.lower() not in READERS or not path.is_file():
        raise InputError(
            f"{name}: a set is a folder of class folders, or a file ending in {', '.join(READERS)}."
        )
    return READERS[path.suffix.lower()](path, like, name)
