"""Whatever names a set, to the set."""

import os
from pathlib import Path

from .assembly import Listing, conform, from_files
from .built_in import BUILT_IN, SPLITS
from .errors import InputError
from .image_set import ImageSet
from .readers.folders import read_folder
from .readers.label_lists import read_label_list
from .readers.npz_files import read_npz
from .readers.parquet_files import read_parquet

READERS = {".npz": read_npz, ".parquet": read_parquet, ".csv": read_label_list, ".tsv": read_label_list}


def load_set(source: str | Path | ImageSet, *, like: ImageSet | None = None) -> ImageSet:
    """Read a built-in ("mnist:test"), a folder of class folders, or an .npz, Parquet or CSV file.

    `like` is the training set: the result has its image size, its channels and its class numbering.
    """
    found, name = find_set(source, like)
    return from_files(found, like, name) if isinstance(found, Listing) else conform(found, like, name)


def find_set(source: str | Path | ImageSet, like: ImageSet | None) -> tuple[ImageSet | Listing, str]:
    """With its name. A listing is numbered as `like` is; an `ImageSet` is still as it was stored."""
    name = source.name if isinstance(source, ImageSet) else str(source)
    try:
        found = source if isinstance(source, ImageSet) else _read(name, like)
    except OSError as error:
        raise InputError(f"Cannot read {source}: {error}") from error
    if not len(found.files if isinstance(found, Listing) else found):
        raise InputError(f"{name} holds no images.")
    return found, name


def as_path(name: str | Path) -> Path:
    return Path(os.path.expanduser(name))  # noqa: PTH111 (Path.expanduser raises on an unknown user)


def _read(name: str, like: ImageSet | None) -> ImageSet | Listing:
    data_set, _, split = name.lower().partition(":")
    if data_set in BUILT_IN and split in SPLITS:
        return BUILT_IN[data_set](split)
    path = as_path(name)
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
