"""A pretrained model as a second opinion on pictures or texts. It is downloaded only when asked for."""

import json
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from itertools import islice
from typing import Any

import numpy as np
import safetensors.torch
import torch
from torch import nn
from torch.nn import functional as F

from ..data import InputError, InputSet
from ..data.cache import cached_arrays
from ..data.copies import fingerprints
from ..data.extras import library
from ..data.hashing import digest
from ..data.pictures import fit_picture
from ..data.progress import progress_bar
from ..data.tensor_files import checksum
from .devices import pick_device
from .hub import loading, saved_tokenizer
from .predictor import Predictor
from .preprocessing import Preprocessing
from .pretrained import load_encoder, pixel_steps
from .specs import hub_config, hub_file, hub_location

DEFAULTS = {"image": "facebook/dinov2-small", "text": "sentence-transformers/all-MiniLM-L6-v2"}
VERSION = 2  # part of the cache key: raise it when the preparation or the pooling changes
BATCH, CHUNK = 16, 128  # a chunk is cached as one file, so an interrupted run goes on where it stopped
SMALL_SIDE, FULL_SIDE = 168, 224  # a small picture gains less from the full size, which takes twice as long
ANY_SIZE = ("dinov2", "resnet")
MOST_TOKENS = 256
# How the states of the tokens become one vector. `present` is 0 for padding, which lies on the right.
POOLINGS = {
    "cls": lambda states, present: states[:, 0],
    "mean": lambda states, present: (states * present).sum(1) / present.sum(1).clamp(min=1),
    "max": lambda states, present: states.masked_fill(present == 0, -torch.inf).amax(1),
    "lasttoken": lambda states, present: states[range(len(states)), present.sum((1, 2)).long() - 1],
}


class Embedding:
    """Turns pictures or texts into vectors. `name` is a Hugging Face model, a folder, or "auto"."""

    def __init__(self, name: str, kind: str, device: Any = None) -> None:
        if kind not in DEFAULTS:
            raise InputError(f"An embedding needs pictures or texts as they are stored, not {kind}s.")
        self.name, self.kind = DEFAULTS[kind] if name == "auto" else str(name), kind
        location, config = hub_location(self.name), hub_config(self.name)
        with loading(location):
            self._encoder = _Encoder(load_encoder(location), location)
            if (self._encoder.model.main_input_name == "pixel_values") != (kind == "image"):
                raise InputError(
                    f"The embedding {self.name} is not a model for {kind}s. Name another, or auto."
                )
            if kind == "text":
                tokenizer = saved_tokenizer(location, config)
                tokenizer = replace(tokenizer, longest=min(tokenizer.longest, MOST_TOKENS))
                steps = Preprocessing(function=tokenizer, identity=tokenizer.identity)
            else:
                steps = pixel_steps(location, config)
        device = pick_device(device)
        if device.type == "cpu" and getattr(torch.cpu, "_is_avx512_bf16_supported", bool)():
            self._encoder.model.to(torch.bfloat16)
        self._predictor = Predictor(self._encoder, steps, batch_size=BATCH).on(device)

    @cached_property
    def identity(self) -> str:
        """A hash of all that the vectors depend on, apart from the inputs."""
        encoder, steps = self._encoder, self._predictor.preprocessing
        weights = checksum({name: tensor.cpu() for name, tensor in encoder.state_dict().items()})
        settings = encoder.model.config.to_json_string(), encoder.pooling, repr(encoder.after)
        return digest(VERSION, weights, settings, steps.identity, steps.mean, steps.std, steps.bgr)

    def __call__(self, inputs: InputSet, rows: np.ndarray | None = None) -> np.ndarray:
        """Return a vector for each input, or for these rows, from the cache where it has them."""
        count, parts = inputs.count if rows is None else len(rows), []
        stream = (each for each, _ in inputs.read(rows))
        with progress_bar(f"Embedding {inputs.name}", count or 0) as progress:
            while chunk := list(islice(stream, CHUNK)):
                parts.append(self._cached(chunk))
                progress.update(len(chunk))
        return np.concatenate(parts)

    def _cached(self, chunk: list[Any]) -> np.ndarray:
        key = digest(self.identity, fingerprints(chunk))
        return cached_arrays("embeddings", key, lambda: {"vectors": self.vectors(chunk)})["vectors"]

    def vectors(self, inputs: Sequence[Any] | np.ndarray) -> np.ndarray:
        """Return a vector for each picture or text, without the cache."""
        if self.kind == "text":
            return self._predictor.predict(InputSet(list(inputs), None, "text")).scores
        sides, parts = np.array([self._side(picture) for picture in inputs]), []
        for side in np.unique(sides).tolist():
            squares = [self._square(inputs[row], side) for row in np.flatnonzero(sides == side).tolist()]
            parts.append(self._predictor.predict(InputSet(squares, None, "tensor")).scores)
        return np.concatenate(parts)[np.argsort(np.argsort(sides, kind="stable"))]

    def _side(self, picture: np.ndarray) -> int:
        config = self._encoder.model.config
        if config.model_type not in ANY_SIZE:
            return getattr(config, "image_size", FULL_SIDE)
        return SMALL_SIDE if min(picture.shape[:2]) <= SMALL_SIDE else FULL_SIDE

    def _square(self, picture: np.ndarray, side: int) -> np.ndarray:
        """The whole picture is shown, since a crop could cut off what its label names."""
        shape = (*picture.shape[:2], self._predictor.preprocessing.channels or 3)
        pixels = torch.tensor(fit_picture(picture, shape)).permute(2, 0, 1)[None] / 255
        return F.interpolate(pixels, (side, side), mode="bilinear", antialias=True)[0].numpy()


