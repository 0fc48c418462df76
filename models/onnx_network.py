"""An ONNX file, run by onnxruntime on the CPU, in the form of a module."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import nn

from ..data import InputError
from ..data.arrays import as_array
from ..data.classes import listing
from ..data.errors import describe
from ..data.extras import library
from .onnx_graph import external_files, parts, stored_classes, take_in_external_data

INPUT_TYPES = {"float": "float32", "double": "float64", "string": "object"}  # NumPy names the rest alike
RANDOM_OPERATORS = ("Random", "Multinomial", "Bernoulli", "Dropout")


class OnnxNetwork(nn.Module):
    """Takes a tensor, a DataFrame, or its inputs by name. With `expose`, it returns those inner tensors."""

    def __init__(self, path: Path, output: str | None = None, expose: Sequence[str] = ()) -> None:
        super().__init__()
        onnx, self._runtime = library("onnx"), library("onnxruntime")
        if not path.is_file():
            raise InputError(f"There is no file {path}.")
        self.path, self.output, self._source = path, output, str(path)
        try:
            model = onnx.load(path, format="protobuf", load_external_data=False)
            self.files = [path, *external_files(model, path.parent)]
            random = [p for p in parts(model) if getattr(p, "op_type", "").startswith(RANDOM_OPERATORS)]
            # An operator's own seed would replay the same draws in every run, though not in service.
            seeds = [(node, each) for node in random for each in node.attribute if each.name == "seed"]
            for node, seed in seeds:
                node.attribute.remove(seed)
            for name in (inner := set(expose) - {each.name for each in model.graph.output}):
                model.graph.output.add(name=name)
            if seeds or inner or any(file.is_symlink() for file in self.files[1:]):
                take_in_external_data(model, path.parent)
                self._source = model.SerializeToString()
            self._session = self._open()
        except Exception as error:  # onnxruntime's errors share no base class
            raise InputError(f"{path} cannot be loaded as an ONNX model: {describe(error)}") from error
        self._random, self.inputs = bool(random), self._session.get_inputs()
        self.class_names = stored_classes(model.graph)
        outputs = [each.name for each in self._session.get_outputs()]
        if output is not None and output not in outputs:
            raise InputError(f"{path} has no output {output!r}. Choose from {', '.join(outputs)}.")
        if not self.inputs or not all(each.type.startswith("tensor") for each in self.inputs):
            found = ", ".join(f"{each.name} ({each.type})" for each in self.inputs)
            raise InputError(f"The inputs of {path} must be tensors, and it has: {found or 'none'}.")
        self._outputs = list(dict.fromkeys(expose)) or ([output] if output else outputs)

    def reseed(self, seed: int) -> None:
        if self._random:  # random operators take their seed when a session opens
            self._runtime.set_seed(seed)
            self._session = self._open()

    def forward(self, batch: Any = None, /, **named: Any) -> dict[str, torch.Tensor]:
        feed = self._feed(named if batch is None else batch)
        count, shape = len(next(iter(feed.values()))), self.inputs[0].shape
        step = shape[0] if shape and isinstance(shape[0], int) else count
        batches = np.minimum(np.arange(count + -count % step), count - 1).reshape(-1, step)
        results = [
            self._session.run(self._outputs, {k: v if step == count else v[rows] for k, v in feed.items()})
            for rows in batches
        ]
        tables = {name: list(map(_as_table, got)) for name, *got in zip(self._outputs, *results, strict=True)}
        return {
            name: torch.from_numpy(np.concatenate(got)[:count])
            for name, got in tables.items()
            if got[0].shape[:1] == (step,) and got[0].dtype.kind in "fiub"
        }

    def _feed(self, batch: Any) -> dict[str, np.ndarray]:
        names = [each.name for each in self.inputs]
        if len(names) == 1 and not (isinstance(batch, Mapping | pd.DataFrame) and names[0] in batch):
            batch = {names[0]: batch}
        if not isinstance(batch, Mapping | pd.DataFrame):
            raise InputError(f"{self.path} must have one input for such data, and has {listing(names)}.")
        if absent := [name for name in names if name not in batch]:
            raise InputError(f"{self.path} reads {listing(absent)}, and is given {listing(batch)}.")
        return {each.name: self._fitted(as_array(batch[each.name]), each) for each in self.inputs}

    def _fitted(self, values: np.ndarray, wanted: Any) -> np.ndarray:
        shape, kind = wanted.shape, wanted.type[7:-1]
        values = values[:, None] if values.ndim == 1 and len(shape) == 2 else values
        sizes = zip(shape[1:], values.shape[1:], strict=False)
        if shape and (len(shape) != values.ndim or any(isinstance(a, int) and a != b for a, b in sizes)):
            raise InputError(
                f"{self.path} takes the shape {shape}, and the preprocessing gives {list(values.shape)}. "
                "Check a table's columns, or the pictures' size, crop and layout."
            )
        dtype: Any = np.dtype(INPUT_TYPES.get(kind, kind))
        if dtype.kind == "O":
            return values.astype(str).astype(object)
        if dtype.kind in "iu" and values.dtype.kind == "f":
            whole = np.rint(values).clip(np.iinfo(dtype).min, np.iinfo(dtype).max)
            if not np.allclose(values, whole, atol=1e-3):
                advice = " For uint8 pixels, set divide_by = 1, and no mean or std." * (kind == "uint8")
                raise InputError(
                    f"{self.path} takes {kind} values as {wanted.name!r}, not fractions.{advice}"
                )
            values = whole
        return values.astype(dtype, copy=False)

    def _open(self) -> Any:
        options = self._runtime.SessionOptions()
        options.intra_op_num_threads = torch.get_num_threads()
        options.log_severity_level = 4  # its errors come as exceptions too
        return self._runtime.InferenceSession(self._source, options, providers=["CPUExecutionProvider"])


def _as_table(output: Any) -> np.ndarray:
    """scikit-learn's converter gives each input a mapping from class to probability."""
    return pd.DataFrame(output).to_numpy(np.float32) if isinstance(output, list) else np.asarray(output)
