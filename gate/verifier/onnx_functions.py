"""A small ONNX network as a torch function, so that its graph can be recorded and bounded."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from ...data.extras import library
from ...models.onnx_classifier import scores_output
from ...models.onnx_graph import take_in_external_data
from .graph import Unsupported

FLOAT = 1  # ONNX's number for the type
# What converters put after a softmax or sigmoid. All are linear, so a few points show what they do.
AFTER_SQUASH = ("Identity", "ZipMap", "Concat", "Sub")


def _gemm(a: Tensor, b: Tensor, c: Any = 0, alpha: float = 1, beta: float = 1, **turned: int) -> Tensor:
    return alpha * ((a.T if turned.get("transA") else a) @ (b.T if turned.get("transB") else b)) + beta * c


def _cast(values: Tensor, to: int, **_: Any) -> Tensor:
    if to != FLOAT:
        raise Unsupported("unsupported operation: a cast to another type than float")
    return values.float()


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
    "Identity": torch.clone,
    "Concat": lambda *parts, axis: torch.cat(parts, axis),
    "Flatten": lambda values, axis=1: values.reshape(values.shape[:axis].numel(), -1),
    "Reshape": lambda values, shape, **_: values.reshape(shape.tolist()),
    "Unsqueeze": lambda values, axes: values.unsqueeze(*axes.tolist()),
    "Scaler": lambda values, offset, scale: (values - torch.tensor(offset)) * torch.tensor(scale),
}


def logits_function(path: Path, output: str | None) -> Callable[[Tensor], Tensor]:
    """From one row, with a column for each input of the graph or for each place in its only one."""
    onnx = library("onnx")
    take_in_external_data(model := onnx.load(path, load_external_data=False), path.parent)
    graph, makers = model.graph, {name: node for node in model.graph.node for name in node.output}
    constants = {each.name: onnx.numpy_helper.to_array(each).copy() for each in graph.initializer}
    inputs = [each for each in graph.input if each.name not in constants]

    def squashed(name: str) -> set[str]:
        """The inputs of the softmaxes or sigmoids that a tensor comes from, or else the tensor itself."""
        node = makers.get(name)
        if node and node.op_type in ("Softmax", "Sigmoid"):
            return {node.input[0]}
        if node and node.op_type in AFTER_SQUASH:
            return set().union(*(squashed(each) for each in node.input if each not in constants))
        return {name, ""}

    output = output or scores_output(graph, path)
    logits = found.pop() if len(found := squashed(output)) == 1 else output

    def run(row: Tensor) -> Tensor:
        values = {name: torch.from_numpy(array) for name, array in constants.items() if array.dtype != object}
        for place, each in enumerate(inputs):
            column = row[:, place : place + 1] if inputs[1:] else row
            values[each.name] = column[:, 0] if len(each.type.tensor_type.shape.dim) == 1 else column

        def value(name: str) -> Tensor:
            if name not in values:
                if (node := makers[name]).op_type not in OPERATORS:
                    raise Unsupported(f"unsupported operation: {node.op_type}")
                options = {each.name: onnx.helper.get_attribute_value(each) for each in node.attribute}
                values[name] = OPERATORS[node.op_type](*map(value, filter(None, node.input)), **options)
            return values[name]

        return value(logits).reshape(1, -1)

    return run