class _Encoder(nn.Module):
    """Pools as a sentence encoder's files say, or else by a picture's class token, or else by the mean."""

    def __init__(self, model: Any, location: str) -> None:
        super().__init__()
        self.model, self.after = model, nn.Sequential()
        has_class_token = any(name.endswith("cls_token") for name, _ in model.named_parameters())
        self.pooling = "cls" if has_class_token else "mean"
        for part in _settings(location, "modules.json") or ():
            if part["type"].endswith(".Pooling"):
                self.pooling = _pooling(_settings(location, f"{part['path']}/config.json"))
            elif part["type"].endswith(".Dense"):
                self.after += _dense(location, part["path"])

    def forward(self, *pictures: torch.Tensor, **tokens: torch.Tensor) -> torch.Tensor:
        states = self.model(*pictures, **tokens).last_hidden_state
        states = (states.flatten(2).mT if states.ndim == 4 else states).float()
        present = tokens["attention_mask"][..., None] if tokens else torch.ones_like(states[..., :1])
        return self.after(POOLINGS[self.pooling](states, present))


def _pooling(settings: dict[str, Any]) -> str:
    switches = [key.removeprefix("pooling_mode_") for key, is_on in settings.items() if is_on is True]
    modes = [key.partition("_token")[0] for key in switches if key != "include_prompt"]
    if (mode := settings.get("pooling_mode") or "+".join(modes)) not in POOLINGS:
        raise ValueError(f"it pools by {mode}, and only {', '.join(POOLINGS)} are supported")
    return mode


def _dense(location: str, folder: str) -> nn.Sequential:
    settings = _settings(location, f"{folder}/config.json")
    layer = nn.utils.skip_init(nn.Linear, settings["in_features"], settings["out_features"], settings["bias"])
    weights = safetensors.torch.load_file(hub_file(location, f"{folder}/model.safetensors"))
    layer.load_state_dict({name.removeprefix("linear."): tensor for name, tensor in weights.items()})
    return nn.Sequential(layer, getattr(nn.modules, settings["activation_function"].rpartition(".")[2])())


def _settings(location: str, name: str) -> Any:
    """None if the model has no such file."""
    try:
        return json.loads(hub_file(location, name).read_bytes())
    except (FileNotFoundError, library("huggingface_hub.errors", "hub").EntryNotFoundError):
        return None
