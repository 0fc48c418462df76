"""Call a module on one batch, and find the logits in what it returns."""

import difflib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, nullcontext, suppress
from typing import Any

import torch
from torch import nn

from ..data.errors import InputError, blamed_on_input
from .recorder import Recorder

ADVICE = "Wrap the model so that it returns logits of shape (inputs, classes)."


def call(model: nn.Module, batch: Any) -> Any:
    """A batch that is a mapping goes in by keyword."""
    return model(**batch) if isinstance(batch, Mapping) else model(batch)


def forward(model: nn.Module, batch: Any, count: int) -> torch.Tensor:
    """Return one row of scores for each of `count` inputs."""
    return outputs_of(model, batch, count, None, None)[0]


def outputs_of(
    model: nn.Module, batch: Any, count: int, recorder: Recorder | None, classes: int | None
) -> tuple[torch.Tensor, Any]:
    """The scores, and all that the model returned. The number of `classes` tells them from other outputs.

    With a `recorder`, which sees every call, a final softmax or sigmoid is undone.
    """
    if recorder:
        recorder.start_batch(count, batch.get("attention_mask") if isinstance(batch, Mapping) else None)
    shape = tuple(getattr(batch, "shape", [count]))
    with blamed_on_input(f"The model failed on input {shape}:"), recorder or nullcontext():
        output = call(model, batch)
    if count == 1 and isinstance(output, torch.Tensor) and output.ndim < 2:  # `squeeze()` took the batch axis
        output = output.reshape(1, -1)
    scores = main_output(output, count, classes, recorder)
    if recorder:
        scores = recorder.before_squash(scores)
        recorder.end_batch(
            scores.numel() // count, output.get("features") if isinstance(output, dict) else None
        )
    return scores.reshape(count, -1), output


def layer_named(modules: Mapping[str, nn.Module], name: str, model_name: str) -> nn.Module:
    if name not in modules:
        closest = difflib.get_close_matches(name, modules, n=5, cutoff=0)
        raise InputError(f"{model_name} has no layer {name!r}. Closest: {', '.join(closest)}.")
    return modules[name]


def per_class(logits: torch.Tensor) -> torch.Tensor:
    """A lone logit z stands for two classes, as (0, z)."""
    return torch.cat([torch.zeros_like(logits), logits], dim=1) if logits.shape[1] == 1 else logits


@contextmanager
def evaluating(model: nn.Module) -> Iterator[None]:
    """Evaluation mode, and afterwards each module's own mode again. A frozen module has none."""
    modes = [(module, module.training) for module in model.modules() if hasattr(module, "training")]
    try:
        with suppress(NotImplementedError):  # an exported model has its mode built in
            model.eval()
        yield
    finally:
        for module, training in modes:
            module.training = training


def main_output(
    output: Any, count: int, classes: int | None = None, recorder: Recorder | None = None
) -> torch.Tensor:
    """The one tensor of `output` that can be the class scores of `count` inputs."""
    named = output.get("logits") if isinstance(output, Mapping) else getattr(output, "logits", None)
    if isinstance(named, torch.Tensor):
        output = named
    parts = output.values() if isinstance(output, Mapping) else output
    tensors = [
        part
        for part in (parts if isinstance(output, Mapping | tuple | list) else [output])
        if isinstance(part, torch.Tensor)
    ]
    fitting = [
        tensor
        for tensor in tensors
        if tensor.is_floating_point() and tensor.shape[:1] == (count,) and set(tensor.shape[2:]) <= {1}
    ]
    if len(fitting) > 1 and recorder:
        fitting = [tensor for tensor in fitting if not recorder.fed_a_dense_layer(tensor)] or fitting
    if len(fitting) > 1 and classes:
        widths = [max(tensor[0].numel(), 2) for tensor in fitting]
        fitting = [tensor for tensor, width in zip(fitting, widths, strict=True) if width == classes]
    if len(fitting) != 1:
        shapes = ", ".join(str(tuple(tensor.shape)) for tensor in tensors) or type(output).__name__
        raise InputError(
            f"Cannot tell the logits in the model's output for {count} inputs: {shapes}. {ADVICE}"
        )
    return fitting[0]
