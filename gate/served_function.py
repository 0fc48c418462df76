"""The user's own serving function as the artifact, and the files that the user's code reads."""

import importlib.util
import os
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import nn

from ..data import InputError
from ..data.arrays import as_array
from ..models.loading import load_callable

_watchers: list[dict[Path, bool]] = []  # for each file that was opened: whether only to read it


class ServedFunction(nn.Module):
    """Calls `function(batch, *more)`, and notes the files that it opens."""

    def __init__(self, spec: str, opened: "OpenedFiles") -> None:
        super().__init__()
        self._function, self._opened = load_callable(spec), opened

    def call(self, batch: Any, *more: Any) -> Any:
        with self._opened.watching():
            return self._function(batch.numpy() if isinstance(batch, torch.Tensor) else batch, *more)

    def forward(self, batch: Any) -> torch.Tensor:
        return torch.from_numpy(np.array(as_array(self.call(batch)), float))


class OpenedFiles:
    """The `declared` files, and those that the code at `spec` is seen to read."""

    def __init__(self, spec: str, declared: list[str]) -> None:
        if absent := [file for file in declared if not Path(file).exists()]:
            raise InputError(f"There is no file {absent[0]}, which artifact.files names.")
        self._declared = [f for path in map(Path, declared) for f in (path, *path.rglob("*")) if f.is_file()]
        self._opened: dict[Path, bool] = {}
        self._home = Path(spec.rpartition(":")[0]).resolve().parent

    def __iter__(self) -> Iterator[Path]:
        """In the order of their names, which does not depend on where the project lies."""
        read = (file for file, only_read in self._opened.items() if only_read and self._is_data(file))
        found = {file.resolve() for file in (*self._declared, *read)}
        return iter(sorted(found, key=lambda file: (file.name, file)))

    def _is_data(self, file: Path) -> bool:
        """The user's own code and data, and not a library's or the system's."""
        if not file.is_file() or {"site-packages", "dist-packages"} & set(file.parts):
            return False
        system = (sys.prefix, sys.base_prefix, Path(__file__).parents[1], "/proc", "/sys", "/etc", "/usr")
        passing = file.parent == Path(tempfile.gettempdir())
        return file.is_relative_to(self._home) or not (passing or any(map(file.is_relative_to, system)))

    @contextmanager
    def watching(self) -> Iterator[None]:
        _install_hook()
        _watchers.append(self._opened)
        try:
            yield
        finally:
            _watchers.pop()


@cache
def _install_hook() -> None:
    """Python has no way to remove one, so there is one for all."""

    def note(event: str, arguments: tuple[Any, ...]) -> None:
        if _watchers and event == "open" and isinstance(arguments[0], str | os.PathLike):
            file, only_read = Path(arguments[0]).absolute(), not arguments[2] & (os.O_WRONLY | os.O_RDWR)
            if file.parent.name == "__pycache__":
                if file.suffix != ".pyc" or file.name.count(".") != 2:
                    return
                file, only_read = Path(importlib.util.source_from_cache(str(file))), True
            _watchers[-1][file] = only_read and _watchers[-1].get(file, True)

    sys.addaudithook(note)
