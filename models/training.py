"""Train a network, and predict with it. The data lies on the device as one tensor and is batched by index."""

from collections.abc import Callable, Iterator
from contextlib import nullcontext
from itertools import islice

import numpy as np
import torch
from torch import nn

from ..data.examples import Examples
from .devices import model_input, to_device
from .outputs import main_output
from .recipe import OPTIMISERS, Recipe, losses
from .recorder import Recorder
from .tracing import PIXELS_PER_BATCH, evaluating

NO_CLASS = -1
WARM_UP_SHARE = 0.2


def train(model: nn.Module, examples: Examples, recipe: Recipe, seed: int, device: torch.device) -> None:
    """Train in place. `seed` orders the batches; dropout draws from torch's global generator."""
    inputs, targets = to_device(examples.inputs, device), to_device(examples.targets, device)
    forward = _forward(model.to(device), inputs, examples.is_regression)
    loss = losses(examples.is_regression)[recipe.loss_name(examples.is_regression)]
    optimiser = OPTIMISERS[recipe.optimiser](
        [parameter for parameter in model.parameters() if parameter.requires_grad],
        lr=recipe.learning_rate,
        weight_decay=recipe.weight_decay,
    )
    steps = step_count(recipe, len(examples))
    model.train()
    for step, rows in enumerate(islice(_batches(len(examples), recipe.batch_size, seed, device), steps)):
        progress = (step + 0.5) / steps
        rate = recipe.learning_rate * min(progress / WARM_UP_SHARE, (1 - progress) / (1 - WARM_UP_SHARE))
        optimiser.param_groups[0]["lr"] = rate
        if recipe.zero_gradients:
            optimiser.zero_grad()
        loss(forward(inputs.index_select(0, rows)), targets[rows]).backward()
        optimiser.step()
    model.eval()


def step_count(recipe: Recipe, size: int) -> int:
    return max(1, round(recipe.epochs * max(1, size // recipe.batch_size)))


def predict(model: nn.Module, examples: Examples, device: torch.device) -> np.ndarray:
    """A class or a value per input; `NO_CLASS` or NaN where the model's output is not finite."""
    inputs = to_device(examples.inputs, device)
    forward = _forward(model.to(device), inputs, examples.is_regression)
    batch_count = min(inputs.numel() // PIXELS_PER_BATCH, len(inputs) // 8) + 1
    with evaluating(model), torch.no_grad():
        scores = torch.cat([forward(batch) for batch in inputs.tensor_split(batch_count)]).cpu()
    if examples.is_regression:
        return scores.float().where(scores.isfinite(), torch.nan).numpy()
    smallest_type = torch.int16 if scores.shape[1] < 2**15 else torch.int32
    return scores.argmax(1).where(scores.isfinite().all(1), NO_CLASS).to(smallest_type).numpy()


def _forward(
    model: nn.Module, inputs: torch.Tensor, regression: bool
) -> Callable[[torch.Tensor], torch.Tensor]:
    """From a batch of `inputs` to logits, or to one value each."""
    layout, recorder = _fastest_layout(model, inputs), Recorder(activations=False, penultimate=False)
    with evaluating(model), torch.no_grad(), recorder:
        probe = main_output(model(model_input(inputs[:2], layout)), len(inputs[:2]))
    squashes = not regression and recorder.before_squash(probe) is not probe

    def forward(batch: torch.Tensor) -> torch.Tensor:
        with recorder if squashes else nullcontext():  # watching costs time, so only where it is needed
            output = main_output(model(model_input(batch, layout)), len(batch))
        scores = (recorder.before_squash(output) if squashes else output).reshape(len(batch), -1)
        if regression:
            return scores.squeeze(1)
        return torch.cat([torch.zeros_like(scores), scores], dim=1) if scores.shape[1] == 1 else scores

    return forward


def _batches(size: int, batch_size: int, seed: int, device: torch.device) -> Iterator[torch.Tensor]:
    """Full batches only: batch norm fails on a remainder of one."""
    generator = torch.Generator().manual_seed(seed)
    while True:
        order = torch.randperm(size, generator=generator).to(device)
        yield from order.split(batch_size)[: max(1, size // batch_size)]


def _fastest_layout(model: nn.Module, inputs: torch.Tensor) -> torch.memory_format:
    """Channels-last, unless the model calls `view` on a feature map, which that layout forbids."""
    if inputs.dtype != torch.uint8:
        return torch.contiguous_format
    try:
        with evaluating(model), torch.no_grad():
            _lay_out(model, torch.channels_last)
            model(model_input(inputs[:2], torch.channels_last))
    except RuntimeError:
        _lay_out(model, torch.contiguous_format)
        return torch.contiguous_format
    return torch.channels_last


def _lay_out(model: nn.Module, layout: torch.memory_format) -> None:
    model.to(memory_format=layout)  # pyright: ignore[reportCallIssue]
