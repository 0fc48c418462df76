"""An ONNX file as a module: its scores, its served classes, its features, and all that it declares."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import nn

from ..data.classes import listing
from ..data.errors import ONE_LABEL, InputError, blamed_on_input
from ..data.extras import library
from ..data.hashing import digest, file_hash
from ..data.probabilities import CLIPPED, MARGINS, as_logits, not_summing_to_one
from .hub import NO_PROCESSOR, label_names, loading, require_one_label, saved_steps, telling_names
from .onnx_graph import declared_classes, head_of, label_output, scores_output, scoring_node, stored_classes
from .onnx_session import OnnxSession
from .predictor import Predictor
from .preprocessing import PLAIN, UNCHANGED, Preprocessing
from .specs import hub_config

STRING = "tensor(string)"
ROUNDING = 1e-5  # by which a sum of trees' probabilities may fall below 0


class OnnxModel(nn.Module):
    """Gives `logits`, and the `answers` of a label output if there is one.

    If it is `traced`, it also gives `features`, and undoes a final softmax. Otherwise `logits` is the
    `output` as it is served, since a further output keeps onnxruntime from fusing operators.
    """

    def __init__(
        self, path: Path, output: str | None = None, features: str | None = None, *, traced: bool = True
    ) -> None:
        super().__init__()
        model = _read(path)
        require_one_label({each.key: each.value for each in model.metadata_props}, path)
        graph, outputs = model.graph, [each.name for each in model.graph.output]
        if output is not None and output not in outputs:
            raise InputError(f"{path} has no output {output!r}. Choose from {', '.join(outputs)}.")
        self.path, self.output = path, output or scores_output(graph, path)
        self._label = label_output(graph, path)
        head = head_of(graph, self.output)
        if features and not any(features in node.output for node in graph.node):
            raise InputError(f"{path} has no tensor {features!r}. Its head reads {head.features!r}.")
        self._logits = head.logits if traced else self.output
        self._features = (features or head.features) if traced else None
        self._served_classes = stored_classes(graph, self._label, self.output)
        self._mapped_classes = stored_classes(graph, self.output)
        self.class_names = telling_names(self._served_classes) or telling_names(declared_classes(model))
        node = scoring_node(graph, self.output)
        if traced and not self._label and node and node.op_type.endswith("Regressor"):
            raise InputError(
                f"{path} is a regression model. Assess a table of its predictions, with --metric."
            )
        self._gives_margins = _gives_margins(node)
        wanted = dict.fromkeys([self._logits, self._label, self._features])
        self._session = OnnxSession(model, path, [name for name in wanted if name])
        self.inputs, self.files, self.reseed = self._session.inputs, self._session.files, self._session.reseed
        self._gives_probabilities: bool | None = None if traced and self._logits == self.output else False
        self.notes = [MARGINS] if self._gives_margins else []
        self.identity = digest(file_hash(self.files), self._logits, self._features)

    def reading(self, features: str | None = None) -> "OnnxModel":
        """Return the same model traced, with this tensor as its features."""
        other = OnnxModel(self.path, self.output, features)
        other.class_names, other.notes = self.class_names, self.notes
        return other

    def forward(self, batch: Any = None, /, **named: Any) -> dict[str, torch.Tensor]:
        found = self._session(named if batch is None else batch, self._mapped_classes)
        if (scores := found.get(self._logits)) is None or scores.dtype.kind not in "fiub":
            raise InputError(f"The output {self.output!r} of {self.path} has no scores for each input.")
        width = max(2, scores[0].size)
        if self.class_names and len(self.class_names) != width:
            raise InputError(
                f"{self.path} gives {width} scores, and names {len(self.class_names)} classes: "
                f"{listing(self.class_names)}. Export it with one score and one name for each class."
            )
        parts = {"logits": self._as_logits(scores)}
        if self._label in found:
            parts["answers"] = self._answers(found[self._label], width)
        if self._features in found and (features := found[self._features]).dtype.kind == "f":
            pooled = features.mean((2, 3)) if features.ndim == 4 else features
            parts["features"] = pooled.reshape(len(pooled), -1)
        return {name: torch.from_numpy(part) for name, part in parts.items()}

    def _as_logits(self, scores: np.ndarray) -> np.ndarray:
        rows = scores.reshape(len(scores), -1)
        if self._gives_margins:
            return rows[:, :1]  # onnxruntime gives the margin for the second class first
        if self._gives_probabilities is None:
            self._gives_probabilities = bool(rows.min() > -ROUNDING and not not_summing_to_one(rows).any())
            if self._gives_probabilities:
                self.notes.append(CLIPPED)
        return as_logits(rows) if self._gives_probabilities else scores

    def _answers(self, labels: np.ndarray, width: int) -> np.ndarray:
        if labels.size != len(labels):
            raise InputError(f"The output {self._label!r} of {self.path} has several labels. {ONE_LABEL}")
        codes, distinct = pd.factorize(labels.ravel())
        names = [str(int(each) if isinstance(each, np.bool_) else each) for each in distinct]
        are_words = labels.dtype.kind in "OU"
        classes = self._served_classes or (self.class_names if are_words else None)
        places = {name: place for place, name in enumerate(classes or map(str, range(width)))}
        if unknown := [name for name in names if name not in places]:
            raise InputError(
                f"{self.path} serves the class {unknown[0]!r}, and does not say which score is that class's. "
                "List the classes in order in its metadata entry 'names'."
            )
        return np.array([places[name] for name in names], np.int64)[codes]


def load_onnx(path: Path, output: str | None = None, *, traced: bool = True) -> Predictor:
    """Take its preprocessing from the Hugging Face files beside it, or else from the shape of its input."""
    model = OnnxModel(path, output, traced=traced)
    steps, inputs = PLAIN, model.inputs
    unprepared = None
    shapes, shape = {each.name: each.shape for each in inputs}, inputs[0].shape
    kind = "text" if "input_ids" in shapes else "image" if len(shape) == 4 and len(inputs) == 1 else None
    folder = path.parent.parent if path.parent.name == "onnx" else path.parent
    folder = next((each for each in (path.parent, folder) if (each / "config.json").is_file()), None)
    if folder and kind and shapes.keys() & {"input_ids", "pixel_values"}:
        with loading(str(folder)):
            require_one_label(config := hub_config(folder), path)
            length = next((n for n in shapes.get("input_ids", ())[1:] if isinstance(n, int)), None)
            model.class_names = label_names(config) or model.class_names
            steps = saved_steps(str(folder), kind, config, length)
    elif kind == "text":
        raise InputError(f"{path} reads tokens. Save the model's tokenizer and config.json in its folder.")
    if kind == "image" and not steps.transform:
        steps = _picture_steps(shape, inputs[0].type)
        if folder and "pixel_values" in shapes and steps.channels != 1:
            unprepared = NO_PROCESSOR.format(folder)
    elif kind is None and len(shape) == 3 and len(inputs) == 1:  # grey pictures, or else ready tensors
        steps = _picture_steps([shape[0], 1, *shape[1:]], inputs[0].type)
    elif kind is None and len(shape) <= 2:
        is_text = len(inputs) == 1 and inputs[0].type == STRING and shape[1:] in ([], [1], [None])
        kind, steps = "text" if is_text else "row", UNCHANGED
    return Predictor(
        model,
        steps,
        model.class_names,
        kind,
        form="onnx",
        identity=model.identity,
        files=tuple(model.files),
        notes=model.notes,
        unprepared=unprepared,
        reads_by_name=len(inputs) > 1,
        text_columns=tuple(each.name for each in inputs if each.type == STRING),
    )


def _read(path: Path) -> Any:
    onnx = library("onnx")
    if not path.is_file():
        raise InputError(f"There is no file {path}.")
    with blamed_on_input(f"{path} cannot be loaded as an ONNX model:"):
        return onnx.load(path, format="protobuf", load_external_data=False)


def _gives_margins(node: Any) -> bool:
    """Whether it is an SVM for two classes that was fitted without probabilities."""
    settings = {each.name: each for each in node.attribute} if node else {}
    is_svm = "vectors_per_class" in settings and len(settings["vectors_per_class"].ints) == 2
    return is_svm and not ("prob_a" in settings and settings["prob_a"].floats)


def _picture_steps(shape: list[Any], stored_as: str) -> Preprocessing:
    last = shape[3] in (1, 3) and shape[1] not in (1, 3)
    channels, height, width = (shape[3], *shape[1:3]) if last else shape[1:]
    return Preprocessing(
        size=(height, width) if isinstance(height, int) and isinstance(width, int) else None,
        channels=channels if channels in (1, 3) else None,
        layout="nhwc" if last else "nchw",
        divide_by=1 if stored_as == "tensor(uint8)" else 255,
    )
