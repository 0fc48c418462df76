"""Labelled images of one shape, in memory."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from .arrays import as_array
from .errors import InputError
from .input_set import InputSet


class ImageSet(InputSet):
    """An `InputSet` of uint8 `images`, given as NHW or NHWC and kept as NHWC, grey or RGB."""

    def __init__(
        self,
        images: Any,
        labels: Any,
        *,
        class_names: Sequence[str] | None = None,
        metadata: pd.DataFrame | None = None,
        name: str = "images",
        edition: str | None = None,
    ) -> None:
        given = as_array(images)
        if given.dtype != np.uint8:
            raise InputError(f"{name}: images must be uint8 (0 to 255), not {given.dtype}.")
        pixels = given[..., None] if given.ndim == 3 else given
        if pixels.ndim != 4 or pixels.shape[3] not in (1, 3) or 0 in pixels.shape[1:]:
            raise InputError(
                f"{name}: images must have shape (count, height, width) or (count, height, width, 1 or 3), "
                f"not {given.shape}."
            )
        super().__init__(
            pixels, labels, "image", class_names=class_names, metadata=metadata, name=name, edition=edition
        )

    @property
    def images(self) -> np.ndarray:
        return self.inputs

    @images.setter
    def images(self, pixels: np.ndarray) -> None:
        self.inputs = pixels
