"""Train a network, and predict with it. The data lies on the device as one tensor and is batched by index."""

from collections.abc import Callable, Iterator
from itertools import islice

import numpy as np
import torch
from torch import nn

from ..data.errors import InputError
from ..data.examples import Examples
from .devices import fitting_batch_size, full_precision, machine_fault, to_device
from .forward import evaluating, forward, per_class
from .preprocessing import PLAIN, Preprocessing
from .recipe import OPTIMISERS, Recipe, losses
from .recorder import Recorder

NO_CLASS = -1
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
    inputs, targets = to_device(examples.inputs, device), to_device(examples.targets, device)
    outputs = _outputs(model.to(device), inputs, examples, preprocessing)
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
        loss(outputs(inputs.index_select(0, rows)), targets[rows]).backward()
        optimiser.step()
    model.eval()


def step_count(recipe: Recipe, size: int) -> int:
    return max(1, round(recipe.epochs * max(1, size // recipe.batch_size)))


def predict(
    model: nn.Module, examples: Examples, device: torch.device, preprocessing: Preprocessing = PLAIN
) -> np.ndarray:
    """A class or a value per input; `NO_CLASS` or NaN where the model's output is not finite."""
    inputs = to_device(examples.inputs, device)
    outputs = _outputs(model.to(device), inputs, examples, preprocessing)
    batch_count = len(inputs) // fitting_batch_size(inputs[0].numel(), device) + 1
    with evaluating(model), torch.no_grad(), full_precision(device):
        scores = torch.cat([outputs(batch) for batch in inputs.tensor_split(batch_count)]).cpu()
    if examples.is_regression:
        return scores.float().where(scores.isfinite(), torch.nan).numpy()
    smallest_type = torch.int16 if scores.shape[1] < 2**15 else torch.int32
    return scores.argmax(1).where(scores.isfinite().all(1), NO_CLASS).to(smallest_type).numpy()


def _outputs(
    model: nn.Module, inputs: torch.Tensor, examples: Examples, preprocessing: Preprocessing
) -> Callable[[torch.Tensor], torch.Tensor]:
    """From a batch of `inputs` to logits, or to one value each."""
    recorder, regression = Recorder(activations=False, penultimate=False), examples.is_regression
    classes = None if regression else int(examples.targets.max()) + 1

    def run(batch: torch.Tensor, memory: torch.memory_format, recorder: Recorder | None) -> torch.Tensor:
        ready = preprocessing.of_batch(batch, inputs.device, memory)
        return forward(model, ready, len(batch), recorder, classes)

    def probe(memory: torch.memory_format) -> tuple[torch.memory_format, int]:
        if inputs.dtype == torch.uint8:
            model.to(memory_format=memory)  # pyright: ignore[reportCallIssue]
        with evaluating(model), torch.no_grad():
            return memory, max(run(inputs[:2], memory, recorder).shape[1], 2)

    try:
        memory, width = probe(torch.channels_last)
    except InputError as error:  # the quicker layout forbids `view` on a feature map
        if machine_fault(error):
            raise
        memory, width = probe(torch.contiguous_format)
    watcher = recorder if recorder.squashed and not regression else None  # watching costs time
    classes = classes and width

    def outputs(batch: torch.Tensor) -> torch.Tensor:
        scores = run(batch, memory, watcher)
        return scores.squeeze(1) if regression else per_class(scores)

    return outputs


def _batches(size: int, batch_size: int, seed: int, device: torch.device) -> Iterator[torch.Tensor]:
    """Full batches only: batch norm fails on a remainder of one."""
    generator = torch.Generator().manual_seed(seed)
    while True:
        order = torch.randperm(size, generator=generator).to(device)
        yield from order.split(batch_size)[: max(1, size // batch_size)]
