"""Labelled images of one shape, in memory."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from .arrays import as_array, as_labels
from .errors import InputError
from .hashing import digest


class ImageSet:
    """uint8 `images` (given as NHW or NHWC, kept as NHWC, grey or RGB) with their class indices.

    `metadata` has one row per image. `edition` says which copy of a data set this is; for the user's own
    images it is a hash of the content.
    """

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
        pixels = as_array(images)
        if pixels.dtype != np.uint8:
            raise InputError(f"{name}: images must be uint8 (0 to 255), not {pixels.dtype}.")
        self.images = pixels[..., None] if pixels.ndim == 3 else pixels
        if self.images.ndim != 4 or self.images.shape[3] not in (1, 3) or 0 in self.images.shape[1:]:
            raise InputError(
                f"{name}: images must have shape (count, height, width) or (count, height, width, 1 or 3), "
                f"not {pixels.shape}."
            )
        self.labels = as_labels(labels, len(pixels))
        self.class_names = None if class_names is None else tuple(class_names)
        if self.class_names is not None and len(self) and self.labels.max() >= len(self.class_names):
            raise InputError(f"{name}: label {self.labels.max()} has no class name.")
        if metadata is not None and len(metadata) != len(self):
            raise InputError(f"{name}: {len(metadata)} rows of metadata for {len(self)} images.")
        self.metadata = (
            pd.DataFrame(index=pd.RangeIndex(len(self)))
            if metadata is None
            else metadata.reset_index(drop=True)
        )
        self.name = name
        self._edition = edition

    def __len__(self) -> int:
        return len(self.images)

    def __repr__(self) -> str:
        return f"ImageSet({self.name!r}, {len(self)} images of {self.images.shape[1:]})"

    @cached_property
    def digest(self) -> str:
        return digest(self.images, self.labels)

    @property
    def edition(self) -> str:
        return self._edition or f"content {self.digest[:12]}"

    def class_name(self, label: int) -> str:
        names = self.class_names or ()
        return names[label] if label < len(names) else str(label)

    def take(self, rows: np.ndarray | Sequence[int] | slice) -> "ImageSet":
        indices = np.arange(len(self))[rows]
        return ImageSet(
            self.images[indices],
            self.labels[indices],
            class_names=self.class_names,
            metadata=self.metadata.iloc[indices],
            name=self.name,
            edition=self._edition,
        )
