"""A pretrained network with a new head, of which only some layers train."""

import copy
from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any, Literal, Self

import numpy as np
import torch
from PIL import Image
from torch import nn

from ..data.errors import InputError
from ..data.extras import library
from .forward import layer_named
from .hub import loading, require_weights, saved_steps, timm_model, transformers_model
from .preprocessing import Preprocessing
from .specs import hub_config, hub_location

USUAL_SIDE = 224


@dataclass(frozen=True)
class Backbone:
    """`network` gives one vector of `width` features for each input. Pictures are squares of `side`."""

    network: nn.Module
    width: int
    kind: Literal["image", "text"]
    steps: Preprocessing
    side: int | None = None


@dataclass(frozen=True)
class FineTuning:
    """Call it to get a Hugging Face or timm model, by its name or folder, with a new head for `classes`.

    The head trains, and so do the modules named in `layers`, or all of them with "all". The other modules
    are frozen and stay in evaluation mode. A study fills in `classes` from its data.
    """

    name: str
    layers: tuple[str, ...] = ()
    classes: int = 0

    @property
    def backbone(self) -> Backbone:
        return load_backbone(self.name)

    def __call__(self) -> nn.Module:
        model = FineTuned(copy.deepcopy(self.backbone.network), nn.Linear(self.backbone.width, self.classes))
        modules = dict(model.pretrained.named_modules()) | {"all": model.pretrained}
        for name in self.layers:
            layer_named(modules, name, self.name).requires_grad_(True)
        return model


class FineTuned(nn.Module):
    def __init__(self, backbone: Any, head: nn.Linear) -> None:
        super().__init__()
        self.backbone, self.head = backbone.requires_grad_(False), head

    @property
    def pretrained(self) -> nn.Module:
        """The model as its own library built it, with the names that its layers have there."""
        return self.backbone.model if isinstance(self.backbone, _Pooled) else self.backbone

    def blocks(self) -> list[nn.Module]:
        """The repeated units, such as residual blocks or transformer layers, in order."""

        def inside(module: nn.Module) -> list[nn.Module]:
            found = []
            for child in module.children():
                listed = isinstance(module, nn.Sequential | nn.ModuleList)
                is_block = listed and next(child.children(), None) and not isinstance(child, nn.Sequential)
                found += [child] if is_block else inside(child)
            return found

        return inside(self.pretrained)

    def forward(self, *images: torch.Tensor, **tokens: torch.Tensor) -> torch.Tensor:
        return self.head(self.backbone(*images, **tokens))

    def train(self, mode: bool = True) -> Self:
        super().train(False)
        for module in self.modules():
            trainable = [parameter.requires_grad for parameter in module.parameters()]
            if mode and trainable and all(trainable):
                module.train()
        self.training = mode
        return self


class _Pooled(nn.Module):
    """A transformers model, with its tokens or positions averaged."""

    def __init__(self, model: Any) -> None:
        super().__init__()
        self.model, self.pool = model, _Mean()
        if (
            isinstance(getattr(model, "pooler", None), nn.Module)
            and next(model.pooler.parameters(), None) is not None
        ):
            model.pooler = None  # it is unused here, and often untrained

    def forward(self, *images: torch.Tensor, **tokens: torch.Tensor) -> torch.Tensor:
        return self.pool(self.model(*images, **tokens).last_hidden_state, tokens.get("attention_mask"))


class _Mean(nn.Module):
    def forward(self, states: torch.Tensor, mask: torch.Tensor | None = None) -> torch.Tensor:
        if mask is None:
            return states.mean((2, 3) if states.ndim == 4 else 1)
        return (mask[..., None] * states).sum(1) / mask.sum(1, keepdim=True).clamp(min=1)


@lru_cache(maxsize=2)
def load_backbone(name: str | Path) -> Backbone:
    """Load a pretrained model without its head. Loading draws no numbers from the caller's generator."""
    location, config = hub_location(name), hub_config(name)
    with loading(location), torch.random.fork_rng([]):
        return _from_transformers(location, config) if "model_type" in config else _from_timm(location)


def load_encoder(location: str) -> Any:
    """A transformers model with no head, pooler or decoder, and with every weight that it uses."""
    model, missing, _ = transformers_model("AutoModel", location, dtype=torch.float32)
    prefix = "encoder." if hasattr(model, "encoder") and hasattr(model, "decoder") else ""
    require_weights([name for name in missing if name.startswith(prefix) and "pooler." not in name], location)
    return model.get_encoder() if prefix else model


def pixel_steps(location: str, config: Mapping[str, Any]) -> Preprocessing:
    """The scale and the order of channels that a model's processor gives, read off plain pictures.

    Each family of processors has other settings for these, and may switch any of them off.
    """
    steps = saved_steps(location, "image", config)
    if (transform := steps.transform) is None:
        raise InputError(f"{location} has no image processor. Save it there with save_pretrained.")
    is_grey = steps.channels == 1

    def shown(colour: str) -> np.ndarray:
        picture = Image.new("L" if is_grey else "RGB", (USUAL_SIDE, USUAL_SIDE), colour)
        pixels = transform(picture).double().numpy()
        return pixels[:, pixels.shape[1] // 2, pixels.shape[2] // 2]

    black, white, red = map(shown, ("black", "white", "red"))
    std = 1 / (white - black)
    mean, std = ([float(f"{value:.6g}") for value in each] for each in (0 - black * std, std))
    is_reversed = not is_grey and bool(red[2] != black[2])
    return Preprocessing(mean=mean, std=std, bgr=is_reversed, channels=len(black))


def _from_timm(location: str) -> Backbone:
    model = timm_model(location)
    model.reset_classifier(0)
    settings = library("timm.data", "hub").resolve_model_data_config(model)
    steps = Preprocessing(mean=settings["mean"], std=settings["std"], channels=settings["input_size"][0])
    return _image_backbone(model.eval(), steps, settings["input_size"][1])


def _from_transformers(location: str, config: dict[str, Any]) -> Backbone:
    model = load_encoder(location)
    network = _Pooled(model).eval()
    if model.main_input_name == "input_ids":
        steps = saved_steps(location, "text", config)
        return Backbone(network, _width(network, input_ids=torch.ones(1, 2, dtype=torch.long)), "text", steps)
    side = USUAL_SIDE if "dino" in config["model_type"] else config.get("image_size", USUAL_SIDE)
    return _image_backbone(network, pixel_steps(location, config), side)


def _image_backbone(network: nn.Module, steps: Preprocessing, side: int) -> Backbone:
    width = _width(network, torch.zeros(1, steps.channels or 3, side, side))
    return Backbone(network, width, "image", steps, side)


@torch.no_grad()
def _width(network: nn.Module, *images: torch.Tensor, **tokens: torch.Tensor) -> int:
    """Measured, since every family of models has another setting for it."""
    return network(*images, **tokens).shape[1]
