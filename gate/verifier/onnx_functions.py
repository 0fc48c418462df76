"""A small ONNX network as a torch function, so that its graph can be recorded and bounded."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ...data.extras import library
from ...models.onnx_graph import follow_links, scores_output
from .graph import Unsupported

FLOAT, DOUBLE = 1, 11  # ONNX's numbers for these types
WHOLE_NUMBERS = (2, 3, 4, 5, 6, 7, 12, 13)
STANDARD_DOMAINS = ("", "ai.onnx", "ai.onnx.ml")
ONLY_MOVES = ("Identity", "Concat", "Flatten", "Reshape", "Unsqueeze")  # alike for whole numbers and floats


def _gemm(a: Tensor, b: Tensor, c: Any = 0, alpha: float = 1, beta: float = 1, **turned: int) -> Tensor:
    return alpha * ((a.T if turned.get("transA") else a) @ (b.T if turned.get("transB") else b)) + beta * c


def _cast(values: Tensor, to: int, **_: Any) -> Tensor:
    if to != FLOAT:
        raise Unsupported("unsupported operation: a cast to another type than float")
    return values.float()


def _softmax(values: Tensor, axis: int = -1) -> Tensor:
    if values.ndim != 2:  # the meaning of the axis would depend on the version of ONNX
        raise Unsupported("unsupported operation: softmax that is not over the classes")
    return values.softmax(axis)


OPERATORS: dict[str, Callable[..., Tensor]] = {
    "Gemm": _gemm,
    "Cast": _cast,
    "MatMul": torch.matmul,
    "Add": torch.add,
    "Sub": torch.sub,
    "Mul": torch.mul,
    "Div": torch.div,
    "Neg": torch.neg,
    "Relu": torch.relu,
    "Softmax": _softmax,
    "Sigmoid": torch.sigmoid,
    "Identity": lambda values: values,
    "ZipMap": lambda values, **_: values,
    "Concat": lambda *parts, axis: torch.cat(parts, axis),
    "Flatten": lambda values, axis=1: values.reshape(values.shape[:axis].numel(), -1),
    "Reshape": lambda values, shape, **_: values.reshape(shape.tolist()),
    "Unsqueeze": lambda values, axes: values.unsqueeze(*axes.tolist()),
    "Scaler": lambda values, offset, scale: (values - torch.tensor(offset)) * torch.tensor(scale),
}


def as_torch_function(path: Path, output: str | None) -> Callable[[Tensor], Tensor]:
    """From one row, with a column for each input of the graph or for each place in its only one."""
    onnx = library("onnx")
    model = onnx.load(path, load_external_data=False)
    onnx.load_external_data_for_model(model, str(follow_links(model, path.parent)))
    graph, makers = model.graph, {name: node for node in model.graph.node for name in node.output}
    constants = {each.name: onnx.numpy_helper.to_array(each).copy() for each in graph.initializer}
    inputs = [each for each in graph.input if each.name not in constants]

    def source(name: str) -> Any:
        """The node that computes a tensor, behind those that only pass it on."""
        node = makers.get(name)
        return source(node.input[0]) if node and node.op_type in ("Identity", "ZipMap") else node

    def without_complement(name: str) -> str:
        """Converters write two classes as (1 − p, p), which says no more than p."""
        both = source(name)
        if not (
            both and both.op_type == "Concat" and len(both.input) == 2 and both.attribute[0].i in (1, -1)
        ):
            return name
        first, second = map(source, both.input)
        is_complement = first and first.op_type == "Sub" and source(first.input[1]) is second
        from_one = is_complement and np.ravel(constants.get(first.input[0], [])).tolist() == [1]
        return second.output[0] if from_one and second and second.op_type == "Sigmoid" else name

    output = without_complement(output or scores_output(graph, path))

    def run(row: Tensor) -> Tensor:
        if model.functions or any(node.domain not in STANDARD_DOMAINS for node in graph.node):
            raise Unsupported("the file has operators of its own")
        values = {name: torch.from_numpy(array) for name, array in constants.items() if array.dtype != object}
        whole = {name for name, array in constants.items() if array.dtype.kind != "f"}
        for place, each in enumerate(inputs):
            declared = each.type.tensor_type
            if declared.elem_type in WHOLE_NUMBERS:
                whole.add(each.name)
            elif declared.elem_type not in (FLOAT, DOUBLE):
                raise Unsupported(f"the input {each.name!r} takes neither float32, float64 nor whole numbers")
            column = row[:, place : place + 1] if inputs[1:] else row
            values[each.name] = column[:, 0] if len(declared.shape.dim) == 1 else column

        def value(name: str) -> Tensor:
            if name not in values:
                if (node := makers[name]).op_type not in OPERATORS:
                    raise Unsupported(f"unsupported operation: {node.op_type}")
                operands = [value(each) for each in node.input if each]
                if node.input[0] in whole and node.op_type in ONLY_MOVES:
                    whole.add(name)
                elif node.input[0] in whole and node.op_type != "Cast":  # it would round, or overflow
                    raise Unsupported(f"unsupported operation: {node.op_type} on whole numbers")
                options = {each.name: onnx.helper.get_attribute_value(each) for each in node.attribute}
                values[name] = OPERATORS[node.op_type](*operands, **options)
            return values[name]

        return value(output).reshape(1, -1)

    return run
