"""A study's folder of finished work: one file for each set of weights and each set of predictions."""

import logging
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import torch
from filelock import Timeout

from ..data.errors import DamagedFileError
from ..data.files import PARTIAL_SUFFIX, locked, write_atomically
from ..data.tensor_files import TensorFormat

log = logging.getLogger(__name__)

WEIGHTS = TensorFormat("adequacy weights", 1)
PREDICTIONS = TensorFormat("adequacy predictions", 1)


class Store:
    """Files of one format, each named by the hash of all that determines it."""

    def __init__(self, folder: Path, file_format: TensorFormat) -> None:
        self.folder, self.format = folder, file_format

    def path(self, key: str) -> Path:
        return self.folder / f"{key}.safetensors"

    def get(self, key: str) -> tuple[dict[str, torch.Tensor], dict[str, Any]] | None:
        """None for work that is still to do, which includes a damaged file's."""
        if not self.path(key).exists():
            return None
        try:
            return self.format.read(self.path(key))
        except DamagedFileError as error:
            log.warning("%s It counts as not done.", error)
            return None

    def put(self, key: str, content: bytes) -> None:
        write_atomically(self.path(key), content)


@contextmanager
def exclusive(folder: Path) -> Iterator[None]:
    """Wait until no other run uses the folder. The system frees the lock of a run that is killed."""
    folder.mkdir(parents=True, exist_ok=True)
    with ExitStack() as held:
        try:
            held.enter_context(locked(folder / ".lock", 0))
        except Timeout:
            log.info("Another run is using %s. Waiting for it to end.", folder)
            held.enter_context(locked(folder / ".lock"))
        for kind in ("weights", "predictions", "measurements", "pools"):
            for leftover in (folder / kind).glob(f".*{PARTIAL_SUFFIX}"):
                leftover.unlink()
        yield
