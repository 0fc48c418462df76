"""Load a model from wherever it is: the user's code and weights, a saved folder, a file or an object."""

import inspect
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

from torch import nn

from ..data.errors import InputError, describe
from ..data.user_names import load_name
from .card import CARD, Card
from .checkpoints import load_weights
from .estimators import Estimator, is_estimator
from .hub import card_of, load_from_hub
from .onnx_model import load_onnx
from .specs import check_model


def load_model(spec: str | Path, weights: str | Path | None = None) -> nn.Module:
    """Load a model, with what it says of its inputs and its classes. Weights are loaded strictly.

    Parameters
    ----------
    spec
        An ONNX file, a Hugging Face or timm folder or name, or `FILE.py:NAME` or `MODULE:NAME` for a function
        or class that builds the model.
    weights
        A checkpoint for a model that is built by code. `FILE:ENTRY` names one part of it.

    Examples
    --------
    >>> type(load_model("adequacy.models:lenet5")).__name__
    'Sequential'
    """
    if (stored_as := check_model(spec, weights)) != "code":
        return load_onnx(Path(spec).expanduser()) if stored_as == "onnx" else load_from_hub(spec)
    model = _as_torch(call_factory(load_callable(str(spec)), str(spec)), f"{spec} returned a")
    if weights is not None and (notes := load_weights(model, weights)):
        replace(getattr(model, CARD, Card()), notes=notes).attached_to(model)
    return model


def as_module(model: Any) -> tuple[nn.Module, Card]:
    """Take a module, a path or name, or anything with `predict_proba`."""
    model = load_model(model) if isinstance(model, str | Path) else _as_torch(model, "The model is a")
    card = getattr(model, CARD, None) or card_of(model) or Card()
    return getattr(model, "_orig_mod", model), card  # torch.compile hides calls from the recorder


def build_model(factory: Callable[[], Any], name: str) -> nn.Module:
    if not isinstance(model := call_factory(factory, name), nn.Module):
        raise InputError(f"{name} returned a {type(model).__name__}, not a torch.nn.Module.")
    return model


def call_factory(factory: Callable[[], Any], name: str) -> Any:
    try:
        return factory()
    except Exception as error:  # the user's code can raise anything
        raise InputError(f"Calling {name} with no arguments raised {describe(error)}") from error


def _as_torch(model: Any, called: str) -> nn.Module:
    if not isinstance(model, nn.Module) and not is_estimator(model):
        raise InputError(
            f"{called} {type(model).__name__}, and must be a torch.nn.Module, "
            "or have predict_proba or decision_function."
        )
    return model if isinstance(model, nn.Module) else Estimator(model)


def load_transform(spec: str) -> Callable[[Any], Any]:
    """`spec` names a transform, or a function without arguments that returns one."""
    found = load_name(spec)
    try:
        builds = inspect.isfunction(found) and not inspect.signature(found).parameters
        transform = found() if builds else found
    except Exception as error:  # the user's code can raise anything
        raise InputError(f"Calling {spec} raised {describe(error)}") from error
    if not callable(transform):
        raise InputError(f"{spec} must be a function from a PIL image to a tensor, or return one.")
    return transform


def load_callable(spec: str) -> Callable[..., Any]:
    found = load_name(spec)
    if not callable(found) or isinstance(found, nn.Module):
        raise InputError("{} has no function or class named {}.".format(*spec.rsplit(":", 1)))
    return found
