"""Inputs with their targets: what a network is trained on."""

from typing import Any

import numpy as np

from .arrays import as_array, as_labels
from .errors import InputError
from .image_set import ImageSet
from .input_set import InputSet


class Examples(InputSet):
    """An `InputSet` of one array. uint8 `inputs` are NHW or NHWC images; others go to a model as they are.

    Integer `targets` are class indices. Floating-point ones, one per input, make the task a regression.
    """

    def __init__(self, inputs: Any, targets: Any) -> None:
        inputs, targets = as_array(inputs), as_array(targets)
        if inputs.ndim < 2 or not len(inputs) or inputs.dtype.kind not in "fiub":
            raise InputError(
                f"Inputs must be numbers, one row per example, not {inputs.dtype} {inputs.shape}."
            )
        if inputs.dtype == np.uint8:
            super().__init__(ImageSet(inputs, None, name="uint8 inputs").images, None, "image")
        else:
            super().__init__(_finite("inputs", inputs), None, "tensor")
        if targets.dtype.kind != "f":
            self.targets = as_labels(targets, len(inputs))
        elif targets.shape in ((len(inputs),), (len(inputs), 1)):
            self.targets = _finite("targets", targets).reshape(-1)
        else:
            raise InputError(f"Expected one target for each of {len(inputs)} inputs, not {targets.shape}.")
        self.labels, self.labelled = self.targets, True

    @classmethod
    def of(cls, source: "Examples | ImageSet") -> "Examples":
        return cls(source.images, source.labels) if isinstance(source, ImageSet) else source

    @property
    def is_regression(self) -> bool:
        return self.targets.dtype.kind == "f"

    def take(self, rows: Any) -> "Examples":
        return Examples(self.inputs[rows], self.targets[rows])


def _finite(name: str, values: np.ndarray) -> np.ndarray:
    if not np.isfinite(values).all():
        raise InputError(f"The {name} hold NaN or infinity.")
    return values.astype(np.float32, copy=False)
