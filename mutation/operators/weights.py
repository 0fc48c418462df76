"""Faults planted after training. A neuron is one output unit of a hidden dense or convolutional layer."""

from collections.abc import Iterator
from math import inf

import torch

from ..anatomy import Anatomy, WeightLayer
from .network import hidden_layers, plain_layers
from .registry import operator


@operator("weights", 0.1, 0.3, 0.6, below=inf)
def weight_fuzz(network: Anatomy, strength: float) -> None:
    """Weights and biases get Gaussian noise of this many standard deviations of their tensor."""
    for layer in plain_layers(network.layers):
        for values in _parameters(layer):
            values += strength * values.std(correction=0) * torch.randn_like(values)


@operator("weights", 0.02, 0.1, 0.25)
def weight_shuffle(network: Anatomy, share: float) -> None:
    """This share of the neurons have their incoming weights shuffled."""
    for layer, units in _some_neurons(network, share):
        for unit in units:
            weights = layer.weight[unit]
            weights.copy_(weights.flatten()[torch.randperm(weights.numel())].view(weights.shape))


@operator("weights", 0.02, 0.1, 0.25)
def neuron_block(network: Anatomy, share: float) -> None:
    """This share of the neurons get zero weights and bias, so they pass nothing on about the input."""
    for layer, units in _some_neurons(network, share):
        for values in _parameters(layer):
            values[units] = 0


@operator("weights", 0.02, 0.1, 0.25)
def neuron_inversion(network: Anatomy, share: float) -> None:
    """This share of the neurons have the sign of their weights and bias flipped."""
    for layer, units in _some_neurons(network, share):
        for values in _parameters(layer):
            values[units] *= -1


@operator("weights", 0.02, 0.1, 0.25)
def neuron_switch(network: Anatomy, share: float) -> None:
    """This share of the neurons trade weights and bias with another neuron of their layer."""
    for layer, units in _some_neurons(network, share, together=2):
        for values in _parameters(layer):
            values[units] = values[units.view(-1, 2).flip(1).flatten()]


def _parameters(layer: WeightLayer) -> list[torch.Tensor]:
    return [values for values in (layer.weight, layer.bias) if values is not None]


def _some_neurons(
    network: Anatomy, share: float, together: int = 1
) -> Iterator[tuple[WeightLayer, torch.Tensor]]:
    """At least one group of `together` neurons of one layer, drawn evenly from all hidden neurons."""
    layers = plain_layers(hidden_layers(network))
    owners = [index for index, layer in enumerate(layers) for _ in range(len(layer.weight) // together)]
    drawn = [owners[group] for group in torch.randperm(len(owners))[: max(1, round(share * len(owners)))]]
    for index, layer in enumerate(layers):
        yield layer, torch.randperm(len(layer.weight))[: together * drawn.count(index)]
