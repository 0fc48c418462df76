"""Mistakes in preprocessing. Studies plant them in training or in serving, and the gate in serving.

Each takes the right steps and a batch of the inputs, and returns the faulty steps.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from ..data.errors import NotApplicableError
from ..data.input_set import PAIR_SEPARATOR, InputSet
from ..data.pictures import as_picture
from .preprocessing import Preprocessing

CROPPED = 0.1  # of each side


def skip_normalisation(steps: Preprocessing, inputs: InputSet) -> Preprocessing:
    """The mean and deviation are not applied or, where there are none, pixels are not divided by 255."""
    _require(inputs, "image")
    if steps.function or steps.transform:
        raise NotApplicableError("the normalisation is inside a function")
    normalises = np.any(steps.mean or 0) or np.any(np.not_equal(steps.std or 1, 1))
    return replace(steps, mean=0, std=1) if normalises else replace(steps, divide_by=1)


def swap_channels(steps: Preprocessing, inputs: InputSet) -> Preprocessing:
    """Red and blue are swapped."""
    _require(inputs, "image")
    if inputs.usual_shape()[2] == 1:
        raise NotApplicableError("the images have one channel")
    return replace(steps, fault=lambda pixels: pixels[..., ::-1].copy())


def other_resize(steps: Preprocessing, inputs: InputSet) -> Preprocessing:
    """Pictures pass through half their size, with no antialiasing."""
    _require(inputs, "image")
    return replace(steps, fault=partial(_resampled, box=lambda picture: picture[::2, ::2]))


def other_crop(steps: Preprocessing, inputs: InputSet) -> Preprocessing:
    """A tenth is cut off each side of a picture, and the rest is enlarged."""
    _require(inputs, "image")

    def middle(picture: np.ndarray) -> np.ndarray:
        top, left = (round(CROPPED * side) for side in picture.shape[:2])
        return picture[top : picture.shape[0] - top, left : picture.shape[1] - left]

    return replace(steps, fault=partial(_resampled, box=middle))


def truncate_texts(steps: Preprocessing, inputs: InputSet) -> Preprocessing:
    """Texts are cut off after as many words as the median text has."""
    _require(inputs, "text")
    words = max(
        1,
        int(np.median([len(part.split()) for text in inputs.inputs for part in text.split(PAIR_SEPARATOR)])),
    )

    def cut(text: str) -> str:
        return PAIR_SEPARATOR.join(" ".join(part.split()[:words]) for part in text.split(PAIR_SEPARATOR))

    return replace(steps, fault=lambda texts: list(map(cut, texts)))


def with_constant_columns(rows: pd.DataFrame, names: Sequence[Any], like: pd.DataFrame) -> pd.DataFrame:
    """Each named column holds only the value that is commonest in `like`."""
    changed = rows.copy()
    for name in names:
        changed[name] = pd.Series(like[name].mode(dropna=False).iloc[0], rows.index, rows[name].dtype)
    return changed


def with_swapped_columns(rows: pd.DataFrame, first: Any, second: Any) -> pd.DataFrame:
    return rows.rename(columns={first: second, second: first}).reindex(columns=rows.columns)


def first_numeric_columns(rows: pd.DataFrame) -> list[Any]:
    if len(numeric := list(rows.select_dtypes("number"))) < 2:
        raise NotApplicableError("there are not two columns of numbers")
    return numeric[:2]


def _resampled(pixels: np.ndarray, box: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
    size = pixels.shape[2], pixels.shape[1]
    return np.array([as_picture(box(picture)).resize(size) for picture in pixels]).reshape(pixels.shape)


def _require(inputs: InputSet, kind: str) -> None:
    if inputs.kind != kind:
        raise NotApplicableError(f"it is for {kind}s")
