"""Train a network. The data lies on the device as one tensor and is batched by index."""

from collections.abc import Callable, Iterator
from itertools import islice
from typing import Any

import numpy as np
import torch
from torch import nn

from ..data.examples import Examples
from .devices import to_device
from .forward import per_class
from .predictor import Predictor
from .preprocessing import PLAIN, Preprocessing
from .recipe import OPTIMISERS, Recipe, losses
from .recorder import Recorder

WARM_UP_SHARE = 0.2


def train(
    model: nn.Module,
    examples: Examples,
    recipe: Recipe,
    seed: int,
    device: torch.device,
    preprocessing: Preprocessing = PLAIN,
) -> None:
    """Train in place. `seed` orders the batches; dropout draws from torch's global generator."""
    outputs = _outputs(model.to(device), examples, preprocessing, device)
    targets = to_device(examples.targets, device)
    loss = losses(examples.is_regression)[recipe.loss_name(examples.is_regression)]
    model.train()
    optimiser = OPTIMISERS[recipe.optimiser](
        [parameter for parameter in model.parameters() if parameter.requires_grad],
        lr=recipe.learning_rate,
        weight_decay=recipe.weight_decay,
    )
    steps = step_count(recipe, len(examples))
    for step, rows in enumerate(islice(_batches(len(examples), recipe.batch_size, seed, device), steps)):
        progress = (step + 0.5) / steps
        share = 1 if recipe.constant else min(progress / WARM_UP_SHARE, (1 - progress) / (1 - WARM_UP_SHARE))
        optimiser.param_groups[0]["lr"] = recipe.learning_rate * share
        if recipe.zero_gradients:
            optimiser.zero_grad()
        loss(outputs(rows), targets[rows]).backward()
        optimiser.step()
    model.eval()


def step_count(recipe: Recipe, size: int) -> int:
    return max(1, round(recipe.epochs * max(1, size // recipe.batch_size)))


def _outputs(
    model: nn.Module, examples: Examples, preprocessing: Preprocessing, device: torch.device
) -> Callable[[torch.Tensor], torch.Tensor]:
    """From some rows of the examples to their logits, or to one value each."""
    predictor = Predictor(model, preprocessing, device=device).in_quickest_layout(examples)
    classes, squashed = predictor.ending(examples)
    recorder = Recorder() if squashed and not examples.is_regression else None  # it undoes a final softmax
    held = isinstance(examples.inputs, np.ndarray) and examples.kind != "text"
    inputs: Any = to_device(examples.inputs, device) if held else examples.inputs

    def outputs(rows: torch.Tensor) -> torch.Tensor:
        batch = inputs.index_select(0, rows) if held else inputs[rows.cpu().numpy()]
        scores = predictor.run(batch, recorder, classes)["scores"]
        return scores.squeeze(1) if examples.is_regression else per_class(scores)

    return outputs


def _batches(size: int, batch_size: int, seed: int, device: torch.device) -> Iterator[torch.Tensor]:
    """Full batches only: batch norm fails on a remainder of one."""
    generator = torch.Generator().manual_seed(seed)
    while True:
        order = torch.randperm(size, generator=generator).to(device)
        yield from order.split(batch_size)[: max(1, size // batch_size)]
