"""Find the logits in whatever a model returns."""

from collections.abc import Mapping
from typing import Any

import torch

from ..data.errors import InputError

ADVICE = "Wrap the model so that it returns logits of shape (images, classes)."


def main_output(output: Any, count: int) -> torch.Tensor:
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
    if len(fitting) != 1:
        shapes = ", ".join(str(tuple(tensor.shape)) for tensor in tensors) or type(output).__name__
        raise InputError(
            f"Cannot tell the logits in the model's output for {count} inputs: {shapes}. {ADVICE}"
        )
    return fitting[0]


def refuse_probabilities(logits: torch.Tensor, advice: str = ADVICE) -> None:
    """Probabilities have lost the scale that distances are measured in."""
    if logits.shape[1] == 1:
        squashed = len(logits) >= 8 and logits.min() >= 0 and logits.max() <= 1
    else:
        sums_to_one = logits.min() >= 0 and (logits.sum(1) - 1).abs().max() < 1e-3
        squashed = sums_to_one or logits.logsumexp(1).abs().max() < 1e-3
    if squashed:
        raise InputError(f"The model returns probabilities, or their logarithms. {advice}")
