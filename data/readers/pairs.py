"""Inputs and labels that come side by side, as scikit-learn takes them."""

import sys
from typing import Any

import numpy as np
import pandas as pd
from PIL import Image

from ..arrays import as_array, as_labels, as_pandas
from ..errors import InputError
from ..image_set import ImageSet
from ..input_set import InputSet
from ..limits import check_bytes
from ..pictures import as_input
from .cells import is_withheld
from .label_columns import Wanted, numbering
from .tables import Table


def is_array(values: Any) -> bool:
    torch = sys.modules.get("torch")
    is_tensor = bool(torch and isinstance(values, torch.Tensor))
    return is_tensor or isinstance(as_pandas(values), np.ndarray | pd.Series)


def is_pair(source: Any) -> bool:
    """Whether this is (inputs, labels), and neither two sets nor one sample."""
    if not isinstance(source, tuple) or len(source) != 2:
        return False
    labels = as_pandas(source[1])
    return (is_array(labels) and labels.ndim > 0) or (
        isinstance(labels, list) and all(map(np.isscalar, labels))
    )


def are_bare_inputs(source: Any) -> bool:
    return is_array(source) or (isinstance(source, list) and all(isinstance(each, str) for each in source))


def read_pair(inputs: Any, labels: Any, name: str, wanted: Wanted) -> InputSet:
    inputs = as_pandas(inputs)
    if hasattr(inputs, "toarray"):  # a sparse matrix
        check_bytes(name, inputs.shape[0] * inputs.shape[1] * inputs.dtype.itemsize)
        inputs = inputs.toarray()
    if not len(inputs):
        raise InputError(f"{name} holds no inputs.")
    if labels is None and wanted.labels_needed:
        raise InputError(f"{name} has no labels. Pass a pair, as in (inputs, labels).")
    numbers, class_names = None, wanted.known or None
    if labels is not None:
        given = as_array(labels)
        is_flat = given.shape in ((len(inputs),), (len(inputs), 1))
        column = pd.Series(given.reshape(-1) if is_flat else as_labels(given, len(inputs)))
        if wanted.labels_needed or not is_withheld(column, wanted.known or ()).any():
            numbers, class_names = numbering(Table(name, ()), column, wanted.known)
    described: dict[str, Any] = {"class_names": class_names, "name": name}
    if isinstance(inputs, pd.DataFrame):
        frame = inputs.reset_index(drop=True)
        return InputSet(frame, numbers, "row", metadata=frame.rename(columns=str), **described)
    if isinstance(first := next(iter(inputs)), str):
        return InputSet([str(text) for text in inputs], numbers, "text", **described)
    if isinstance(first, Image.Image) or (isinstance(inputs, list) and np.asarray(first).ndim > 1):
        each = [as_input(picture) for picture in inputs]
        return InputSet(each, numbers, "image" if each[0].dtype.kind == "u" else "tensor", **described)
    if (values := as_array(inputs)).ndim == 2 and wanted.kind == "row":
        rows = values if values.dtype.kind in "fiub" else pd.DataFrame(values)
        return InputSet(rows, numbers, "row", **described)
    if values.dtype == np.uint8:
        is_nchw = values.ndim == 4 and values.shape[3] not in (1, 3) and values.shape[1] in (1, 3)
        return ImageSet(values.transpose(0, 2, 3, 1) if is_nchw else values, numbers, **described)
    if values.ndim < 2 or values.dtype.kind not in "fi":
        raise InputError(
            f"{name}: the inputs must be numbers, one row each, not {values.dtype} {values.shape}."
        )
    return InputSet(values, numbers, "tensor", **described)
