"""The built-in studies."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

from torch import nn

from ..data.errors import InputError
from ..models.networks import convnet, lenet5, tiny_convnet
from ..models.pretrained import USUAL_SIDE, FineTuning
from ..models.recipe import Recipe
from ..models.user_code import code_digest
from .paper_presets import TEST_SIZES, paper_preset
from .settings import DATA_MUTANTS, ESTIMATOR_MUTANTS, FINE_TUNING_MUTANTS, StudySettings


def _on(name: str, network: Callable[[], Any], epochs: float, rate: float = 0.005) -> StudySettings:
    recipe = Recipe(epochs=epochs, batch_size=64, learning_rate=rate)
    return StudySettings(
        name=name, train=f"{name}:train", test=f"{name}:test", network=network, recipe=recipe, originals=30
    )


def census_forest() -> Any:
    from sklearn.compose import make_column_selector, make_column_transformer
    from sklearn.ensemble import RandomForestClassifier
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import OneHotEncoder

    encoder = OneHotEncoder(handle_unknown="ignore", sparse_output=False)
    words = encoder, make_column_selector(dtype_exclude="number")
    forest = RandomForestClassifier(40, min_samples_leaf=2)
    return make_pipeline(make_column_transformer(words, remainder="passthrough"), forest)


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
        sets=140,
        resamples=10,
    ),
    "mnist": _on("mnist", lenet5, epochs=1),
    "gtsrb": _on("gtsrb", partial(convnet, 43, standardise=True), epochs=2),
    "cifar10": _on("cifar10", convnet, epochs=2.5),
    "svhn": _on("svhn", partial(convnet, standardise=True), epochs=3),
    "flowers": replace(
        _on("flowers", FineTuning("timm/resnet18.a1_in1k", ("layer4.1",)), epochs=2, rate=0.002),
        mutants=(*FINE_TUNING_MUTANTS[:-1], "other_crop=serving", "swap_channels=serving"),
        size=96,
        instances=4,
    ),
    "banking77": replace(
        _on("banking77", FineTuning("sentence-transformers/all-MiniLM-L6-v2"), epochs=8, rate=0.02),
        mutants=(*DATA_MUTANTS, "learning_rate", "epochs", "weight_decay=0.001", "truncate_texts"),
        instances=10,
    ),
    "adult": replace(_on("adult", census_forest, epochs=1), mutants=ESTIMATOR_MUTANTS, instances=6),
    **{f"paper-{data}": paper_preset(data, full=False) for data in TEST_SIZES},
}


def preset(name: str, full: bool = False) -> StudySettings:
    """Return the settings of a built-in study.

    Parameters
    ----------
    name
        A name such as "mnist", "flowers" or "paper-gtsrb".
    full
        Use the scale for GPUs, with larger networks, longer training and more instances.

    Examples
    --------
    >>> preset("mnist").train
    'mnist:train'
    """
    if name not in PRESETS:
        raise InputError(
            f"There is no preset {name!r}. Choose from {', '.join(PRESETS)}, or give a .toml file."
        )
    settings = PRESETS[name]
    if not full:
        return settings
    if settings.paper_only:
        return paper_preset(name.removeprefix("paper-"), full)
    if name in ("flowers", "banking77", "adult"):
        size = settings.size and USUAL_SIDE
        return replace(settings, name=f"{name}-full", size=size, instances=20, sets=1000, resamples=200)
    network: Callable[..., nn.Module] = settings.network
    larger = name not in ("digits", "mnist")
    return replace(
        settings,
        name=f"{name}-full",
        network=partial(network, width=64, depth=2) if larger else lenet5,
        recipe=Recipe(epochs=20, learning_rate=0.002),
        instances=20,
        originals=30,
        sets=1000,
        resamples=200,
    )


def preset_of(settings: StudySettings) -> dict[str, Any] | None:
    """The arguments of `preset` that give this study's network, if there are any."""
    name, full = settings.name.removesuffix("-full"), settings.name.endswith("-full")
    network = (
        replace(settings.network, classes=0) if isinstance(settings.network, FineTuning) else settings.network
    )
    if name in PRESETS and code_digest(preset(name, full).network) == code_digest(network):
        return {"name": name, "full": full}
    return None
