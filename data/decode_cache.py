"""Decoded sets, kept on disk and served only while every file holds the same bytes."""

from collections.abc import Sequence
from pathlib import Path

import PIL

from . import cache
from .hashing import digest
from .pictures import Decoded, ImageFile, PictureFiles, Resize, Shape, decode

VERSION = 2  # raise it when decoding changes
MIN_FILES = 1000


def decode_cached(
    pictures: PictureFiles, shape: Shape | None, source: str, resize: Resize = "squash"
) -> Decoded:
    """Without a `shape`, they get their usual one."""
    files = pictures.files
    if len(files) < MIN_FILES:
        return decode(pictures, shape or pictures.usual_shape(), resize, source)
    stamps = _stamps(files)
    key = digest(pictures.digest, shape, resize, VERSION, PIL.__version__)
    if found := cache.find_arrays("decoded", key):
        return Decoded(found["pixels"], *found["changes"].tolist())
    decoded = decode(pictures, shape or pictures.usual_shape(), resize, source)
    if stamps == _stamps(files):  # else a file changed while it was being read
        changes = [decoded.resized, decoded.converted]
        cache.keep_arrays("decoded", key, {"pixels": decoded.pixels, "changes": changes})
    return decoded


def _stamps(files: Sequence[ImageFile]) -> list[int]:
    return [file.stat().st_ctime_ns for file in files if isinstance(file, Path)]
