"""Inputs with their targets: what a network is trained on."""

from typing import Any

import numpy as np
import pandas as pd

from .arrays import as_array, as_labels
from .errors import InputError
from .image_set import ImageSet
from .input_set import InputSet, select


class Examples(InputSet):
    """An `InputSet` of one array, of texts or of a DataFrame. uint8 `inputs` are NHW or NHWC images.

    Integer `targets` are class indices. Floating-point ones, one per input, make the task a regression.
    """

    def __init__(self, inputs: Any, targets: Any) -> None:
        if isinstance(inputs, pd.DataFrame):
            super().__init__(inputs, None, "row")
        elif isinstance(inputs, list | np.ndarray) and len(inputs) and isinstance(inputs[0], str):
            super().__init__(np.array(inputs, object), None, "text")
        elif (inputs := as_array(inputs)).ndim < 2 or not len(inputs) or inputs.dtype.kind not in "fiub":
            raise InputError(
                f"Inputs must be numbers, one row per example, not {inputs.dtype} {inputs.shape}."
            )
        elif inputs.dtype == np.uint8:
            super().__init__(ImageSet(inputs, None, name="uint8 inputs").images, None, "image")
        else:
            super().__init__(_finite("inputs", inputs), None, "tensor")
        if (targets := as_array(targets)).dtype.kind != "f":
            self.labels = as_labels(targets, len(inputs))
        elif targets.shape in ((len(inputs),), (len(inputs), 1)):
            self.labels = _finite("targets", targets).reshape(-1)
        else:
            raise InputError(f"Expected one target for each of {len(inputs)} inputs, not {targets.shape}.")
        self.labelled = True
        self._taken_from: tuple[Examples, np.ndarray] | None = None

    @classmethod
    def of(cls, source: InputSet) -> "Examples":
        return source if isinstance(source, Examples) else cls(source.inputs, source.labels)

    @property
    def targets(self) -> np.ndarray:
        return self.labels

    @property
    def is_regression(self) -> bool:
        return self.targets.dtype.kind == "f"

    @property
    def origin(self) -> "tuple[Examples, np.ndarray]":
        """The examples whose inputs these are, and the rows there. What is cached for those holds here."""
        return self._taken_from or (self, np.arange(len(self)))

    def take(self, rows: Any, targets: np.ndarray | None = None) -> "Examples":
        """Return these rows, with other `targets` if they are given."""
        whole, own_rows = self.origin
        taken = Examples(select(self.inputs, rows), self.targets[rows] if targets is None else targets)
        taken._taken_from = whole, own_rows[rows]
        return taken


def _finite(name: str, values: np.ndarray) -> np.ndarray:
    if not np.isfinite(values).all():
        raise InputError(f"The {name} hold NaN or infinity.")
    return values.astype(np.float32, copy=False)
