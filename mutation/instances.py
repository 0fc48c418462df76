"""Make one instance of the original (`mutant` None) or of a mutant, and rebuild it from its weights."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from torch import nn

from ..data.examples import Examples
from ..data.tensor_files import checksum
from ..models.devices import to_device
from ..models.predictor import CPU, NO_CLASS, Predictor
from ..models.prefix_cache import from_the_cut
from ..models.preprocessing import PLAIN, Preprocessing
from ..models.pretrained import FineTuning
from ..models.recipe import Recipe
from ..models.training import step_count, train
from .anatomy import Anatomy
from .operators import Mutant, NotApplicableError
from .seeding import seeded
from .subject import Subject

Weights = Mapping[str, torch.Tensor]


def train_instance(subject: Subject, mutant: Mutant | None, seed: int, device: torch.device) -> nn.Module:
    model, steps = build(subject, mutant, seed), steps_of(subject, mutant, "training")
    examples = examples_of(subject, mutant, seed)
    if isinstance(subject.recipe, Recipe):
        tail, examples, steps = from_the_cut(model, examples, steps, device)
        with seeded(seed + 1):  # anew, in case the factory set a seed of its own
            train(tail, examples, _recipe(subject, subject.recipe, mutant), seed, device, steps)
        return model
    inputs = steps.of_batch(examples.inputs.copy(), device)  # a copy, which the user's function may change
    targets = to_device(examples.targets.copy(), device)
    with seeded(seed + 1):
        returned = subject.recipe(model.to(device).train(), inputs, targets, seed)
    if isinstance(returned, nn.Module) and returned is not model:
        model.load_state_dict(getattr(returned, "_orig_mod", returned).state_dict())
    return model


def predict_instance(
    subject: Subject, mutant: Mutant | None, model: nn.Module, inputs: Examples, device: torch.device
) -> np.ndarray:
    steps = steps_of(subject, mutant, "serving")
    if not (mutant and mutant.stage == "weights"):  # whose prefix is used only once
        model, inputs, steps = from_the_cut(model, inputs, steps, device)
    return predict(model, inputs, device, steps)


def predict(
    model: nn.Module, examples: Examples, device: torch.device, steps: Preprocessing = PLAIN
) -> np.ndarray:
    """A class or a value per input; `NO_CLASS` or NaN where the model's output is not finite."""
    outputs = Predictor(model.to(device), steps, device=device).in_quickest_layout(examples).predict(examples)
    if examples.is_regression:
        return np.where(outputs.answers == NO_CLASS, np.nan, outputs.scores[:, 0]).astype(np.float32)
    return outputs.answers.astype(np.int16 if outputs.scores.shape[1] < 2**15 else np.int32)


def steps_of(subject: Subject, mutant: Mutant | None, phase: str) -> Preprocessing:
    if mutant and (mutant.stage, mutant.setting) == ("preprocessing", phase):
        return mutant.apply(subject.preprocessing, subject.train)
    return subject.preprocessing


def weights_to_keep(model: nn.Module, network: Any) -> dict[str, torch.Tensor]:
    """All of them, but for those that are still as they were pretrained."""
    pretrained = _pretrained(network)
    return {
        name: values
        for name, values in model.state_dict().items()
        if name not in pretrained or not torch.equal(values.cpu(), pretrained[name])
    }


def load_kept(model: nn.Module, network: Any, weights: Weights) -> nn.Module:
    own = model.state_dict()
    model.load_state_dict(
        {name: w for name, w in _pretrained(network).items() if name in own} | dict(weights)
    )
    return model.eval()


def _pretrained(network: Any) -> dict[str, torch.Tensor]:
    return network.backbone.network.state_dict(prefix="backbone.") if isinstance(network, FineTuning) else {}


def mutate_weights(subject: Subject, mutant: Mutant, seed: int, original: Weights) -> nn.Module:
    model = restore(subject, None, original)
    with seeded(seed), torch.no_grad():
        if mutant.stage == "weights":
            mutant.apply(anatomy(subject, model))
    return model


def restore(subject: Subject, mutant: Mutant | None, weights: Weights) -> nn.Module:
    return load_kept(build(subject, mutant, 0), subject.network, weights)


def build(subject: Subject, mutant: Mutant | None, seed: int) -> nn.Module:
    with seeded(seed):
        model = subject.network().cpu()
        if mutant and mutant.stage == "network":
            mutant.apply(anatomy(subject, model))
        elif not isinstance(subject.network, FineTuning):
            anatomy(subject, model)  # gives lazy modules their shapes
    return model


def anatomy(subject: Subject, model: nn.Module) -> Anatomy:
    return Anatomy(model, subject.preprocessing.of_batch(subject.train.inputs[:2].copy(), CPU))


def rehearse(subject: Subject, mutant: Mutant) -> float:
    """Plant the fault without training. Returns the mutant's training work, as a share of the original's.

    Raises `NotApplicableError` if the fault changes nothing.
    """
    if mutant.stage != "data" and (mutant.stage == "estimator") != subject.is_estimator:
        raise NotApplicableError(f"it is for {'networks' if subject.is_estimator else 'estimators'}")
    if mutant.stage == "estimator":
        mutant.apply(subject.network())
        return 1
    if mutant.stage == "preprocessing":
        mutant.apply(subject.preprocessing, subject.train)
        return 0 if mutant.acts_after_training else 1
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
        examples = examples_of(subject, mutant, 0)
        if examples.digest == subject.train.digest:
            raise NotApplicableError("it would change no training example")
        return len(examples) / len(subject.train)
    if not isinstance(subject.recipe, Recipe):
        raise NotApplicableError("the subject has its own training function")
    recipe, size = _recipe(subject, subject.recipe, mutant), len(subject.train)
    if _in_effect(recipe, size) == _in_effect(subject.recipe, size):
        raise NotApplicableError("the recipe does that already")
    return recipe.epochs / subject.recipe.epochs


def examples_of(subject: Subject, mutant: Mutant | None, seed: int) -> Examples:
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
