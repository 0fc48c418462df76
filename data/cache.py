"""The one cache of things that can be computed again. It is private to its user, and limited in size.

A key is a hash of all that the entry depends on. A file ends with the CRC-32 of what comes before, which
NumPy's readers ignore, so an entry of any kind is checked in the same way.
"""

import os
import re
import shutil
import time
import uuid
import warnings
import zlib
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Any, Literal, get_args

import numpy as np

from .files import PARTIAL_SUFFIX, cache_dir

Shelf = Literal["decoded", "embeddings", "prefixes", "timings", "traces", "validity"]

MOST_BYTES = 32 * 2**30
CHECK_BYTES = 4
_OUR_NAME = re.compile(r"\.?[0-9a-f]{32}\b")  # the user may have pointed the cache at a folder of their own


def cached_arrays(shelf: Shelf, key: str, compute: Callable[[], Mapping[str, Any]]) -> dict[str, np.ndarray]:
    if path := find(shelf, key):
        with suppress(OSError), np.load(path) as stored:  # another run may have dropped it since
            return dict(stored)
    arrays: dict[str, Any] = {name: np.asarray(values) for name, values in compute().items()}

    def save(path: Path) -> None:
        with path.open("wb") as file:
            np.savez(file, **arrays)

    keep(shelf, key, save)
    return arrays


def find(shelf: Shelf, key: str) -> Path | None:
    """The entry's file, or None if it is absent or damaged."""
    with suppress(OSError):
        path = folder(shelf) / key
        found = path.stat()
        if _is_whole(path, found.st_ino, found.st_size, found.st_mtime_ns):
            with suppress(OSError):  # the time of access says what to drop first
                os.utime(path, ns=(time.time_ns(), found.st_mtime_ns))
            return path
    return None


def keep(shelf: Shelf, key: str, save: Callable[[Path], object]) -> None:
    """As `write`, but a full or read-only cache only costs time."""
    try:
        write(shelf, key, save)
    except OSError as error:
        warn_of(error)


def write(shelf: Shelf, key: str, save: Callable[[Path], object]) -> None:
    """Store what `save` writes at the path that it is given."""
    unfinished = folder(shelf) / f".{uuid.uuid4().hex}{PARTIAL_SUFFIX}"
    try:
        save(unfinished)
        check = zlib.crc32(np.memmap(unfinished, mode="r").data).to_bytes(CHECK_BYTES)
        with unfinished.open("ab") as file:
            file.write(check)
        unfinished.chmod(0o600)
        unfinished.replace(unfinished.with_name(key))
    finally:
        unfinished.unlink(missing_ok=True)
    _drop_least_used()


def warn_of(error: OSError) -> None:
    warnings.warn(f"Results could not be cached in {cache_dir()}: {error.strerror}.", stacklevel=1)


def folder(shelf: Shelf) -> Path:
    """Raises `OSError` if it cannot be made private, as when it belongs to another user."""
    path = cache_dir() / shelf
    path.mkdir(mode=0o700, parents=True, exist_ok=True)
    path.chmod(0o700)
    return path


def size_limit() -> int:
    """In bytes. The cache also leaves free as much of its disk as it takes."""
    used = sum(found.st_size for found in _entries().values())
    return min(MOST_BYTES, (used + shutil.disk_usage(cache_dir()).free) // 2)


def _drop_least_used() -> None:
    room = size_limit()
    for path, found in sorted(_entries().items(), key=lambda entry: -entry[1].st_atime_ns):
        if found.st_size <= room:
            room -= found.st_size
        else:
            with suppress(OSError):
                path.unlink()


def _entries() -> dict[Path, os.stat_result]:
    entries = {}
    for shelf in get_args(Shelf):
        if (cache_dir() / shelf).is_dir():
            for path in folder(shelf).iterdir():
                with suppress(FileNotFoundError):
                    if _OUR_NAME.match(path.name):
                        entries[path] = path.stat()
    return entries


@lru_cache(maxsize=4096)
def _is_whole(path: Path, inode: int, size: int, modified: int) -> bool:
    """A file is read through once in a process, and again when it has changed."""
    if size <= CHECK_BYTES:
        return False
    content = np.memmap(path, mode="r").data
    return zlib.crc32(content[:-CHECK_BYTES]) == int.from_bytes(content[-CHECK_BYTES:])
