"""An ONNX file, run by onnxruntime on the CPU, in the form of a module."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import nn

from ..data import InputError
from ..data.errors import describe
from ..data.extras import library

INPUT_TYPES = {"float": np.float32, "float16": np.float16, "double": np.float64, "uint8": np.uint8}
RANDOM_OPERATORS = ("Random", "Multinomial", "Bernoulli", "Dropout")
FLOAT_DENSE = ("Gemm", "MatMul")


class OnnxNetwork(nn.Module):
    """With `expose`, it returns that inner tensor in place of the model's outputs."""

    def __init__(self, path: Path, output: str | None = None, expose: str | None = None) -> None:
        super().__init__()
        onnx, self._runtime = library("onnx"), library("onnxruntime")
        if not path.is_file():
            raise InputError(f"There is no file {path}.")
        self.path, self._source = path, str(path)
        try:
            model = onnx.load(path, format="protobuf", load_external_data=False)
            parts = list(_parts(model, onnx.TensorProto))
            entries = [entry for part in parts for entry in getattr(part, "external_data", ())]
            locations = sorted({entry.value for entry in entries if entry.key == "location"})
            random = [part for part in parts if getattr(part, "op_type", "").startswith(RANDOM_OPERATORS)]
            # An operator's own seed would replay the same draws in every run, though not in service.
            seeds = [(node, each) for node in random for each in node.attribute if each.name == "seed"]
            for node, seed in seeds:
                node.attribute.remove(seed)
            if expose is not None:
                model.graph.output.add(name=expose)
            if seeds or expose is not None:
                onnx.load_external_data_for_model(model, str(path.parent))
                self._source = model.SerializeToString()
            self._session = self._open()
        except Exception as error:  # onnxruntime's errors share no base class
            raise InputError(f"{path} cannot be loaded as an ONNX model: {describe(error)}") from error
        self.files = [path, *(path.parent / location for location in locations)]
        self._random = bool(random)
        self._layers = [(node.op_type, list(node.input)) for node in model.graph.node]

        inputs, outputs = self._session.get_inputs(), [each.name for each in self._session.get_outputs()]
        if len(inputs) != 1 or inputs[0].type[7:-1] not in INPUT_TYPES:
            found = ", ".join(f"{each.name} ({each.type})" for each in inputs)
            raise InputError(f"{path} must have one input, of floats or uint8, and has: {found}.")
        if output is not None and output not in outputs:
            raise InputError(f"{path} has no output {output!r}. Choose from {', '.join(outputs)}.")
        chosen = expose or output
        self._input, self._outputs = inputs[0], [chosen] if chosen else outputs

    def reseed(self, seed: int) -> None:
        if self._random:  # random operators take their seed when a session opens
            self._runtime.set_seed(seed)
            self._session = self._open()

    def head_input(self) -> str:
        """The tensor that the first dense layer after the last convolution reads."""
        start = max((place for place, (kind, _) in enumerate(self._layers) if "Conv" in kind), default=0)
        dense = [layer for layer in self._layers[start:] if any(word in layer[0] for word in FLOAT_DENSE)]
        if not dense or dense[0][0] not in FLOAT_DENSE:
            raise InputError("the graph's head starts with no dense layer on floats")
        return dense[0][1][0]

    def forward(self, batch: torch.Tensor) -> dict[str, torch.Tensor]:
        values, shape = self._typed(batch.numpy()), self._input.shape
        sizes = zip(shape[1:], values.shape[1:], strict=False)
        if shape and (len(shape) != values.ndim or any(isinstance(a, int) and a != b for a, b in sizes)):
            raise InputError(
                f"{self.path} takes the shape {shape}, and the preprocessing gives {list(values.shape)}. "
                "See crop, layout and function under [preprocessing]."
            )
        step = shape[0] if shape and isinstance(shape[0], int) else len(values)
        filled = np.concatenate([values, values[-1:].repeat(-len(values) % step, axis=0)])
        results = [
            self._session.run(self._outputs, {self._input.name: part})
            for part in np.split(filled, len(filled) // step)
        ]
        return {
            name: torch.from_numpy(np.concatenate(parts)[: len(values)])
            for name, parts in zip(self._outputs, zip(*results, strict=True), strict=True)
            if np.shape(parts[0])[:1] == (step,)
        }

    def _typed(self, values: np.ndarray) -> np.ndarray:
        dtype = INPUT_TYPES[self._input.type[7:-1]]
        if dtype is not np.uint8:
            return values.astype(dtype, copy=False)
        whole = np.rint(values).clip(0, 255)
        if not np.allclose(values, whole, atol=1e-3):
            raise InputError(f"{self.path} takes uint8 pixels. Set divide_by = 1, and no mean or std.")
        return whole.astype(dtype)

    def _open(self) -> Any:
        options = self._runtime.SessionOptions()
        options.intra_op_num_threads = torch.get_num_threads()
        options.log_severity_level = 4  # its errors come as exceptions too
        return self._runtime.InferenceSession(self._source, options, providers=["CPUExecutionProvider"])


def _parts(message: Any, tensor_type: type) -> Iterator[Any]:
    """Every part of a model, down to its tensors: those of subgraphs, functions and attributes too."""
    yield message
    if not isinstance(message, tensor_type):
        for field, value in message.ListFields():
            if field.message_type:
                for part in [value] if hasattr(value, "ListFields") else value:
                    yield from _parts(part, tensor_type)
