"""Find the user's source files that a model or a transform depends on, and hash them."""

import ast
import gc
import importlib.util
import sys
import time
import uuid
from collections.abc import Container, Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from types import FrameType, FunctionType, ModuleType
from typing import Any

from torch import nn

from ..data.hashing import digest
from .libraries import NEVER_THE_USERS, defined_by_user, is_users, is_users_file
from .user_code import code_digest, names_in

COMPUTED_IMPORTS = {"import_module", "__import__", "spec_from_file_location"}
# Any module that is not among these was read from its file after this time.
_EARLIER_MODULES, _START = set(sys.modules), time.time()


def source_digest(model: nn.Module, *more: Any) -> str:
    """Hash the user's files that define anything in these values, and all that they import, however late.

    The running code and the layers' attributes count as well: they hold what was read from settings files,
    and a notebook's cell has no file.
    """
    found = _users_objects([model, *more])
    texts = _with_imports(Path(home) for home in map(_home, found) if home)
    files = sorted(digest(path.name, text.hex()) for path, text in texts.items())
    for name, module in sorted(sys.modules.copy().items()):
        # A script's other functions are left out, since they may refer to all of its data.
        if (
            name != "__main__"
            and is_users(module)
            and _may_differ(name, Path(vars(module)["__file__"]), texts)
        ):
            found += vars(module).values()
    definitions = sorted(filter(_is_users_definition, found), key=lambda each: each.__qualname__)
    common = vars(nn.Module())
    layers = [
        (type(each), {k: v for k, v in vars(each).items() if k not in common}) for each in model.modules()
    ]
    try:
        return digest(files, code_digest([definitions, layers]))
    except Exception:  # the user's values can raise anything, and a new key only costs time
        return uuid.uuid4().hex


def _may_differ(name: str, file: Path, used: Container[Path]) -> bool:
    """Whether a file that is used may have been edited since its module was imported."""
    return file in used and (name in _EARLIER_MODULES or file.stat().st_mtime > _START)


def _is_users_definition(value: Any) -> bool:
    return issubclass(type(value), FunctionType | type) and defined_by_user(value)


def _home(value: Any) -> str | None:
    """None for code without a file, such as a notebook's cell."""
    module = value if isinstance(value, ModuleType) else sys.modules.get(value.__module__)
    return module.__file__ if module and is_users(module) else None


def _users_objects(roots: Iterable[Any]) -> list[Any]:
    """The user's functions, classes and modules, also those that a library's objects hold, such as hooks."""
    waiting, seen, found = list(roots), {}, []
    while waiting:
        if id(value := waiting.pop()) in seen:
            continue
        seen[id(value)] = value
        kind = type(value)  # `isinstance` would wake lazy proxies
        if _is_users_definition(value) or (kind is ModuleType and is_users(value)):
            found.append(value)
        if kind is FunctionType:
            waiting += [value.__closure__, value.__defaults__, value.__kwdefaults__, vars(value)]
            if defined_by_user(value):
                names = sorted(names_in(value.__code__))
                waiting += [*map(value.__globals__.get, names), *map(sys.modules.get, names)]
        elif issubclass(kind, type):
            waiting += [*value.__bases__, *vars(value).values()] if defined_by_user(value) else []
        elif not issubclass(kind, ModuleType | FrameType):
            waiting += [kind, *filter(gc.is_tracked, gc.get_referents(value))]
    return found


def _with_imports(files: Iterable[Path]) -> dict[Path, bytes]:
    waiting, texts = list(files), {}
    while waiting:
        if (path := waiting.pop()) not in texts and is_users_file(str(path)):
            with suppress(OSError, SyntaxError, ValueError):
                texts[path] = path.read_bytes()
                waiting += _imported_by(path, ast.parse(texts[path]))
    return texts


def _imported_by(path: Path, tree: ast.AST) -> Iterator[Path]:
    """The files that it may mean. Nothing is imported, and not all of them exist."""
    for node in ast.walk(tree):
        if isinstance(node, ast.Import | ast.ImportFrom):
            for alias in node.names:
                parts = f"{getattr(node, 'module', None) or ''}.{alias.name}".strip(".").split(".")
                if level := getattr(node, "level", 0):
                    yield from _along(path.parents[min(level, len(path.parents)) - 1], parts)
                else:
                    for top in _places(parts[0], path.parent):
                        yield from [top] if top.suffix == ".py" else _along(top, parts[1:])
        elif getattr(node, "id", getattr(node, "attr", None)) in COMPUTED_IMPORTS:
            yield from path.parent.glob("*.py")


def _places(name: str, beside: Path) -> list[Path]:
    """The file or the folders of a top-level module."""
    spec = None
    with suppress(ImportError, ValueError):
        spec = None if name in NEVER_THE_USERS else importlib.util.find_spec(name)
    if spec is None:  # the code may extend `sys.path` as it runs
        return [beside / name, beside / f"{name}.py"]
    return [Path(place) for place in spec.submodule_search_locations or [spec.origin] if place]


def _along(package: Path, parts: list[str]) -> Iterator[Path]:
    yield package / "__init__.py"
    if parts:
        yield package / f"{parts[0]}.py"
        yield from _along(package / parts[0], parts[1:])
