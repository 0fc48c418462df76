"""An ONNX file as a model to trace: its logits, its features, and what it says of its inputs."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import torch
from torch import nn

from ..data.classes import listing
from ..data.errors import InputError, describe
from ..data.extras import library
from ..data.hashing import digest, file_hash
from ..data.probabilities import CLIPPED, as_logits, not_summing_to_one
from .card import CARD, Card
from .hub import label_names, loading, saved_steps
from .onnx_graph import head_of
from .onnx_network import OnnxNetwork
from .preprocessing import UNCHANGED, Preprocessing
from .specs import hub_config

SCORE_NAMES = ("logits", "probabilities", "output_probability", "scores")
FLOATS = (1, 10, 11)  # ONNX's numbers for these types


class OnnxClassifier(nn.Module):
    """It has a session of its own, since a further output keeps onnxruntime from fusing what is served."""

    def __init__(self, path: Path, output: str | None = None, features: str | None = None) -> None:
        super().__init__()
        try:
            graph = library("onnx").load(path, format="protobuf", load_external_data=False).graph
        except InputError:
            raise
        except Exception as error:  # protobuf's and the file's
            raise InputError(f"{path} cannot be loaded as an ONNX model: {describe(error)}") from error
        self._output = output or scores_output(graph, path)
        head = head_of(graph, self._output)
        if features and not any(features in node.output for node in graph.node):
            raise InputError(f"{path} has no tensor {features!r}. Its head reads {head.features!r}.")
        self._logits, self._features = head.logits, features or head.features
        self.network = OnnxNetwork(path, expose=[name for name in (self._logits, self._features) if name])
        self._gives_probabilities: bool | None = None if self._logits == self._output else False
        self._notes: list[str] = []
        Card(
            class_names=self.network.class_names,
            identity=digest(file_hash(self.network.files), self._logits, self._features),
            notes=self._notes,
            hidden="an ONNX graph does not show its neurons",
        ).attached_to(self)

    def reading(self, features: str) -> nn.Module:
        """Return the same model with another tensor as its features."""
        other, card = OnnxClassifier(self.network.path, self._output, features), getattr(self, CARD)
        return replace(card, identity=digest(card.identity, features), notes=other._notes).attached_to(other)

    def forward(self, batch: Any = None, /, **named: Any) -> dict[str, torch.Tensor]:
        found = self.network(batch, **named)
        if (scores := found.get(self._logits)) is None:
            raise InputError(f"The output {self._output!r} of {self.network.path} has no row for each input.")
        if self._gives_probabilities is None:
            rows = scores.flatten(1).numpy() if scores.ndim > 1 else scores.numpy()[:, None]
            self._gives_probabilities = bool(rows.min() > -1e-5 and not not_summing_to_one(rows).any())
            self._notes += [CLIPPED] * self._gives_probabilities
        parts = {
            "logits": torch.from_numpy(as_logits(scores.numpy())) if self._gives_probabilities else scores
        }
        if (features := found.get(self._features)) is not None and features.is_floating_point():
            parts["features"] = features.mean((2, 3)) if features.ndim == 4 else features.flatten(1)
        return parts


def load_onnx(path: Path) -> nn.Module:
    """Take its preprocessing from the Hugging Face files beside it, or else from the shape of its input."""
    model = OnnxClassifier(path)
    card, inputs = getattr(model, CARD), model.network.inputs
    names, shape = [each.name for each in inputs], inputs[0].shape
    kind = "text" if "input_ids" in names else "image" if len(shape) == 4 and not names[1:] else None
    folders = [path.parent, *[path.parent.parent] * (path.parent.name == "onnx")]
    folder = next((each for each in folders if (each / "config.json").is_file()), None)
    if folder and kind and {"input_ids", "pixel_values"} & set(names):
        with loading(str(folder)):
            config = hub_config(folder)
            card = replace(
                card, class_names=label_names(config), steps=saved_steps(str(folder), kind, config)
            )
    elif kind == "text":
        raise InputError(f"{path} reads tokens. Save the model's tokenizer and config.json in its folder.")
    if kind == "image" and not card.steps.transform:
        card = replace(card, steps=_picture_steps(shape, inputs[0].type))
    elif kind is None and len(shape) <= 2:
        is_text = len(inputs) == 1 and inputs[0].type == "tensor(string)"
        kind, card = "text" if is_text else "row", replace(card, steps=UNCHANGED)
    return replace(card, kind=kind).attached_to(model)


def _picture_steps(shape: list[Any], stored_as: str) -> Preprocessing:
    last = shape[3] in (1, 3) and shape[1] not in (1, 3)
    channels, height, width = (shape[3], *shape[1:3]) if last else shape[1:]
    return Preprocessing(
        size=(height, width) if isinstance(height, int) and isinstance(width, int) else None,
        channels=channels if channels in (1, 3) else None,
        layout="nhwc" if last else "nchw",
        divide_by=1 if stored_as == "tensor(uint8)" else 255,
    )


def scores_output(graph: Any, path: Path) -> str:
    names = [each.name for each in graph.output if each.type.tensor_type.elem_type in (0, *FLOATS)]
    features = {head_of(graph, name).features for name in names}
    found = [name for name in SCORE_NAMES if name in names][:1] or [n for n in names if n not in features]
    if len(found) != 1:
        raise InputError(
            f"Cannot tell the logits among the outputs of {path}: {listing(o.name for o in graph.output)}. "
            "Export it with the name 'logits' for one of them."
        )
    return found[0]
