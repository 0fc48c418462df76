"""The one description of what happens to an input on its way to a model."""

import copy
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from typing import Any, Literal

import numpy as np
import pandas as pd
import torch

from ..data.classes import listing
from ..data.errors import InputError, blamed_on_input
from ..data.input_set import PAIR_SEPARATOR, InputSet
from ..data.limits import check_pixels
from ..data.pictures import Resize, Shape, as_input, as_picture, fit_picture
from .devices import model_input, to_device
from .user_code import code_digest

Normalisation = float | Sequence[float] | None


@dataclass(frozen=True, kw_only=True)
class Preprocessing:
    """The steps, in the order of the fields. With none of them, a model gets pictures as NCHW pixel / 255.

    The steps up to `transform` act on one input at a time. To reach `size`, `resize` either squashes the
    whole picture or crops its middle first. `function` takes a batch (NHWC pixels, a DataFrame, or a list of
    texts or of pairs of texts), returns what the model takes, and replaces the steps after it. `fault` is a
    planted mistake, which changes the inputs before a transform or a function gets them. `identity` stands
    for the user's code in the trace cache.
    """

    size: tuple[int, int] | None = None  # height, width
    resize: Resize = "squash"
    channels: int | None = None
    fault: Callable[[Any], Any] | None = None
    transform: Callable[[Any], Any] | None = None  # takes a PIL image of any size, or a text
    columns: Sequence[str] | None = None  # of a table, in the order that the model takes them
    function: Callable[[Any], Any] | None = None
    crop: int | None = None
    bgr: bool = False
    divide_by: float | None = None  # 255 for pictures, and otherwise 1
    mean: Normalisation = None
    std: Normalisation = None
    layout: Literal["nchw", "nhwc"] = "nchw"
    identity: str = ""

    def __post_init__(self) -> None:
        if self.size and (self.transform or min(self.size) < 1):
            raise InputError("The size must be at least 1, and a transform does its own resizing.")
        if self.channels not in (None, 1, 3):
            raise InputError(f"Images have 1 channel or 3, not {self.channels}.")
        check_pixels("That size", *self.size or (1, 1))
        for name in ("mean", "std"):
            if (given := getattr(self, name)) is not None:
                numbers = np.asarray(given, dtype=float).reshape(-1)
                if not np.isfinite(numbers).all() or (name == "std" and (numbers <= 0).any()):
                    raise InputError("mean must be finite, and std must be above 0 and finite.")
                object.__setattr__(self, name, numbers.tolist())
        if not self.identity:  # taken now, as a transform may keep state
            object.__setattr__(self, "identity", code_digest(self.function or self.transform))

    def overridden_by(self, given: "Preprocessing") -> "Preprocessing":
        """Return a model's own steps, completed or replaced by the `given` ones."""
        if given.transform or given.function:
            return replace(given, channels=given.channels or self.channels)
        chosen = chosen_steps(given)
        if not (self.transform or self.function):
            return replace(given, **(chosen_steps(self) | chosen))
        if clashing := [name for name in chosen if name != "channels"]:
            raise InputError(
                f"The model comes with its own preprocessing, so leave out {' and '.join(clashing)}."
                + (" A transform replaces all of it." if self.transform else "")
            )
        return self

    def for_pictures_like(self, inputs: InputSet) -> "Preprocessing":
        """Take the size and channels that are still open from these pictures."""
        resizes = self.transform or self.function
        if self.channels and (self.size or resizes):
            return self
        height, width, channels = inputs.usual_shape()
        size = self.size or (None if resizes else (height, width))
        return replace(self, size=size, channels=self.channels or channels)

    def shape_for(self, picture: np.ndarray) -> Shape:
        return (*(self.size or picture.shape[:2]), self.channels or picture.shape[2])

    def fit(self, picture: np.ndarray) -> np.ndarray:
        return fit_picture(picture, self.shape_for(picture), self.resize)

    def of_one(self, stored: Any, kind: str) -> np.ndarray:
        """Apply the steps for one input. The user's own code gets deep pixels as they are stored."""
        if kind == "image" and (stored.dtype == np.uint8 or not (self.transform or self.function)):
            stored = self.fit(stored)
        if self.transform is None or kind == "tensor":
            return stored
        if self.fault is not None:
            stored = self.fault(stored[None].copy() if kind == "image" else [stored])[0]
        with blamed_on_input(f"On a {'PIL image' if kind == 'image' else kind}, the transform raised"):
            result = self.transform(as_picture(stored) if kind == "image" else stored)
        return as_input(result)

    def of_batch(
        self, batch: Any, device: torch.device, memory: torch.memory_format = torch.contiguous_format
    ) -> Any:
        """Apply the steps for a batch, and return the model's input on the device."""
        if self.fault is not None and self.transform is None:
            batch = self.fault(_own_copy(batch))
        if self.columns and isinstance(batch, pd.DataFrame):
            if absent := [name for name in self.columns if name not in batch]:
                raise InputError(f"The model reads {listing(absent)}, and the set has {listing(batch)}.")
            batch = batch[list(self.columns)]
        if _are_pairs(batch):
            batch = [tuple(text.split(PAIR_SEPARATOR, 1)) for text in batch]
        if self.function is not None:
            with blamed_on_input("The preprocessing failed on a batch:"):
                return _placed(self.function(_own_copy(batch)), device)
        if isinstance(batch, pd.DataFrame):
            if words := list(batch.select_dtypes(exclude=["number", "bool"])):
                raise InputError(
                    f"A network takes numbers, and the column {words[0]!r} holds something else."
                )
            batch = batch.to_numpy(np.float32)
        batch = _placed(batch, device)
        return self.of_tensor(model_input(batch, memory)) if isinstance(batch, torch.Tensor) else batch

    def of_tensor(self, images: torch.Tensor) -> torch.Tensor:
        """Apply the steps from `crop` on to NCHW pixel / 255. Bounds can be propagated through these."""
        if self.crop:
            if self.crop > min(height := images.shape[2], width := images.shape[3]):
                raise InputError(f"preprocessing.crop is {self.crop}, and the images are {width}×{height}.")
            top, left = (round((side - self.crop) / 2) for side in (height, width))  # as torchvision does
            images = images[:, :, top : top + self.crop, left : left + self.crop]
        if self.bgr:
            if images.shape[1] == 1:
                raise InputError("preprocessing.channels is bgr, and the images are grey.")
            images = images[:, [2, 1, 0]]
        divided_by = 255 if images.ndim == 4 else 1  # so far
        if self.divide_by and self.divide_by != divided_by:
            images = images * (divided_by / self.divide_by)
        if self.mean:
            images = images - _per_channel(self.mean, images)
        if self.std:
            images = images / _per_channel(self.std, images)
        return images.permute(0, 2, 3, 1) if self.layout == "nhwc" else images


