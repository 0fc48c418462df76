"""Decoded sets, kept on disk and served only while every file holds the same bytes."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import PIL

from .errors import InputError
from .files import cache_dir, write_atomically
from .hashing import digest
from .pictures import Decoded, ImageFile, PictureFiles, Shape, decode

VERSION = 1  # raise it when decoding changes
MIN_FILES = 1000
MAX_BYTES = 2**29


def decode_cached(pictures: PictureFiles, shape: Shape | None, source: str) -> Decoded:
    files = pictures.files
    if len(files) < MIN_FILES:
        return decode(files, shape, source)
    import torch

    from .tensor_files import TensorFormat

    file_format = TensorFormat("adequacy-decoded-images", VERSION)
    # Named after the place and not the content, so that an edited set replaces its old entry.
    entry = cache_dir() / "decoded" / f"{digest(source, str(files[0]), shape)}.safetensors"
    stamps = _stamps(files)
    content = digest(pictures.digest, VERSION, PIL.__version__)
    with suppress(InputError, OSError):
        tensors, info = file_format.read(entry)
        if info["files"] == content:
            return Decoded(tensors["pixels"].numpy(), info["resized"], info["converted"])
    decoded = decode(files, shape, source)
    if decoded.pixels.nbytes <= MAX_BYTES:
        with suppress(OSError):  # a full or read-only cache only costs time
            info = {"files": content, "resized": decoded.resized, "converted": decoded.converted}
            if stamps == _stamps(files):  # else a file changed while it was being read
                write_atomically(
                    entry, file_format.encode({"pixels": torch.from_numpy(decoded.pixels)}, info)
                )
    return decoded


def _stamps(files: Sequence[ImageFile]) -> list[int]:
    return [file.stat().st_ctime_ns for file in files if isinstance(file, Path)]
