"""The LSCD paper's finer forms of some operators. They are planted only when they are named."""

from typing import Any

import numpy as np
import torch
from torch import nn

from ...data.errors import NotApplicableError
from ...data.examples import Examples
from ..anatomy import Anatomy
from .data import add_noise, some_of
from .registry import operator

NOISE = 0.3  # standard deviations


@operator("data", "0:0.25", "0:0.6", pattern=r"\d+:0\.\d+", in_all=False)
def relabel_class(examples: Examples, setting: str, rng: np.random.Generator) -> Examples:
    """With CLASS:SHARE, that share of one class gets labels drawn from all classes."""
    label, share = setting.split(":")
    rows = some_of(np.flatnonzero(examples.targets == int(label)), float(share), rng)
    targets = examples.targets.copy()
    targets[rows] = rng.choice(np.unique(targets), len(rows))
    return examples.take(slice(None), targets)


@operator("data", 0.25, 0.75, 0.9, in_all=False)
def noisy_share(examples: Examples, share: float, rng: np.random.Generator) -> Examples:
    """This share of the inputs gets Gaussian noise of 0.3 standard deviations."""
    noisy, clean = add_noise(examples, NOISE, rng), some_of(np.arange(len(examples)), 1 - share, rng)
    if examples.kind == "row":
        raise NotApplicableError("it is for arrays")
    noisy.inputs[clean] = examples.inputs[clean]
    return noisy


@operator("network", "-1", pattern=r"-\d+", in_all=False)
def unbias_layer(network: Anatomy, place: str) -> None:
    """The dense or convolutional layer at this place, counted from the end, loses its bias."""
    if -int(place) > len(network.layers) or (bias := network.layers[int(place)].bias) is None:
        raise NotApplicableError("there is no such layer with a bias")
    nn.init.zeros_(bias).requires_grad_(False)


@operator("network", "-2:0.5", "-2:2", pattern=r"-([2-9]|\d\d+):\d+(\.\d+)?", in_all=False)
def resize_layer(network: Anatomy, setting: str) -> None:
    """With PLACE:FACTOR, a hidden layer of a plain chain gets that many times its units."""
    place, factor = setting.split(":")
    modules: list[Any] = list(network.model.children()) if isinstance(network.model, nn.Sequential) else []
    pair = network.layers[int(place) :][:2]
    if -int(place) > len(network.layers) or not all(layer in modules for layer in pair):
        raise NotApplicableError("there is no such layer in a plain chain")
    start, stop = map(modules.index, pair)
    before = len(pair[0].weight)
    after = max(1, round(before * float(factor)))
    for module in modules[start : stop + 1]:
        axis, tensors = int(module is pair[1]), [*module.parameters(False), *module.buffers(False)]
        for tensor in (tensor for tensor in tensors if tensor.ndim > axis):
            shape = list(tensor.shape)
            shape[axis] = shape[axis] * after // before
            tensor.data = torch.empty(shape)
        if tensors:
            module.reset_parameters()
