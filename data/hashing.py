"""Content hashes: the names of cached and stored things."""

import hashlib
import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np


def digest(*parts: Any) -> str:
    """Hash arrays and JSON values into 32 hex digits that are the same on every machine."""
    hashed = hashlib.sha256()
    for part in parts:
        if isinstance(part, np.ndarray):
            hashed.update(f"{part.dtype.str}{part.shape}".encode())
            hashed.update(np.ascontiguousarray(part).reshape(-1).view(np.uint8).data)
        else:
            hashed.update(json.dumps([part], sort_keys=True).encode())
    return hashed.hexdigest()[:32]


def file_hash(files: Iterable[Path]) -> str:
    """The SHA-256 of the files' contents, one after the other."""
    hashed = hashlib.sha256()
    for file in files:
        with file.open("rb") as stream:
            hashlib.file_digest(stream, lambda: hashed)
    return hashed.hexdigest()
