"""Run an ONNX file with onnxruntime on the CPU, on inputs of the shapes and types that it declares."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch

from ..data.arrays import as_array
from ..data.classes import listing
from ..data.errors import InputError, blamed_on_input
from ..data.extras import library
from .onnx_graph import external_files, follow_links, parts
from .table_inputs import column_key, columns_by_name

INPUT_TYPES = {"float": "float32", "double": "float64", "string": "object"}  # NumPy names the rest alike
RANDOM_OPERATORS = ("Random", "Multinomial", "Bernoulli", "Dropout")
WEIGHTS_FOLDER = "session.model_external_initializers_file_folder_path"


class OnnxSession:
    """Takes a tensor, a DataFrame, or the inputs by name, and gives the tensors `wanted`, inner ones too."""

    def __init__(self, model: Any, path: Path, wanted: Sequence[str]) -> None:
        self._runtime = library("onnxruntime")
        self._path, self._wanted, self._source, self._folder = path, list(wanted), str(path), path.parent
        random = [part for part in parts(model) if getattr(part, "op_type", "").startswith(RANDOM_OPERATORS)]
        # An operator's own seed would replay the same draws in every run, though not in service.
        seeds = [(node, each) for node in random for each in node.attribute if each.name == "seed"]
        for node, seed in seeds:
            node.attribute.remove(seed)
        for name in (inner := set(wanted) - {each.name for each in model.graph.output}):
            model.graph.output.add(name=name)
        with blamed_on_input(f"{path} cannot be loaded as an ONNX model:"):
            weights = external_files(model, path.parent)
            if seeds or inner or any(file.is_symlink() for file in weights):
                self._folder = follow_links(model, path.parent)
                self._source = model.SerializeToString()  # without the weights, which may exceed its 2 GB
            self._session = self._open()
        self._random, self.inputs = bool(random), self._session.get_inputs()
        self.files = [path, *weights]
        if not self.inputs or not all(each.type.startswith("tensor") for each in self.inputs):
            found = ", ".join(f"{each.name} ({each.type})" for each in self.inputs)
            raise InputError(f"The inputs of {path} must be tensors, and it has: {found or 'none'}.")

    def reseed(self, seed: int) -> None:
        if self._random:  # random operators take their seed when a session opens
            self._runtime.set_seed(seed)
            self._session = self._open()

    def __call__(self, batch: Any, classes: Sequence[str]) -> dict[str, np.ndarray]:
        """Those of the wanted tensors that have a row for each input. A ZipMap's go by the `classes`."""
        feed = self._feed(batch)
        count, shape = len(next(iter(feed.values()))), self.inputs[0].shape
        step = shape[0] if shape and isinstance(shape[0], int) else count  # a file may fix its batch size
        batches = np.minimum(np.arange(count + -count % step), count - 1).reshape(-1, step)
        results = [
            self._session.run(self._wanted, {k: v if step == count else v[rows] for k, v in feed.items()})
            for rows in batches
        ]
        tables = {
            name: [_as_table(output, classes) for output in outputs]
            for name, *outputs in zip(self._wanted, *results, strict=True)
        }
        return {name: np.concatenate(got)[:count] for name, got in tables.items() if len(got[0]) == step}

    def _feed(self, batch: Any) -> dict[str, np.ndarray]:
        names = [each.name for each in self.inputs]
        if isinstance(batch, pd.DataFrame) and (len(names) > 1 or self._reads_one_column(batch)):
            batch = columns_by_name(batch, names)
        elif len(names) == 1 and not (isinstance(batch, Mapping) and names[0] in batch):
            batch = {names[0]: batch}
        if not isinstance(batch, Mapping | pd.DataFrame):
            raise InputError(f"{self._path} must have one input for such data, and has {listing(names)}.")
        if absent := [name for name in names if name not in batch]:
            raise InputError(f"{self._path} reads {listing(absent)}, and is given {listing(batch)}.")
        return {each.name: self._fitted(as_array(batch[each.name]), each) for each in self.inputs}

    def _reads_one_column(self, rows: pd.DataFrame) -> bool:
        """An input of several columns is often called X, and so may one of these be."""
        only = self.inputs[0]
        return only.shape[1:] in ([], [1]) and column_key(only.name) in map(column_key, rows)

    def _fitted(self, values: np.ndarray, wanted: Any) -> np.ndarray:
        shape, kind = wanted.shape, wanted.type[7:-1]
        values = values[:, None] if values.ndim == 1 and len(shape) == 2 else values
        if values.ndim == 4 and len(shape) == 3 and values.shape[1] == 1:  # grey pictures, with no channel
            values = values[:, 0]
        sizes = zip(shape[1:], values.shape[1:], strict=False)
        if shape and (len(shape) != values.ndim or any(isinstance(a, int) and a != b for a, b in sizes)):
            raise InputError(
                f"{self._path} takes the shape {shape}, and the preprocessing gives {list(values.shape)}. "
                "Check a table's columns, or the pictures' size, crop and layout."
            )
        dtype: Any = np.dtype(INPUT_TYPES.get(kind, kind))
        if dtype.kind == "O":
            if values[0].size > 1 and not all(isinstance(cell, str) for cell in values[pd.notna(values)]):
                raise InputError(  # no column is named, so the reader could not keep a code such as 007
                    f"{self._path} takes a table of strings, and some columns were read as numbers. "
                    "Pass a Parquet file or a DataFrame that holds them as strings."
                )
            return _as_strings(values)
        if dtype.kind in "iu" and values.dtype.kind == "f":
            whole = np.rint(values).clip(np.iinfo(dtype).min, np.iinfo(dtype).max)
            if not np.allclose(values, whole, atol=1e-3):
                advice = " For uint8 pixels, set divide_by = 1, and no mean or std." * (kind == "uint8")
                raise InputError(
                    f"{self._path} takes {kind} values as {wanted.name!r}, not fractions.{advice}"
                )
            values = whole
        return values.astype(dtype, copy=False)

    def _open(self) -> Any:
        options = self._runtime.SessionOptions()
        options.intra_op_num_threads = torch.get_num_threads()
        options.log_severity_level = 4  # its errors come as exceptions too
        options.add_session_config_entry(WEIGHTS_FOLDER, str(self._folder))
        return self._runtime.InferenceSession(self._source, options, providers=["CPUExecutionProvider"])


def _as_strings(values: np.ndarray) -> np.ndarray:
    """A missing cell is spelled as converters spell the category that stands for it."""
    return np.where(pd.isna(values), "nan", values.astype(object)).astype(str).astype(object)


def _as_table(output: Any, classes: Sequence[str]) -> np.ndarray:
    """A ZipMap gives each input a mapping from class to probability, with its keys sorted."""
    if not isinstance(output, list):
        return np.atleast_1d(output)
    table = pd.DataFrame(output).rename(columns=str)
    return (table[list(classes)] if set(classes) == set(table) else table).to_numpy(np.float32)
