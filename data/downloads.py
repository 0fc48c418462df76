"""The publishers' files. torchvision fetches and checks them, and they are put in place whole."""

import http.client
import socket
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stdout
from contextvars import ContextVar
from pathlib import Path
from typing import Any

from .errors import InputError
from .files import datasets_dir, locked

TIMEOUT_SECONDS = 30
_allowed = ContextVar("downloads", default=True)

Fetch = Callable[[Any, Path], object]  # given torchvision.datasets, it fills a folder laid out as ours is


@contextmanager
def downloads(allowed: bool) -> Iterator[None]:
    """Where they are not allowed, a missing file is an error that says where to get it."""
    token = _allowed.set(allowed)
    try:
        yield
    finally:
        _allowed.reset(token)


def provide(name: str, publisher: str, fetch: Fetch | None = None) -> Path:
    """Return the file or folder of that name in the data folder. If it is missing, it is fetched."""
    if (path := datasets_dir() / name).exists():
        return path
    advice = f"It is published at {publisher}. Unpack it, and put it there."
    if fetch is None or not _allowed.get():
        raise InputError(f"There is no {path}. {advice}")
    from torchvision import datasets

    path.parent.mkdir(parents=True, exist_ok=True)
    timeout = socket.getdefaulttimeout()
    socket.setdefaulttimeout(TIMEOUT_SECONDS)  # torchvision sets none, and would wait for ever
    try:
        with locked(path.parent / ".download.lock"), redirect_stdout(sys.stderr):
            if not path.exists():  # another run may have held the lock
                print(f"Downloading {name}")
                with tempfile.TemporaryDirectory(dir=path.parent, prefix=".") as partial:
                    fetch(datasets, Path(partial))
                    Path(partial, name).replace(path)
    except (OSError, RuntimeError, http.client.HTTPException) as error:
        raise InputError(f"Could not download {path} ({' '.join(str(error).split())}). {advice}") from error
    finally:
        socket.setdefaulttimeout(timeout)
    return path
