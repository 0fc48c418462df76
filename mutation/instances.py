"""Make one instance of the original (`mutant` None) or of a mutant, and rebuild it from its weights."""

import random
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

import numpy as np
import torch
from torch import nn

from ..data.examples import Examples
from ..data.tensor_files import checksum
from ..models.devices import model_input, to_device
from ..models.recipe import Recipe
from ..models.training import step_count, train
from .anatomy import Anatomy
from .operators import Mutant, NotApplicableError
from .subject import Subject

Weights = Mapping[str, torch.Tensor]
CPU = torch.device("cpu")


def train_instance(subject: Subject, mutant: Mutant | None, seed: int, device: torch.device) -> nn.Module:
    examples = _examples(subject, mutant, seed)
    model = build(subject, mutant, seed)
    with seeded(seed + 1):  # anew, in case the factory set a seed of its own
        if isinstance(subject.recipe, Recipe):
            train(model, examples, _recipe(subject, subject.recipe, mutant), seed, device)
        else:  # copies, which the user's function is free to change
            inputs = model_input(to_device(examples.inputs.copy(), device))
            targets = to_device(examples.targets.copy(), device)
            returned = subject.recipe(model.to(device).train(), inputs, targets, seed)
            if isinstance(returned, nn.Module) and returned is not model:
                model.load_state_dict(getattr(returned, "_orig_mod", returned).state_dict())
    return model


def mutate_weights(subject: Subject, mutant: Mutant, seed: int, original: Weights) -> nn.Module:
    model = restore(subject, None, original)
    with seeded(seed), torch.no_grad():
        mutant.apply(anatomy(subject, model))
    return model


def restore(subject: Subject, mutant: Mutant | None, weights: Weights) -> nn.Module:
    model = build(subject, mutant, 0)
    model.load_state_dict(weights)
    return model.eval()


def build(subject: Subject, mutant: Mutant | None, seed: int) -> nn.Module:
    with seeded(seed):
        model = subject.network().cpu()
        network = anatomy(subject, model)  # also gives lazy modules their shapes
        if mutant and mutant.stage == "network":
            mutant.apply(network)
    return model


def anatomy(subject: Subject, model: nn.Module) -> Anatomy:
    return Anatomy(model, model_input(to_device(subject.train.inputs[:2].copy(), CPU)))


def rehearse(subject: Subject, mutant: Mutant) -> float:
    """Plant the fault without training. Returns the mutant's training work, as a share of the original's.

    Raises `NotApplicableError` if the fault changes nothing.
    """
    if mutant.stage == "weights":
        untrained = build(subject, None, 0).state_dict()
        with seeded(0):  # random values, since untrained ones may be all equal
            before = {name: torch.rand(weights.shape).to(weights) for name, weights in untrained.items()}
        if checksum(mutate_weights(subject, mutant, 0, before).state_dict()) == checksum(before):
            raise NotApplicableError("it would change no weight")
        return 0
    if mutant.stage == "network":
        build(subject, mutant, 0)
        return 1
    if mutant.stage == "data":
        examples = _examples(subject, mutant, 0)
        if examples.digest == subject.train.digest:
            raise NotApplicableError("it would change no training example")
        return len(examples) / len(subject.train)
    if not isinstance(subject.recipe, Recipe):
        raise NotApplicableError("the subject has its own training function")
    recipe, size = _recipe(subject, subject.recipe, mutant), len(subject.train)
    if _in_effect(recipe, size) == _in_effect(subject.recipe, size):
        raise NotApplicableError("the recipe does that already")
    return recipe.epochs / subject.recipe.epochs


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    """Seed every global generator that users' code may draw from, and put them back afterwards."""
    python_state, numpy_state = random.getstate(), np.random.get_state()
    with torch.random.fork_rng(range(torch.cuda.device_count()) if torch.cuda.is_initialized() else []):
        random.seed(seed)
        np.random.seed(seed)
        torch.manual_seed(seed)
        try:
            yield
        finally:
            random.setstate(python_state)
            np.random.set_state(numpy_state)


def _examples(subject: Subject, mutant: Mutant | None, seed: int) -> Examples:
    if mutant and mutant.stage == "data":
        return mutant.apply(subject.train, np.random.default_rng(seed))
    return subject.train


def _recipe(subject: Subject, recipe: Recipe, mutant: Mutant | None) -> Recipe:
    return (
        mutant.apply(recipe, subject.train.is_regression) if mutant and mutant.stage == "program" else recipe
    )


def _in_effect(recipe: Recipe, size: int) -> Mapping[str, object]:
    """A batch larger than the data, or epochs that round to the same steps, make no difference."""
    return vars(recipe) | {"batch_size": min(recipe.batch_size, size), "epochs": step_count(recipe, size)}
