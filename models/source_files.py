"""Tell the user's files from installed libraries, and find those that a function imports when called."""

import dis
import importlib.util
import re
import site
import sysconfig
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any

LIBRARY_FOLDERS = (sysconfig.get_path("stdlib"), *site.getsitepackages(), site.getusersitepackages())
NEVER_THE_USERS = {__name__.partition(".")[0], "numpy", "torch", "torchvision"}  # even when built in place
COMPUTED_IMPORTS = {"import_module", "__import__", "spec_from_file_location"}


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


def imported_code(code: CodeType) -> list[CodeType]:
    """The user's files that the code imports, directly or in turn: compiled, and never run."""
    compiled: dict[Path, CodeType] = {}
    waiting = list(_imported_by(code))
    while waiting:
        if (path := waiting.pop()) not in compiled and is_users_file(str(path)):
            with suppress(OSError, SyntaxError, ValueError):
                compiled[path] = compile(path.read_bytes(), path, "exec")
                waiting += _imported_by(compiled[path])
    return list(compiled.values())


def nested_code(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from nested_code(constant)


def _imported_by(code: CodeType) -> Iterator[Path]:
    """The files that it may mean, of which not all exist."""
    folder = Path(code.co_filename).absolute().parent
    for each in nested_code(code):
        if COMPUTED_IMPORTS & set(each.co_names):
            yield from sorted(folder.glob("*.py"))
        steps = [step for step in dis.get_instructions(each) if step.opname != "EXTENDED_ARG"]
        for level, names, step in zip(steps, steps[1:], steps[2:], strict=False):
            if step.opname == "IMPORT_NAME":
                for name in names.argval or [""]:
                    yield from _files_of(f"{step.argval}.{name}".strip(".").split("."), level.argval, folder)


def _files_of(parts: list[str], level: int, folder: Path) -> Iterator[Path]:
    if level:
        yield from _along(folder.joinpath(*[".."] * (level - 1)).resolve(), parts)
        return
    if parts[0] in NEVER_THE_USERS:
        return
    spec = None
    with suppress(ImportError, ValueError):
        spec = importlib.util.find_spec(parts[0])
    if spec is None:  # the code may extend `sys.path` as it runs
        yield from _along(folder, parts)
        return
    for place in map(Path, filter(None, spec.submodule_search_locations or [spec.origin])):
        yield from [place] if place.suffix == ".py" else _along(place, parts[1:])


def _along(package: Path, parts: list[str]) -> Iterator[Path]:
    yield package / "__init__.py"
    if parts:
        yield package / f"{parts[0]}.py"
        yield from _along(package / parts[0], parts[1:])
