"""The built-in studies."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

from torch import nn

from ..data.errors import InputError
from ..models.networks import convnet, lenet5, tiny_convnet
from ..models.recipe import Recipe
from ..models.user_code import code_digest
from .settings import StudySettings


def _on(name: str, network: Callable[[], nn.Module], epochs: float, rate: float = 0.005) -> StudySettings:
    recipe = Recipe(epochs=epochs, batch_size=64, learning_rate=rate)
    return StudySettings(
        name=name, train=f"{name}:train", test=f"{name}:test", network=network, recipe=recipe
    )


PRESETS = {
    "digits": replace(
        _on("digits", tiny_convnet, epochs=6, rate=0.01),
        mutants=(
            *("change_labels=0.2", "delete_data=0.6", "unbalance_classes=0.8", "add_noise=1"),
            *("overlap_classes=0.5", "learning_rate=0.1", "epochs=0.25", "weight_decay=0.05", "dropout=0.6"),
            *("activation=sigmoid", "layer_width=0.25", "weight_fuzz=0.6", "neuron_block=0.25"),
        ),
        instances=4,
        originals=8,
        sets=200,
        resamples=20,
        corner_cases=40,
    ),
    "mnist": _on("mnist", lenet5, epochs=1),
    "gtsrb": _on("gtsrb", partial(convnet, 43, standardise=True), epochs=2),
    "cifar10": _on("cifar10", convnet, epochs=2.5),
    "svhn": _on("svhn", partial(convnet, standardise=True), epochs=3),
}


def preset(name: str, full: bool = False) -> StudySettings:
    """A built-in study. `full` is the scale for GPUs: larger networks, longer training, 20 instances."""
    if name not in PRESETS:
        raise InputError(
            f"There is no preset {name!r}. Choose from {', '.join(PRESETS)}, or give a .toml file."
        )
    settings = PRESETS[name]
    if not full:
        return settings
    network: Callable[..., nn.Module] = settings.network
    larger = name not in ("digits", "mnist")
    return replace(
        settings,
        name=f"{name}-full",
        network=partial(network, width=64, depth=2) if larger else lenet5,
        recipe=Recipe(epochs=20, learning_rate=0.002),
        instances=20,
        originals=20,
        sets=1000,
        resamples=200,
    )


def preset_of(settings: StudySettings) -> dict[str, Any] | None:
    """The arguments of `preset` that give this study's network, if there are any."""
    name, full = settings.name.removesuffix("-full"), settings.name.endswith("-full")
    if name in PRESETS and code_digest(preset(name, full).network) == code_digest(settings.network):
        return {"name": name, "full": full}
    return None
