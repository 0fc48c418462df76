"""Faults in the training program."""

from dataclasses import replace
from math import inf

from ...data.errors import NotApplicableError
from ...models.recipe import Recipe, losses
from .registry import operator


@operator("program", 0.3, 0.1, 10, below=inf)
def learning_rate(recipe: Recipe, factor: float, regression: bool) -> Recipe:
    """The learning rate is multiplied by this."""
    return replace(recipe, learning_rate=recipe.learning_rate * factor)


@operator("program", 0.5, 0.25, 0.1, below=inf)
def epochs(recipe: Recipe, factor: float, regression: bool) -> Recipe:
    """The number of epochs is multiplied by this."""
    return replace(recipe, epochs=recipe.epochs * factor)


@operator("program", 2, 4, 8, below=inf)
def batch_size(recipe: Recipe, factor: float, regression: bool) -> Recipe:
    """The batch size is multiplied by this."""
    return replace(recipe, batch_size=max(1, round(recipe.batch_size * factor)))


@operator("program", "adam", "rmsprop", "adagrad", "sgd")
def optimiser(recipe: Recipe, name: str, regression: bool) -> Recipe:
    """This optimiser is used, at the learning rate that was meant for the right one."""
    return replace(recipe, optimiser=name)


@operator("program", "cross_entropy", "hinge", "huber", "mse", "mae")
def loss(recipe: Recipe, name: str, regression: bool) -> Recipe:
    """This loss is used. In classification, `mse` and `mae` compare probabilities."""
    if name not in losses(regression):
        raise NotApplicableError(f"it is no {'regression' if regression else 'classification'} loss")
    return recipe if name == recipe.loss_name(regression) else replace(recipe, loss=name)


@operator("program", 0.001, 0.01, 0.05, below=inf)
def weight_decay(recipe: Recipe, amount: float, regression: bool) -> Recipe:
    """This much L2 weight decay is added."""
    return replace(recipe, weight_decay=recipe.weight_decay + amount)


@operator("program", "never")
def zero_gradients(recipe: Recipe, when: str, regression: bool) -> Recipe:
    """Gradients are never zeroed, so they pile up."""
    return replace(recipe, zero_gradients=False)
