"""Turn what users pass (arrays, tensors, lists) into checked NumPy arrays."""

import sys
from typing import Any

import numpy as np
import pandas as pd

from .errors import ONE_LABEL, InputError


def as_array(values: Any) -> np.ndarray:
    if (torch := sys.modules.get("torch")) and isinstance(values, torch.Tensor):
        values = values.detach().cpu()
        return (values.float() if values.dtype == torch.bfloat16 else values).numpy()
    return np.asarray(values)


def as_pandas(values: Any) -> Any:
    """A DataFrame or Series of any library that speaks Arrow, as one of pandas. All else stays as it is."""
    if not hasattr(values, "__arrow_c_stream__") or isinstance(values, pd.DataFrame | pd.Series):
        return values
    import pyarrow as pa

    if pa.types.is_struct((column := pa.chunked_array(values)).type):
        return pa.Table.from_struct_array(column).to_pandas()
    return column.to_pandas().rename(getattr(values, "name", None))


def as_labels(values: Any, count: int) -> np.ndarray:
    """Return `count` class indices as int64. One-hot rows stand for the places of their ones."""
    labels = as_array(values)
    if labels.ndim == 2 and len(labels) == count and labels.shape[1] > 1 and np.isin(labels, (0, 1)).all():
        if len(rows := np.flatnonzero(labels.sum(axis=1) != 1)):
            raise InputError(
                f"Each input needs one label, and row {rows[0]} has {labels[rows[0]].sum():g}. {ONE_LABEL}"
            )
        return labels.argmax(axis=1)
    if labels.shape not in ((count,), (count, 1)):
        raise InputError(f"Expected one label for each of {count} inputs, and got shape {labels.shape}.")
    labels = labels.reshape(count)
    if labels.dtype.kind not in "iubf":
        raise InputError(f"Labels must be class indices (0, 1, 2, …), not values of type {labels.dtype}.")
    wrong = ~np.isfinite(labels) | (labels < 0) | (labels != np.floor(labels))
    if wrong.any():
        raise InputError(f"Labels must be class indices (0, 1, 2, …), and one is {labels[wrong][0]}.")
    return labels.astype(np.int64, copy=False)
