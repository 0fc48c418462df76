"""What FILE.py:NAME or MODULE:NAME stands for."""

import importlib
import importlib.util
import sys
from pathlib import Path
from types import ModuleType
from typing import Any

from .errors import InputError, describe
from .hashing import digest


def split_code(spec: str) -> tuple[str, str]:
    """The file or module, and the name in it."""
    location, _, name = spec.rpartition(":")
    if not location or not name.isidentifier():
        raise InputError(f"Expected file.py:name or module:name, and got {spec!r}.")
    if location.endswith(".py") and not Path(location).is_file():
        raise InputError(f"There is no file {location}.")
    return location, name


def load_name(spec: str) -> Any:
    """None if the file or module has no such name."""
    location, name = split_code(spec)
    try:
        module = _import_file(Path(location)) if location.endswith(".py") else _import_module(location)
    except Exception as error:  # the user's code can raise anything
        raise InputError(f"Importing {location} raised {describe(error)}") from error
    return getattr(module, name, None)


def _import_module(name: str) -> ModuleType:
    if "" not in sys.path:
        sys.path.append("")  # a console script does not look in the current folder by itself
    return importlib.import_module(name)


def _import_file(path: Path) -> ModuleType:
    path = path.resolve()
    sys.path.insert(0, str(path.parent))  # its neighbours, which it may import as late as its forward pass
    spec = importlib.util.spec_from_file_location(f"user_code_{digest(str(path))[:8]}", path)
    assert spec and spec.loader
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module
