"""What is mutated: data, a network and a way to train it."""

from collections.abc import Callable
from typing import Any

import torch
from torch import nn

from ..data.errors import InputError
from ..data.examples import Examples
from ..data.image_set import ImageSet
from ..models.recipe import Recipe

TrainFunction = Callable[[nn.Module, torch.Tensor, torch.Tensor, int], Any]


class Subject:
    """`network()` returns a new, untrained model each time.

    `recipe` is a `Recipe`, or a function `(model, inputs, targets, seed)` that trains the model in place.
    It gets the model and the whole training set on the device, with the inputs as the model takes them.
    """

    def __init__(
        self,
        train: Examples | ImageSet,
        test: Examples | ImageSet,
        network: Callable[[], nn.Module],
        recipe: Recipe | TrainFunction | None = None,
    ) -> None:
        self.train, self.test = Examples.of(train), Examples.of(test)
        self.network = network
        self.recipe = Recipe() if recipe is None else recipe
        if isinstance(network, nn.Module) or not callable(network):
            raise InputError("network must be a function or class that builds a new model, not a model.")
        self.check_fits(self.test)
        if isinstance(self.recipe, Recipe):
            self.recipe.loss_name(self.train.is_regression)

    def check_fits(self, examples: Examples) -> None:
        ours, theirs = (f"{e.inputs.dtype} {e.inputs.shape[1:]}" for e in (self.train, examples))
        if ours != theirs:
            raise InputError(f"The training inputs are {ours}, and the test inputs are {theirs}.")
        if examples.is_regression != self.train.is_regression:
            raise InputError("Training and test targets must both be integers (classes) or both be floats.")
