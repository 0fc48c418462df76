"""The usual mistakes in serving, each as a changed pipeline."""

import copy
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from torch import nn

from ..data import Examples, InputSet
from ..data.errors import NotApplicableError, blamed_on_input
from ..models import Recipe, faults
from ..models.training import train
from ..mutation.operators.data import change_labels
from ..mutation.seeding import seeded
from .pipeline import Pipeline
from .retrieval import Search
from .settings import Settings
from .transformations import resampled

# Any other is planted only when mutants.require names it.
USUAL = {
    "image": (
        "skip_normalisation",
        "swap_channels",
        "blank_channel",
        "shift_crop",
        "dropout_on",
        "shuffle_labels",
    ),
    "row": (
        "disable_feature",
        "swap_columns",
        "skip_scaling",
        "invert_protected",
        "shift_window",
        "dropout_on",
    ),
    "text": ("truncate_texts", "dropout_on"),
    "clip": ("shift_window", "wrong_sample_rate", "dropout_on"),
    "search": ("truncated_index", "stale_index", "truncate_texts"),
    "tensor": ("dropout_on",),
}
SHARED_WITH_STUDIES = ("skip_normalisation", "swap_channels", "other_resize", "other_crop", "truncate_texts")
LAST_REPEATED = ((0, 0), (0, 1), (0, 1), (0, 0))
WINDOW_SECONDS = 0.025  # the usual frame of speech features
INDEXED = 0.9  # the share of the documents that a faulty index has right
SHUFFLED_SHARE = 0.01


def mutated_pipeline(name: str, pipeline: Pipeline, test: InputSet, settings: Settings) -> Pipeline:
    steps = pipeline.preprocessing
    if name in SHARED_WITH_STUDIES:
        return replace(pipeline, preprocessing=getattr(faults, name)(steps, test))
    if name not in USUAL["search" if isinstance(pipeline, Search) else test.kind]:
        raise NotApplicableError(f"it is not for {test.kind}s")
    if isinstance(pipeline, Search):
        return replace(pipeline, documents=_faulty_index(name, pipeline.documents))
    if name == "dropout_on":
        network = _own_network(pipeline)
        for module in network.modules():  # not only nn.Dropout: F.dropout reads its owner's mode
            module.training = not hasattr(module, "running_mean")
        return replace(pipeline, network=network)
    if name == "skip_scaling" and (steps.mean or steps.std):
        return replace(pipeline, preprocessing=replace(steps, mean=0, std=1))
    if name == "shift_crop" and not (steps.crop or steps.function):
        raise NotApplicableError("the preprocessing has no crop")
    one_length = test.kind == "clip" and len(set(map(len, test.inputs))) == 1  # the model may take no other
    window = round(WINDOW_SECONDS * (settings.artifact.sample_rate or 0))
    fault = (
        _in_table(name, test.inputs, pipeline, settings)
        if test.kind == "row"
        else {
            "blank_channel": lambda pixels: pixels * (np.arange(pixels.shape[3]) > 0),
            "shift_crop": lambda pixels: np.pad(pixels[:, 1:, 1:], LAST_REPEATED, "edge"),
            "shift_window": lambda clips: [np.pad(clip, (0, window))[window:] for clip in clips],
            "wrong_sample_rate": lambda clips: [
                resampled(clip, 0.5)[: len(clip) if one_length else None] for clip in clips
            ],
        }[name]
    )
    return replace(pipeline, preprocessing=replace(steps, fault=fault))


def _in_table(name: str, test: pd.DataFrame, pipeline: Pipeline, settings: Settings) -> Callable[[Any], Any]:
    assert settings.mutants is not None
    read = pipeline.preprocessing.columns or [each.name for each in getattr(pipeline.network, "inputs", ())]
    inputs: Any = test[[column for column in read if column in test] or list(test)]
    if name == "skip_scaling":  # a scaler inside the model then gives back the raw values
        numbers = inputs.select_dtypes("number")
        means, spreads = numbers.mean(), numbers.std()
        return lambda rows: rows.assign(
            **{c: (rows[c] * spreads[c] + means[c]).astype(rows[c].dtype) for c in numbers}
        )
    if name == "shift_window":
        if not (series := settings.mutants.series):
            raise NotApplicableError("mutants.series names no columns")
        return lambda rows: rows.assign(**{a: rows[b] for a, b in zip(series[1:], series, strict=False)})
    if name == "invert_protected":
        if not (
            columns := [c for c in settings.protected_columns if c in inputs and inputs[c].nunique() > 1]
        ):
            raise NotApplicableError("the model reads no protected column")
        one, other = inputs[columns[0]].value_counts().index[:2]
        return lambda rows: rows.replace({columns[0]: {one: other, other: one}})
    pair = settings.mutants.columns or faults.first_numeric_columns(inputs)
    if name == "disable_feature":
        return lambda rows: faults.with_constant_columns(rows, pair[:1], test)
    # An input that takes whole numbers would refuse the other column's fractions, and hide the mutant.
    whole = {column: 0 for column in pair if test[column].dtype.kind in "iu"}
    return lambda rows: faults.with_swapped_columns(rows, *pair).fillna(whole).round(whole)


def _faulty_index(name: str, documents: pd.DataFrame | None) -> pd.DataFrame:
    """A truncated index lacks the last documents. A stale one gives each of them its neighbour's id."""
    if documents is None:
        raise NotApplicableError("it needs retrieval.documents")
    right = min(round(INDEXED * len(documents)), len(documents) - 2)
    ids = documents["id"].to_numpy()
    return (
        documents[:right]
        if name == "truncated_index"
        else documents.assign(id=[*ids[:right], *np.roll(ids[right:], 1)])
    )


def fine_tuned(
    pipeline: Pipeline, training: InputSet | None, settings: Settings, wrong_share: float
) -> Pipeline:
    """By the [recipe], with this share of the labels wrong."""
    if settings.recipe is None or training is None:
        raise NotApplicableError("there is no [recipe]")
    if not isinstance(training.inputs, np.ndarray):
        raise NotApplicableError("the recipe takes inputs of one shape")
    network, recipe, seed = _own_network(pipeline), Recipe(**settings.recipe.model_dump()), settings.seed
    with blamed_on_input("fine-tuning raised"), seeded(seed):
        examples = change_labels(
            Examples(training.inputs, training.labels), wrong_share, np.random.default_rng(seed)
        )
        train(network, examples, recipe, seed, pipeline.device, pipeline.preprocessing)
    return replace(pipeline, network=network)


def _own_network(pipeline: Pipeline) -> nn.Module:
    if pipeline.form != "network":
        raise NotApplicableError("it is for a PyTorch model")
    with blamed_on_input("copying the model raised"):
        return copy.deepcopy(pipeline.network)
