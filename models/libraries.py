"""Tell the user's code from installed libraries."""

import re
import site
import sysconfig
from functools import cache
from pathlib import Path
from types import ModuleType
from typing import Any

LIBRARY_FOLDERS = (sysconfig.get_path("stdlib"), *site.getsitepackages(), site.getusersitepackages())
NEVER_THE_USERS = {__name__.partition(".")[0], "numpy", "torch", "torchvision"}  # even when built in place


def is_users(module: Any) -> bool:
    if not isinstance(module, ModuleType) or module.__name__.partition(".")[0] in NEVER_THE_USERS:
        return False
    return is_users_file(vars(module).get("__file__") or "")


@cache
def is_users_file(file: str) -> bool:
    """An installed package is a library wherever it lies. An editable install leaves its files the user's."""
    path = Path(file)
    if path.suffix != ".py" or not path.is_absolute() or file.startswith(LIBRARY_FOLDERS):
        return False
    if {"site-packages", "dist-packages"} & set(path.parts):
        return False
    return not any(part.name in _installed_in(part.parent) for part in (path, *path.parents))


@cache
def _installed_in(folder: Path) -> set[str]:
    """The files and folders that an installer has put directly into this one, as `pip --target` does."""
    records = (record.read_text("utf-8") for record in folder.glob("*.dist-info/RECORD"))
    return {name for record in records for name in re.findall(r"^[^/,\n]+", record, re.MULTILINE)}
