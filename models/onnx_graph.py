"""Read an ONNX graph: its files, and the tensors at its head."""

from collections.abc import Iterator
from pathlib import Path, PurePath
from typing import Any, NamedTuple

from ..data.classes import ClassNames

SQUASHES = ("Softmax", "LogSoftmax", "Sigmoid")
RENAMINGS = ("Identity", "Cast", "ZipMap", "Dropout", "QuantizeLinear", "DequantizeLinear")
DENSE = (
    "Gemm",
    "MatMul",
    "DynamicQuantizeLinear",
    "LinearClassifier",
    "TreeEnsembleClassifier",
    "SVMClassifier",
)
UNIT_BY_UNIT = (
    *RENAMINGS,
    *SQUASHES,
    *("Add", "Mul", "Div", "Relu", "LeakyRelu", "Elu", "Gelu", "HardSwish", "Clip", "Tanh"),
    *("BatchNormalization", "Normalizer", "MatMulInteger"),
)
POOLINGS = ("Flatten", "Reshape", "Squeeze", "GlobalAveragePool", "AveragePool", "ReduceMean")


class Head(NamedTuple):
    logits: str  # the output or, if a softmax made that, its input
    features: str | None  # what the last run of dense layers reads, or else the last convolution


def head_of(graph: Any, output: str) -> Head:
    makers = {name: node for node in graph.node for name in node.output}
    varying = {each.name for each in graph.input} - {each.name for each in graph.initializer}
    for node in graph.node:  # they are sorted
        varying.update(node.output if varying.intersection(node.input) else ())
    tensor, logits, features, at_the_end = output, output, None, True
    while (node := makers.get(tensor)) and (inputs := [name for name in node.input if name in varying]):
        kind, tensor = node.op_type, inputs[0]
        if at_the_end and kind in SQUASHES:
            logits = tensor
        at_the_end &= kind in RENAMINGS
        if kind in DENSE or (kind == "Conv" and features is None):
            features = tensor
        if kind not in (*DENSE, *UNIT_BY_UNIT, *(() if features else POOLINGS)):
            break
    return Head(logits, features)


def stored_classes(graph: Any) -> ClassNames:
    """Those that the converters of scikit-learn and its kin write. None if they only count from 0."""
    lists = [a.strings or a.ints for n in graph.node for a in n.attribute if a.name.startswith("classlabels")]
    names = tuple(each.decode() if isinstance(each, bytes) else str(each) for each in next(iter(lists), ()))
    return None if names == tuple(map(str, range(len(names)))) else names


def parts(message: Any) -> Iterator[Any]:
    """Every part of a model, down to its tensors: those of subgraphs, functions and attributes too."""
    yield message
    if not hasattr(message, "raw_data"):
        for field, value in message.ListFields():
            if field.message_type:
                for part in [value] if hasattr(value, "ListFields") else value:
                    yield from parts(part)


def external_files(model: Any, folder: Path) -> list[Path]:
    locations = sorted({place["location"] for _, place in _external_tensors(model)})
    if outside := [name for name in locations if PurePath(name).anchor or ".." in PurePath(name).parts]:
        raise ValueError(f"its weights lie outside its folder, in {outside[0]}")
    return [folder / location for location in locations]


def take_in_external_data(model: Any, folder: Path) -> None:
    """onnx's own loader refuses symbolic links, and the Hub's cache consists of them."""
    for tensor, place in _external_tensors(model):
        with (folder / place["location"]).open("rb") as file:
            file.seek(int(place.get("offset", 0)))
            tensor.raw_data = file.read(int(place.get("length", -1)))
        tensor.ClearField("external_data")
        tensor.ClearField("data_location")


def _external_tensors(model: Any) -> list[tuple[Any, dict[str, str]]]:
    tensors = [part for part in parts(model) if getattr(part, "external_data", None)]
    return [(each, {entry.key: entry.value for entry in each.external_data}) for each in tensors]
