"""Read an ONNX graph: its files, its outputs, its class names, and the tensors at its head."""

import ast
import json
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path, PurePath
from typing import Any, NamedTuple

from ..data.classes import listing
from ..data.errors import InputError
from ..data.extras import library

SCORE_NAMES = ("logits", "probabilities", "output_probability", "scores")
SCORE_TYPES = (0, 1, 10, 11)  # ONNX's numbers for a sequence of maps, and for floats
LABEL_NAMES = r"(?i)(output_|predicted_)?(label|class|class_?label|class_id|prediction)s?"
NAME_ENTRIES = ("names", "class_names", "classes", "labels", "label_names", "id2label")  # of the metadata
RESHAPINGS = ("Identity", "Cast", "Reshape", "Squeeze", "Unsqueeze", "Flatten", "Concat")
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


def scores_output(graph: Any, path: Path) -> str:
    outputs = [each for each in graph.output if each.type.tensor_type.elem_type in SCORE_TYPES]
    tables = [each for each in outputs if len(each.type.tensor_type.shape.dim) <= 2] or outputs
    names = [each.name for each in tables]
    features = {head_of(graph, name).features for name in names}
    found = [name for name in SCORE_NAMES if name in names][:1] or [n for n in names if n not in features]
    if len(found) != 1:
        raise InputError(
            f"Cannot tell the logits among the outputs of {path}: {listing(o.name for o in graph.output)}. "
            "Export it with the name 'logits' for one of them."
        )
    return found[0]


def label_output(graph: Any, path: Path) -> str | None:
    """The output that holds the served class, told by its name or by what computes it."""
    names = [each.name for each in graph.output if each.type.tensor_type.elem_type not in SCORE_TYPES]
    varying = _varying(graph)  # a converter may also give the list of classes as an output
    names = [name for name in names if name in varying]
    found = [name for name in names if re.fullmatch(LABEL_NAMES, name)] or [
        name for name in names if any(_decides(node) for node in _leading_to(graph, name))
    ]
    if len(found) > 1:
        raise InputError(
            f"Cannot tell the served class among the outputs of {path}: {listing(found)}. "
            "Export it with the name 'label' for one of them only."
        )
    return found[0] if found else None


def stored_classes(graph: Any, *outputs: str | None) -> tuple[str, ...]:
    """The list of classes that is nearest to these outputs. An ensemble's members only number theirs."""
    constants = {each.name: each for each in graph.initializer}
    constants |= {node.output[0]: node.attribute[0].t for node in graph.node if node.op_type == "Constant"}
    for node in (node for output in outputs for node in _leading_to(graph, output)):
        lists = {each.name: each.strings or each.ints for each in node.attribute}
        found = next((values for name, values in lists.items() if name.startswith("classlabels")), ())
        if node.op_type in ("Gather", "ArrayFeatureExtractor") and node.input[0] in constants:
            found = library("onnx").numpy_helper.to_array(constants[node.input[0]]).ravel().tolist()
        elif node.op_type == "LabelEncoder" and "keys_int64s" in lists:
            values = lists.get("values_strings") or lists.get("values_int64s", ())
            found = [value for _, value in sorted(zip(lists["keys_int64s"], values, strict=False))]
        if found:
            return tuple(each.decode() if isinstance(each, bytes) else str(each) for each in found)
    return ()


def declared_classes(model: Any) -> Any:
    """The list or mapping of class names in the metadata, where exporters write it as JSON or as Python."""
    for entry in (each for each in model.metadata_props if each.key.lower() in NAME_ENTRIES):
        for parse in (json.loads, ast.literal_eval, lambda text: re.split(r"\s*[,\n]\s*", text.strip())):
            with suppress(ValueError, SyntaxError):
                if isinstance(names := parse(entry.value), list | tuple | dict) and names:
                    return names
    return ()


def scoring_node(graph: Any, output: str) -> Any:
    """The node that computes an output, whatever only renames or reshapes it afterwards."""
    return next(reversed(list(_leading_to(graph, output))), None)


def head_of(graph: Any, output: str) -> Head:
    makers, varying = {name: node for node in graph.node for name in node.output}, _varying(graph)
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


def _varying(graph: Any) -> set[str]:
    """The tensors that depend on the inputs."""
    varying = {each.name for each in graph.input} - {each.name for each in graph.initializer}
    for node in graph.node:  # they are sorted
        varying.update(node.output if varying.intersection(node.input) else ())
    return varying


def _leading_to(graph: Any, output: str | None) -> Iterator[Any]:
    """The nodes from an output back to the first that does more than pass on one tensor."""
    makers = {name: node for node in graph.node for name in node.output}
    while node := makers.get(output):
        yield node
        joins = node.op_type == "Concat" and len(node.input) > 1
        if joins or node.op_type not in (*RESHAPINGS, "ZipMap"):
            return
        output = node.input[0]


def _decides(node: Any) -> bool:
    lookups = ("Gather", "ArrayFeatureExtractor", "LabelEncoder")
    return node.op_type in (*lookups, "ArgMax", "Greater", "GreaterOrEqual") or "Classifier" in node.op_type


def parts(message: Any) -> Iterator[Any]:
    """Every part of a model, down to its tensors: those of subgraphs, functions and attributes too."""
    yield message
    if not hasattr(message, "raw_data"):
        for field, value in message.ListFields():
            if field.message_type:
                for part in [value] if hasattr(value, "ListFields") else value:
                    yield from parts(part)


def external_files(model: Any, folder: Path) -> list[Path]:
    locations = sorted({entry.value for entry in _locations(model)})
    if outside := [name for name in locations if PurePath(name).anchor or ".." in PurePath(name).parts]:
        raise ValueError(f"its weights lie outside its folder, in {outside[0]}")
    return [folder / location for location in locations]


def follow_links(model: Any, folder: Path) -> Path:
    """Make the model name the files that hold its weights, and return the folder that these names are in.

    onnx and onnxruntime refuse symbolic links, and the Hub's cache consists of them.
    """
    files = [file.resolve() for file in external_files(model, folder)]
    shared = Path(os.path.commonpath([file.parent for file in files] or [folder]))
    for entry in _locations(model):
        entry.value = (folder / entry.value).resolve().relative_to(shared).as_posix()
    return shared


def _locations(model: Any) -> list[Any]:
    entries = (entry for part in parts(model) for entry in getattr(part, "external_data", ()))
    return [entry for entry in entries if entry.key == "location"]
