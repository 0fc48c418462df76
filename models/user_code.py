"""Hash a value with the user's code that it uses, and send both to other machines."""

import copyreg
import hashlib
import logging
import pickle
import random
import sys
import uuid
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property, partial
from types import CodeType, FunctionType, MappingProxyType, MethodType, ModuleType, SimpleNamespace
from typing import Any

import cloudpickle
import numpy as np
import torch
from torch import nn

from ..data.errors import InputError, describe
from ..data.hashing import digest
from ..data.tensor_files import checksum
from .source_files import NEVER_THE_USERS, imported_code, is_users, nested_code

log = logging.getLogger(__name__)

PROTOCOL = 4
# Their state differs from run to run, and is no setting.
WITHOUT_CONTENT = (random.Random, np.random.Generator, np.random.RandomState, torch.Generator, logging.Logger)
HOOKS = [name for name in vars(nn.Module()) if "_hooks" in name]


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
    """Hash a function, a model or any other value by its content.

    An object counts with all that pickle would keep of it, so a library's object counts with its settings.
    The user's code counts as it runs, with the values that it names, since those may come from a settings
    file or a notebook. Comments, layout and unrelated code do not count, so editing them retrains nothing.
    What a function imports only when it is called counts by its files.
    """
    if root is None:
        return digest("None")  # saved traces hold this for "no transform"
    hashed = hashlib.sha256()
    home = getattr(root.func if isinstance(root, partial) else root, "__module__", None)
    try:
        _ContentPickler(SimpleNamespace(write=hashed.update), str(home)).dump_whole(root)
    except Exception as error:  # the user's values can raise anything, and a new key only costs time
        log.warning("Your code cannot be hashed (%s), so no earlier work is reused.", describe(error))
        return uuid.uuid4().hex
    return hashed.hexdigest()[:32]


class _ContentPickler(pickle.Pickler):
    """Its output is the same in every process and folder. It is only hashed, and never loaded."""

    def __init__(self, file: Any, home: str) -> None:
        super().__init__(file, PROTOCOL)
        self._home = None if home.partition(".")[0] in NEVER_THE_USERS else home
        self._definitions: list[Any] = []
        self._places: dict[int, int] = {}

    def dump_whole(self, root: Any) -> None:
        """Definitions come in turn and not inside what names them, as that chain can be very long."""
        self.dump(root)
        for each in self._definitions:  # the list grows meanwhile
            self.dump(_class_content(each) if isinstance(each, type) else self._function_content(each))

    def persistent_id(self, value: Any) -> Any:
        kind = type(value)  # `isinstance` would wake lazy proxies
        if kind is str:  # pickle writes equal strings differently if they are one object
            return sys.intern(value)
        if issubclass(kind, torch.Tensor):
            return "lazy" if nn.parameter.is_lazy(value) else _tensor_digest(value)
        if issubclass(kind, np.ndarray) and not value.dtype.hasobject:
            return digest(value)
        if kind in (set, frozenset):
            return digest(sorted(map(code_digest, value)))
        if issubclass(kind, ModuleType):
            return "the user's module" if is_users(value) else value.__name__
        if issubclass(kind, WITHOUT_CONTENT):
            return kind.__name__
        return self._name_or_place(value) if issubclass(kind, type | FunctionType) else None

    def reducer_override(self, value: Any) -> Any:
        """What pickle refuses, or would keep only by its name."""
        if isinstance(value, staticmethod | classmethod | MethodType):
            content = value.__func__, getattr(value, "__self__", None)
        elif isinstance(value, property | cached_property):
            content = value.fget if isinstance(value, property) else value.func
        elif isinstance(value, MappingProxyType):
            content = dict(value)
        elif isinstance(value, CodeType):
            content = value.co_code.hex(), value.co_names, value.co_varnames, value.co_consts
        elif isinstance(value, nn.Module):
            content = own_settings(value), value._parameters, value._buffers, value._modules
        else:
            return _reduced(value)
        return type(value), (), content

    def _name_or_place(self, definition: Any) -> str | int:
        name = f"{definition.__module__}.{definition.__qualname__}"
        is_closure = "<" in name or "__wrapped__" in vars(definition)
        if not (is_closure or self._is_users(definition.__module__)):
            return name
        if id(definition) not in self._places:
            self._places[id(definition)] = len(self._definitions)
            self._definitions.append(definition)
        return self._places[id(definition)]

    def _is_users(self, module: Any) -> bool:
        """The root's own module counts as the user's even if it is installed, and so does a notebook."""
        return (
            module in (self._home, "__main__") or module not in sys.modules or is_users(sys.modules[module])
        )

    def _function_content(self, function: FunctionType) -> Any:
        code, cells, names_of_module = function.__code__, [], function.__globals__
        for cell in function.__closure__ or ():
            with suppress(ValueError):  # a variable that is not set yet
                cells.append(cell.cell_contents)
        constants = tuple(None if each is function.__doc__ else each for each in code.co_consts)
        own = code.replace(co_consts=constants), function.__defaults__, function.__kwdefaults__, cells
        if not self._is_users(names_of_module.get("__name__")):  # a library's closure or decorator
            return own
        names = sorted({name for each in nested_code(code) for name in each.co_names})
        used = {name: names_of_module[name] for name in names if name in names_of_module}
        return own, used, list(_members([*used.values(), *cells], names)), imported_code(code)


def layers_digest(model: nn.Module) -> str:
    """Hash a built model's code and its layers' own settings, without the weights."""
    return code_digest([(name, type(layer), own_settings(layer)) for name, layer in model.named_modules()])


def own_settings(layer: nn.Module) -> dict[str, Any]:
    """All that a layer holds, but for its weights, its children and its mode."""
    left_out = ("_parameters", "_buffers", "_modules", "training")
    settings = {name: value for name, value in vars(layer).items() if name not in left_out}
    # A hook's number counts all the hooks that the process has made.
    return settings | {name: list(settings.get(name, {}).values()) for name in HOOKS}


def _tensor_digest(tensor: torch.Tensor) -> str:
    values = tensor.dequantize() if tensor.is_quantized else tensor.detach().to_dense()
    return checksum({"": values.cpu().contiguous()})


def _reduced(value: Any) -> Any:
    with suppress(Exception):  # objects refuse in many ways
        reduce = copyreg.dispatch_table.get(type(value))
        if not isinstance(reduced := reduce(value) if reduce else value.__reduce_ex__(PROTOCOL), str):
            return reduced
        return type(value), (), (reduced, getattr(value, "__wrapped__", None))  # as under `functools.cache`
    return type(value), (), getattr(value, "__dict__", None)


def _class_content(definition: type) -> Any:
    members = {
        name: member
        for name, member in vars(definition).items()
        if callable(member) or not name.startswith(("__", "_abc"))
    }
    return definition.__qualname__, definition.__bases__, members


def _members(candidates: list[Any], names: list[str]) -> Iterator[Any]:
    """What `module.name` can mean, for the user's own modules and their submodules."""
    for module in filter(is_users, candidates):
        found = [vars(module)[name] for name in names if name in vars(module)]
        yield from found
        inner = [m for m in found if is_users(m) and m.__name__.startswith(f"{module.__name__}.")]
        yield from _members(inner, names)
