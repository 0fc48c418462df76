"""The publishers' files: fetched once, checked, and put in place whole."""

import http.client
import socket
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from contextvars import ContextVar
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock

from .errors import InputError

TIMEOUT_SECONDS = 30
_allowed = ContextVar("downloads", default=True)


@dataclass(frozen=True)
class Download:
    url: str
    md5: str
    unpacks_to: str | None = None  # the file or folder that we take from an archive

    @property
    def filename(self) -> str:
        return self.url.rpartition("/")[2]


@contextmanager
def downloads(allowed: bool) -> Iterator[None]:
    """Where they are not allowed, a missing file is an error that says where to get it."""
    token = _allowed.set(allowed)
    try:
        yield
    finally:
        _allowed.reset(token)


def provide(folder: Path, *needed: Download) -> list[Path]:
    """Return where each download lies in `folder`, unpacked. Only what is missing is fetched."""
    targets = [folder / (download.unpacks_to or download.filename) for download in needed]
    if all(target.exists() for target in targets):
        return targets
    folder.mkdir(parents=True, exist_ok=True)
    with FileLock(folder / ".download.lock"), redirect_stdout(sys.stderr):
        for download, target in zip(needed, targets, strict=True):
            if not target.exists() and not (folder / download.filename).exists():
                _fetch(download, folder, needed)
            if not target.exists():
                _unpack(download, folder, target)
    return targets


def _fetch(download: Download, folder: Path, needed: tuple[Download, ...]) -> None:
    from torchvision.datasets.utils import download_url

    if not _allowed.get():
        raise InputError(f"There is no {folder / download.filename}. It is published at {download.url}.")
    print(f"Downloading {download.url}", file=sys.stderr)
    timeout = socket.getdefaulttimeout()
    socket.setdefaulttimeout(TIMEOUT_SECONDS)  # torchvision sets none, and would wait for ever
    try:
        with tempfile.TemporaryDirectory(dir=folder, prefix=".") as partial:
            download_url(download.url, partial, download.filename, download.md5)
            Path(partial, download.filename).replace(folder / download.filename)
    except (OSError, RuntimeError, http.client.HTTPException) as error:
        cause = "its checksum is not the published one" if type(error) is RuntimeError else error
        missing = "".join(f"\n  {each.url}" for each in needed if not (folder / each.filename).exists())
        raise InputError(
            f"Could not download {download.filename}: {cause}. "
            f"Fetch these files some other way and put them, as they are, into {folder}:{missing}"
        ) from error
    finally:
        socket.setdefaulttimeout(timeout)


def _unpack(download: Download, folder: Path, target: Path) -> None:
    from torchvision.datasets.utils import check_integrity, extract_archive

    archive = folder / download.filename
    if not check_integrity(archive, download.md5):
        raise InputError(
            f"{archive} does not have the published MD5 sum, {download.md5}. Delete it to download it again."
        )
    with tempfile.TemporaryDirectory(dir=folder, prefix=".") as partial:
        extract_archive(archive, partial)
        target.parent.mkdir(parents=True, exist_ok=True)
        Path(partial, target.relative_to(folder)).replace(target)
