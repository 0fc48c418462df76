"""Where files go, and how they get there whole."""

import os
import uuid
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, BinaryIO

from filelock import FileLock

from .errors import InputError

PARTIAL_SUFFIX = ".partial"


def cache_dir() -> Path:
    return Path(os.environ.get("ADEQUACY_CACHE") or "~/.cache/adequacy").expanduser()


def datasets_dir() -> Path:
    return Path(os.environ.get("ADEQUACY_DATA") or cache_dir() / "datasets").expanduser()


def write_atomically(path: Path, content: bytes | str) -> None:
    with writing_atomically(path) as file:
        file.write(content.encode() if isinstance(content, str) else content)


@contextmanager
def writing_atomically(path: Path) -> Iterator[BinaryIO]:
    """Readers see the old file or the whole new one, whatever happens to this process or the disk."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{uuid.uuid4().hex}{PARTIAL_SUFFIX}")
    try:
        with partial.open("wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from error
    finally:
        partial.unlink(missing_ok=True)


@contextmanager
def locked(path: Path, seconds: float = -1) -> Iterator[None]:
    """Wait for the lock, by default for ever. The system frees that of a process that is killed."""
    with FileLock(path, seconds):
        try:
            yield
        finally:
            with suppress(OSError):  # whoever waits for it notices, and locks a new file
                path.unlink()


def check_format(path: Path, header: Mapping[str, Any], name: str, version: int) -> None:
    if header.get("format") != name:
        raise InputError(f"{path} is not an {name} file.")
    if header["version"] > version:
        raise InputError(
            f"{path} has format version {header['version']}, and this release reads up to {version}. "
            "Upgrade adequacy."
        )


def as_path(name: str | Path) -> Path:
    return Path(os.path.expanduser(name))  # noqa: PTH111 (Path.expanduser raises on an unknown user)
