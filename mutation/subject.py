"""What is mutated: data, a network and a way to train it."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import torch
from torch import nn

from ..data.errors import InputError
from ..data.examples import Examples
from ..data.input_set import InputSet
from ..models.loading import call_factory
from ..models.preprocessing import PLAIN, Preprocessing
from ..models.pretrained import FineTuning
from ..models.recipe import Recipe
from .operators.registry import OPERATORS, Operator
from .seeding import seeded

TrainFunction = Callable[[nn.Module, torch.Tensor, torch.Tensor, int], Any]


class Subject:
    """`network()` returns a new, untrained model each time: a module, or a scikit-learn estimator.

    `recipe` is a `Recipe`, or a function `(model, inputs, targets, seed)` that trains the model in place.
    It gets the model and the whole training set on the device, with the inputs as the model takes them.
    An estimator needs none. `preprocessing` is by default that of a pretrained network, or else none.
    """

    def __init__(
        self,
        train: InputSet,
        test: InputSet,
        network: Callable[[], Any],
        recipe: Recipe | TrainFunction | None = None,
        preprocessing: Preprocessing | None = None,
    ) -> None:
        self._form = train.take(slice(0, 1))  # its classes and columns, for the other sets
        self.train, self.test = Examples.of(train), Examples.of(test.arranged_as(train))
        self.network = network
        self.recipe = Recipe() if recipe is None else recipe
        self.preprocessing = preprocessing or (
            network.backbone.steps if isinstance(network, FineTuning) else PLAIN
        )
        if isinstance(network, nn.Module) or not callable(network):
            raise InputError("network must be a function or class that builds a new model, not a model.")
        if self.train.kind == "row" and not self.is_estimator:
            self.train, self.test = self.examples_of(train), self.examples_of(test)
        self.check_fits(self.test)
        if isinstance(self.recipe, Recipe):
            self.recipe.loss_name(self.train.is_regression)

    def __getstate__(self) -> tuple[dict[str, Any], list[Operator]]:
        """The user's own operators travel to the workers with the subject."""
        return vars(self), [each for each in OPERATORS.values() if not each.is_built_in]

    def __setstate__(self, state: tuple[dict[str, Any], list[Operator]]) -> None:
        vars(self).update(state[0])
        OPERATORS.update({each.name: each for each in state[1]})

    @cached_property
    def is_estimator(self) -> bool:
        with seeded(0):
            return hasattr(call_factory(self.network, "the network factory"), "get_params")

    def examples_of(self, inputs: InputSet) -> Examples:
        """A network takes a table as one array."""
        inputs = inputs.arranged_as(self._form)
        if inputs.kind != "row" or self.is_estimator:
            return Examples.of(inputs)
        return Examples(PLAIN.of_batch(inputs.inputs, torch.device("cpu")), inputs.labels)

    def check_fits(self, examples: Examples) -> None:
        ours, theirs = (
            f"rows of {list(e.inputs)}" if e.kind == "row" else f"{e.inputs.dtype} {e.inputs.shape[1:]}"
            for e in (self.train, examples)
        )
        if ours != theirs:
            raise InputError(f"The training inputs are {ours}, and the test inputs are {theirs}.")
        if examples.is_regression != self.train.is_regression:
            raise InputError("Training and test targets must both be integers (classes) or both be floats.")
