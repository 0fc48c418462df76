"""Hash the user's running code, and send it to other machines."""

import ast
import inspect
import pickle
import sys
import textwrap
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import partial
from pathlib import PurePath
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any

import cloudpickle
import numpy as np
import torch

from ..data.errors import InputError
from ..data.hashing import digest
from ..data.tensor_files import checksum
from .libraries import defined_by_user, is_users


def dumps(value: Any) -> bytes:
    """Pickle for a worker, with the user's code inside: the worker may not see the user's files."""
    already = cloudpickle.list_registry_pickle_by_value()
    modules = {
        module.__name__: module
        for name, module in list(sys.modules.items())
        if is_users(module) and module.__name__ == name and name not in already
    }
    try:
        for module in modules.values():
            cloudpickle.register_pickle_by_value(module)
        return cloudpickle.dumps(value)
    except (pickle.PicklingError, TypeError) as error:
        raise InputError(
            f"Your code uses something that cannot be sent to a worker process ({error}). "
            "Create it inside the function that needs it, or run with --workers 0."
        ) from error
    finally:
        for module in modules.values():
            cloudpickle.unregister_pickle_by_value(module)


def code_digest(root: Any) -> str:
    """Hash a function, class or value with all of the user's code and constants that it refers to.

    Comments, layout and unrelated code in the same file do not count, so editing them retrains nothing.
    """
    home = getattr(root.func if isinstance(root, partial) else root, "__module__", None)
    try:
        return digest(_Walk(home).describe(root))
    except RecursionError:  # stored keys come from the nested walk, so the flat one is only a fallback
        return digest(_FlatWalk(home).describe_all(root))


class _Walk:
    def __init__(self, home: str | None) -> None:
        self._home = home  # the root's own module counts as the user's, even if it is installed
        self._seen: dict[int, Any] = {}

    def describe(self, value: Any) -> Any:
        if value is None or isinstance(value, str | bytes | int | float | PurePath | range | np.generic):
            return repr(value)
        if isinstance(value, np.ndarray):
            return self.describe(value.tolist()) if value.dtype.hasobject else digest(value)
        if isinstance(value, torch.Tensor):
            return checksum({"": value.detach().cpu().contiguous()})
        if isinstance(value, torch.dtype | torch.device):
            return str(value)
        if isinstance(value, set | frozenset):
            return sorted(digest(self.describe(part)) for part in value)
        if isinstance(value, tuple):
            return [self.describe(part) for part in value]
        if id(value) in self._seen:
            return "seen before"
        self._seen[id(value)] = value
        return self._open(value)

    def _open(self, value: Any) -> Any:
        if isinstance(value, partial):
            return self.describe([value.func, value.args, value.keywords])
        if isinstance(value, MethodType):
            return self.describe([value.__func__, value.__self__])
        if isinstance(value, staticmethod | classmethod | property):
            return self.describe(value.fget if isinstance(value, property) else value.__func__)
        if isinstance(value, Mapping):
            return [self.describe(pair) for pair in list(value.items())]
        if isinstance(value, list):
            return self.describe(tuple(value))
        if isinstance(value, FunctionType | type):
            return self._definition(value)
        if isinstance(value, ModuleType) or inspect.isbuiltin(value):
            return value.__name__
        opens = defined_by_user(type(value)) or callable(value) or _is_plain_record(value)
        return self.describe([type(value), getattr(value, "__dict__", None) if opens else None])

    def _definition(self, value: FunctionType | type) -> Any:
        if value.__module__ != self._home and not defined_by_user(value):
            wrapped = getattr(value, "__wrapped__", None)  # a library's decorator around the user's function
            return [value.__module__, value.__qualname__, self.describe(wrapped)]
        if isinstance(value, type):
            members = {
                k: v for k, v in vars(value).items() if callable(v) or not k.startswith(("__", "_abc"))
            }
            return self.describe([value.__bases__, members])
        cells = [cell.cell_contents for cell in value.__closure__ or ()]
        names = sorted(names_in(value.__code__))
        used = {name: value.__globals__[name] for name in names if name in value.__globals__}
        modules = [*used.values(), *cells, *map(sys.modules.get, names)]  # the last: imports in its body
        members = list(_members(modules, names))
        return [
            _source(value),
            self.describe([value.__defaults__, value.__kwdefaults__, cells, used, members]),
        ]


class _FlatWalk(_Walk):
    """For a large code base: each object is described in its turn, and not inside what refers to it."""

    def describe_all(self, root: Any) -> list[Any]:
        self._waiting: list[Any] = []
        return [self.describe(root), *map(super()._open, self._waiting)]  # the list grows meanwhile

    def _open(self, value: Any) -> int:
        self._waiting.append(value)
        return len(self._waiting)


def _members(candidates: list[Any], names: list[str]) -> Iterator[Any]:
    """What `module.name` can mean, for the user's own modules and their submodules."""
    for module in filter(is_users, candidates):
        found = [vars(module)[name] for name in names if name in vars(module)]
        yield from found
        inner = [m for m in found if is_users(m) and m.__name__.startswith(f"{module.__name__}.")]
        yield from _members(inner, names)


def names_in(code: CodeType) -> set[str]:
    nested = (names_in(constant) for constant in code.co_consts if isinstance(constant, CodeType))
    return set(code.co_names).union(*nested)


def _source(function: FunctionType) -> str:
    """The user's file may have been edited since it was imported, so there the running bytecode counts."""
    if not defined_by_user(function):
        with suppress(OSError, SyntaxError):
            tree = ast.parse(textwrap.dedent(inspect.getsource(function.__code__)))
            if isinstance(definition := tree.body[0], ast.FunctionDef) and ast.get_docstring(definition):
                del definition.body[0]
            return ast.unparse(tree)
    return _bytecode(function.__code__, function.__doc__)


def _bytecode(code: CodeType, docstring: str | None = None) -> str:
    constants = [
        _bytecode(value) if isinstance(value, CodeType) else _Walk(None).describe(value)
        for value in code.co_consts
        if value is None or value is not docstring
    ]
    return digest(code.co_code.hex(), code.co_names, code.co_varnames, constants)


def _is_plain_record(value: Any) -> bool:
    return type(value).__name__.endswith(("Namespace", "Config")) or hasattr(value, "__dataclass_fields__")
