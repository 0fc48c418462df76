"""Load a model from wherever it is: the user's code and weights, a saved folder, a file or an object."""

import inspect
from collections.abc import Callable
from dataclasses import fields, replace
from pathlib import Path
from typing import Any

from torch import nn

from ..data.errors import InputError, blamed_on_input
from ..data.user_names import load_name
from .checkpoints import load_weights
from .estimators import is_estimator, load_estimator
from .hub import load_from_hub, transformers_object
from .onnx_model import load_onnx
from .predictor import Predictor
from .specs import check_model

REMEMBERED = "adequacy_predictor"  # an attribute of the modules that we hand out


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
    return as_module(_loaded(spec, weights))


def load_predictor(model: Any, weights: str | Path | None = None, device: Any = None) -> Predictor:
    """Take a module, anything with `predict_proba`, or what `load_model` takes, and put it on the device."""
    return _loaded(model, weights).on(device)


def as_module(predictor: Predictor) -> nn.Module:
    """For callers outside the package, who get a module and may hand it back: it remembers the rest."""
    known = {each.name: getattr(predictor, each.name) for each in fields(predictor) if each.name != "network"}
    setattr(predictor.network, REMEMBERED, known)
    return predictor.network


def _loaded(model: Any, weights: str | Path | None) -> Predictor:
    if not isinstance(model, str | Path):
        return _of_object(model, "The model is a")
    if (stored_as := check_model(model, weights)) != "code":
        return load_onnx(Path(model).expanduser()) if stored_as == "onnx" else load_from_hub(model)
    predictor = _of_object(call_factory(load_callable(str(model)), str(model)), f"{model} returned a")
    if weights is None:
        return predictor
    return replace(predictor, notes=load_weights(predictor.network, weights))


def _of_object(model: Any, called: str) -> Predictor:
    if isinstance(model, Predictor):
        return model
    if isinstance(model, nn.Module):
        network = getattr(model, "_orig_mod", model)  # torch.compile hides calls from the recorder
        if known := getattr(model, REMEMBERED, None):
            return Predictor(network, **known)
        return transformers_object(network) or Predictor(network)
    if not is_estimator(model):
        raise InputError(
            f"{called} {type(model).__name__}, and must be a torch.nn.Module, "
            "or have predict_proba or decision_function."
        )
    return load_estimator(model)


def build_model(factory: Callable[[], Any], name: str) -> nn.Module:
    if not isinstance(model := call_factory(factory, name), nn.Module):
        raise InputError(f"{name} returned a {type(model).__name__}, not a torch.nn.Module.")
    return model


def call_factory(factory: Callable[[], Any], name: str) -> Any:
    with blamed_on_input(f"Calling {name} with no arguments raised"):
        return factory()


def load_transform(spec: str) -> Callable[[Any], Any]:
    """`spec` names a transform, or a function without arguments that returns one."""
    transform = load_name(spec)
    if inspect.isfunction(transform) and not inspect.signature(transform).parameters:
        transform = call_factory(transform, spec)
    if not callable(transform):
        raise InputError(f"{spec} must be a function from a PIL image to a tensor, or return one.")
    return transform


def load_callable(spec: str) -> Callable[..., Any]:
    found = load_name(spec)
    if not callable(found) or isinstance(found, nn.Module):
        raise InputError("{} has no function or class named {}.".format(*spec.rsplit(":", 1)))
    return found
