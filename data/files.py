"""Where files go, and how they get there whole."""

import os
import uuid
from pathlib import Path

PARTIAL_SUFFIX = ".partial"


def cache_dir() -> Path:
    return Path(os.environ.get("ADEQUACY_CACHE") or "~/.cache/adequacy").expanduser()


def datasets_dir() -> Path:
    return Path(os.environ.get("ADEQUACY_DATA") or cache_dir() / "datasets").expanduser()


def write_atomically(path: Path, content: bytes | str) -> None:
    """Readers see the old file or the whole new one, whatever happens to this process or the disk."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{uuid.uuid4().hex}{PARTIAL_SUFFIX}")
    try:
        with partial.open("wb") as file:
            file.write(content.encode() if isinstance(content, str) else content)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from error
    finally:
        partial.unlink(missing_ok=True)
