"""Load a model from wherever it is: the user's code and weights, a saved folder, a file or an object."""

import importlib
import importlib.util
import inspect
import pickle
import sys
from collections.abc import Callable, Mapping
from pathlib import Path
from types import ModuleType
from typing import Any

import safetensors.torch
import torch
from safetensors import SafetensorError
from torch import nn

from ..data.errors import InputError, describe
from ..data.hashing import digest
from .card import CARD, Card
from .estimators import Estimator
from .specs import check_model, split_code

WRAPPER_PREFIXES = ("module.", "_orig_mod.")
NESTING_KEYS = ("state_dict", "model_state_dict", "model")


def load_model(spec: str | Path, weights: str | Path | None = None) -> nn.Module:
    """Load an ONNX file, or a Hugging Face or timm folder or name, with what it says of its inputs.

    For `file.py:name` or `module:name`, call that function or class, and load `weights` strictly.
    """
    if check_model(spec, weights) != "code":
        raise InputError(f"{spec} cannot be loaded yet.")
    model = build_model(load_callable(str(spec)), str(spec))
    if weights is not None:
        _load_strictly(model, _read_checkpoint(Path(weights)), Path(weights))
    return model


def as_module(model: Any) -> tuple[nn.Module, Card]:
    """Take a module, a path or name, or anything with `predict_proba`."""
    if isinstance(model, str | Path):
        model = load_model(model)
    elif not isinstance(model, nn.Module):
        if not hasattr(model, "predict_proba"):
            raise InputError(
                "The model must be a torch.nn.Module, a saved model's path or name, or have predict_proba. "
                f"This is a {type(model).__name__}."
            )
        model = Estimator(model)
    model = getattr(model, "_orig_mod", model)  # torch.compile hides calls from the recorder
    return model, getattr(model, CARD, None) or Card()


def build_model(factory: Callable[[], Any], name: str) -> nn.Module:
    try:
        model = factory()
    except Exception as error:  # the user's code can raise anything
        raise InputError(f"Calling {name} with no arguments raised {describe(error)}") from error
    if not isinstance(model, nn.Module):
        raise InputError(f"{name} returned a {type(model).__name__}, not a torch.nn.Module.")
    return model


def load_transform(spec: str) -> Callable[[Any], Any]:
    """`spec` names a transform, or a function without arguments that returns one."""
    found = _load_name(spec)
    try:
        builds = inspect.isfunction(found) and not inspect.signature(found).parameters
        transform = found() if builds else found
    except Exception as error:  # the user's code can raise anything
        raise InputError(f"Calling {spec} raised {describe(error)}") from error
    if not callable(transform):
        raise InputError(f"{spec} must be a function from a PIL image to a tensor, or return one.")
    return transform


def load_callable(spec: str) -> Callable[..., Any]:
    found = _load_name(spec)
    if not callable(found) or isinstance(found, nn.Module):
        raise InputError("{} has no function or class named {}.".format(*spec.rsplit(":", 1)))
    return found


def _load_name(spec: str) -> Any:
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


def _read_checkpoint(path: Path) -> Mapping[str, Any]:
    if not path.is_file():
        raise InputError(f"There is no weights file {path}.")
    try:
        if path.suffix.lower() == ".safetensors":
            return safetensors.torch.load_file(path)
        state = torch.load(path, map_location="cpu", weights_only=True)
    except pickle.UnpicklingError as error:
        raise InputError(
            f"{path} is not a file of plain tensors, and loading pickled objects could run code. Where you "
            "trust it, export it again: safetensors.torch.save_model(model, 'weights.safetensors')."
        ) from error
    except (SafetensorError, RuntimeError, EOFError, KeyError, IndexError, ValueError, OSError) as error:
        raise InputError(f"{path} cannot be read as weights: {describe(error).splitlines()[0]}") from error
    if not isinstance(state, Mapping):
        raise InputError(f"{path} holds a {type(state).__name__}, not a state dict.")
    return next((state[key] for key in NESTING_KEYS if isinstance(state.get(key), Mapping)), state)


def _load_strictly(model: nn.Module, state: Mapping[str, Any], path: Path) -> None:
    own = model.state_dict(keep_vars=True)
    own_names = {_unwrapped(name): name for name in own}
    state = {name if name in own else own_names.get(_unwrapped(name), name): state[name] for name in state}
    # safetensors keeps one name of a tied weight.
    given = {id(own[name]): value for name, value in state.items() if name in own}
    tied = {name: given[id(tensor)] for name, tensor in own.items() if id(tensor) in given}
    try:
        model.load_state_dict(tied | state)
    except RuntimeError as error:
        causes = " ".join(str(error).split("\n", 1)[-1].split())
        raise InputError(f"{path} does not fit the model. {causes[:600]}") from error


def _unwrapped(name: Any) -> str:
    name = str(name).replace("._orig_mod.", ".")
    while name.startswith(WRAPPER_PREFIXES):
        name = name.split(".", 1)[1]
    return name
