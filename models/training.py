"""Train a network, and predict with it. The data lies on the device as one tensor and is batched by index."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import islice
from typing import Any

import numpy as np
import torch
from torch import nn

from ..data.errors import InputError
from ..data.examples import Examples
from .batches import PER_BATCH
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
    outputs = _outputs(model.to(device), examples, preprocessing, device)
    targets = to_device(examples.targets, device)
    loss = losses(examples.is_regression)[recipe.loss_name(examples.is_regression)]
    model.train()
    batches = _batches(len(examples), recipe.batch_size, seed, device)
    _optimise(model.parameters(), (loss(outputs(r), targets[r]) for r in batches), recipe, len(examples))
    model.eval()


def train_heads(
    heads: Sequence[nn.Linear],
    examples: Sequence[Examples],
    recipe: Recipe,
    seeds: Sequence[int],
    device: torch.device,
) -> None:
    """Train each dense layer as `train` would, all in one batched product. The sets are of one size."""
    inputs = torch.stack([to_device(each.inputs, device) for each in examples])
    targets = torch.stack([to_device(each.targets, device) for each in examples])
    weights, biases = (
        torch.stack([getattr(head, name).data for head in heads]).to(device) for name in ("weight", "bias")
    )
    weights.requires_grad_(heads[0].weight.requires_grad)
    biases.requires_grad_(heads[0].bias.requires_grad)
    loss, size = losses(False)[recipe.loss_name(False)], inputs.shape[1]
    each = torch.arange(len(heads), device=device)[:, None]

    def summed_loss(rows: torch.Tensor) -> torch.Tensor:
        logits = biases[:, None].baddbmm(inputs[each, rows], weights.mT)
        return len(heads) * loss(per_class(logits.flatten(0, 1)), targets[each, rows].flatten())

    batches = zip(*(_batches(size, recipe.batch_size, seed, device) for seed in seeds), strict=True)
    _optimise([weights, biases], (summed_loss(torch.stack(rows)) for rows in batches), recipe, size)
    for head, weight, bias in zip(heads, weights, biases, strict=True):
        head.load_state_dict({"weight": weight, "bias": bias}, strict=False)


def _optimise(
    parameters: Iterable[torch.Tensor], losses: Iterator[torch.Tensor], recipe: Recipe, size: int
) -> None:
    optimiser = OPTIMISERS[recipe.optimiser](
        [parameter for parameter in parameters if parameter.requires_grad],
        lr=recipe.learning_rate,
        weight_decay=recipe.weight_decay,
    )
    steps = step_count(recipe, size)
    for step, loss in enumerate(islice(losses, steps)):
        progress = (step + 0.5) / steps
        share = 1 if recipe.constant else min(progress / WARM_UP_SHARE, (1 - progress) / (1 - WARM_UP_SHARE))
        optimiser.param_groups[0]["lr"] = recipe.learning_rate * share
        if recipe.zero_gradients:
            optimiser.zero_grad()
        loss.backward()
        optimiser.step()


def step_count(recipe: Recipe, size: int) -> int:
    return max(1, round(recipe.epochs * max(1, size // recipe.batch_size)))


def predict(
    model: nn.Module, examples: Examples, device: torch.device, preprocessing: Preprocessing = PLAIN
) -> np.ndarray:
    """A class or a value per input; `NO_CLASS` or NaN where the model's output is not finite."""
    outputs, batches = (
        _outputs(model.to(device), examples, preprocessing, device),
        batch_rows(examples, device),
    )
    with evaluating(model), torch.no_grad(), full_precision(device):
        scores = torch.cat([outputs(to_device(rows, device)) for rows in batches]).cpu()
    scores = scores[np.argsort(np.concatenate(batches))]
    if examples.is_regression:
        return scores.float().where(scores.isfinite(), torch.nan).numpy()
    smallest_type = torch.int16 if scores.shape[1] < 2**15 else torch.int32
    return scores.argmax(1).where(scores.isfinite().all(1), NO_CLASS).to(smallest_type).numpy()


def batch_rows(examples: Examples, device: torch.device) -> list[np.ndarray]:
    """The rows of each batch to run without gradients. Texts go by length, the longest first."""
    if examples.kind == "text":
        order, size = np.argsort([-len(text) for text in examples.inputs], kind="stable"), PER_BATCH["text"]
    else:
        pixels = examples.inputs[0].size // (1 if examples.kind == "image" else 8)
        order, size = np.arange(len(examples)), fitting_batch_size(pixels, device)
    return np.array_split(order, len(order) // size + 1)


def _outputs(
    model: nn.Module, examples: Examples, preprocessing: Preprocessing, device: torch.device
) -> Callable[[torch.Tensor], torch.Tensor]:
    """From some rows of the examples to their logits, or to one value each."""
    recorder, regression = Recorder(activations=False, penultimate=False), examples.is_regression
    classes = None if regression else int(examples.targets.max()) + 1
    held = isinstance(examples.inputs, np.ndarray) and examples.kind != "text"
    inputs: Any = to_device(examples.inputs, device) if held else examples.inputs

    def run(rows: torch.Tensor, memory: torch.memory_format, recorder: Recorder | None) -> torch.Tensor:
        batch = inputs.index_select(0, rows) if held else inputs[rows.cpu().numpy()]
        return forward(model, preprocessing.of_batch(batch, device, memory), len(rows), recorder, classes)

    def probe(memory: torch.memory_format) -> tuple[torch.memory_format, int]:
        if examples.kind == "image":
            model.to(memory_format=memory)  # pyright: ignore[reportCallIssue]
        with evaluating(model), torch.no_grad():
            return memory, max(
                run(torch.arange(len(examples), device=device)[:2], memory, recorder).shape[1], 2
            )

    try:
        memory, width = probe(torch.channels_last)
    except InputError as error:  # the quicker layout forbids `view` on a feature map
        if machine_fault(error):
            raise
        memory, width = probe(torch.contiguous_format)
    watcher = recorder if recorder.squashed and not regression else None  # watching costs time
    classes = classes and width

    def outputs(rows: torch.Tensor) -> torch.Tensor:
        scores = run(rows, memory, watcher)
        return scores.squeeze(1) if regression else per_class(scores)

    return outputs


def _batches(size: int, batch_size: int, seed: int, device: torch.device) -> Iterator[torch.Tensor]:
    """Full batches only: batch norm fails on a remainder of one."""
    generator = torch.Generator().manual_seed(seed)
    while True:
        order = torch.randperm(size, generator=generator).to(device)
        yield from order.split(batch_size)[: max(1, size // batch_size)]