def chosen_steps(steps: Preprocessing) -> dict[str, Any]:
    """The fields that differ from their defaults."""
    values = {each.name: getattr(steps, each.name) for each in fields(steps) if each.name != "identity"}
    return {name: value for name, value in values.items() if value != getattr(PLAIN, name)}


def _are_pairs(batch: Any) -> bool:
    are_texts = isinstance(batch, list | np.ndarray) and isinstance(batch[0], str)
    return are_texts and all(PAIR_SEPARATOR in text for text in batch)


def _per_channel(values: Any, images: torch.Tensor) -> torch.Tensor:
    if images.ndim not in (2, 4) or len(values) not in (1, images.shape[1]):
        raise InputError(
            f"mean and std take 1 value or one per channel or column ({images.shape[1]}), not {values}."
        )
    return torch.tensor(values, dtype=images.dtype, device=images.device).view(-1, *[1] * (images.ndim - 2))


def _own_copy(batch: Any) -> Any:
    """The user's function is free to change it."""
    return batch.cpu().numpy().copy() if isinstance(batch, torch.Tensor) else copy.deepcopy(batch)


def _placed(values: Any, device: torch.device) -> Any:
    if isinstance(values, Mapping):
        return {name: _placed(part, device) for name, part in values.items()}
    if isinstance(values, np.ndarray):
        return values.tolist() if values.dtype.kind in "OU" else to_device(values, device)
    return values.to(device) if isinstance(values, torch.Tensor) else values


PLAIN = Preprocessing()
UNCHANGED = Preprocessing(function=copy.copy, identity="unchanged")
