"""Faults in the network, planted before training. They edit the built model, so any `nn.Module` will do."""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch import nn
from torch.nn import functional
from torch.overrides import TorchFunctionMode

from ...data.errors import NotApplicableError
from ...models.forward import evaluating
from ...models.pretrained import FineTuned
from ...models.recorder import ACTIVATIONS
from ..anatomy import Anatomy, WeightLayer
from .registry import operator

REPLACEMENTS = {"relu": torch.relu, "elu": functional.elu, "tanh": torch.tanh, "sigmoid": torch.sigmoid}
INITIALISERS: dict[str, Callable[[torch.Tensor], Any]] = {
    "kaiming": nn.init.kaiming_normal_,
    "tiny": partial(nn.init.normal_, std=1e-3),
    "large": partial(nn.init.normal_, std=0.5),
    "zeros": nn.init.zeros_,
}


@operator("network", *REPLACEMENTS, pattern="logsigmoid")
def activation(network: Anatomy, name: str) -> None:
    """This function replaces the activation that the network uses most, as a module or as a call."""
    usual = next((kind for kind, _ in network.activations.most_common() if kind != "glu"), None)
    if usual is None or usual == name:
        raise NotApplicableError(f"the network uses {name} already" if usual else "no activation runs")
    swap = _Swap(usual, REPLACEMENTS.get(name, functional.logsigmoid))
    network.model.register_forward_pre_hook(swap.begin)
    network.model.register_forward_hook(swap.end, always_call=True)


@operator("network", 0.4, 0.6, 0.8)
def dropout(network: Anatomy, rate: float) -> None:
    """Every dropout module gets this rate."""
    modules = network.parts(nn.Dropout, nn.Dropout1d, nn.Dropout2d, nn.Dropout3d, nn.AlphaDropout)
    with evaluating(network.model):  # which puts the modes back
        network.model.train()
        modules = [module for module in modules if module.training]
    if all(module.p == rate for module in modules):
        raise NotApplicableError("that is its rate already" if modules else "no dropout module runs")
    for module in modules:
        module.p = rate


@operator("network", "last", "all")
def remove_bias(network: Anatomy, which: str) -> None:
    """The last dense or convolutional layer that has a bias loses it, or all of them do."""
    biased = [layer for layer in network.layers if layer.bias is not None]
    for layer in _one_or_all(biased[::-1], which, "layer with a bias"):
        nn.init.zeros_(layer.bias).requires_grad_(False)  # code that reads the bias still finds one


@operator("network", *INITIALISERS)
def weight_init(network: Anatomy, name: str) -> None:
    """Trainable dense and convolutional weights start as Kaiming normal, N(0, 0.001²), N(0, 0.5²) or 0."""
    trainable = [layer for layer in plain_layers(network.layers) if layer.weight.requires_grad]
    if not trainable:
        raise NotApplicableError("no trainable dense or convolutional layer runs")
    for layer in trainable:
        INITIALISERS[name](layer.weight)


@operator("network", "first", "all")
def remove_batch_norm(network: Anatomy, which: str) -> None:
    """The first batch norm is removed, or all of them are."""
    norms = network.parts(nn.BatchNorm1d, nn.BatchNorm2d, nn.BatchNorm3d)
    doomed = _one_or_all(norms, which, "batch norm module")
    for name, module in list(network.model.named_modules(remove_duplicate=False)):
        if module in doomed:
            network.model.set_submodule(name, nn.Identity())


@operator("network", 0.75, 0.5, 0.25)
def layer_width(network: Anatomy, share: float) -> None:
    """Each hidden layer keeps this share of its units.

    The others always give 0, which narrows the layer without knowing what takes its output.
    """
    widths = {layer: len(layer.weight) for layer in hidden_layers(network)}
    kept = {layer: max(1, round(share * width)) for layer, width in widths.items()}
    if kept == widths:
        raise NotApplicableError("no hidden layer would lose a unit")
    for layer, width in widths.items():
        mask = (torch.arange(width) < kept[layer]).view(-1, *[1] * (layer.weight.ndim - 2))
        layer.register_buffer("kept_units", mask, persistent=False)
        layer.register_forward_hook(_silence_other_units)


@operator("network", "more", "less")
def freeze(network: Anatomy, amount: str) -> None:
    """Of a pretrained model, the first block that should train is frozen, or the last frozen one trains."""
    if not isinstance(network.model, FineTuned):
        raise NotApplicableError("the network is not pretrained")
    more, blocks = amount == "more", network.model.blocks()
    found = [block for block in blocks if any(p.requires_grad for p in block.parameters()) == more]
    if not found:
        raise NotApplicableError("only the head trains" if more else "no block is frozen")
    found[0 if more else -1].requires_grad_(not more)


def hidden_layers(network: Anatomy) -> list[WeightLayer]:
    if len(network.layers) < 2:
        raise NotApplicableError("no hidden dense or convolutional layer runs")
    return network.layers[:-1]


def plain_layers(layers: list[WeightLayer]) -> list[WeightLayer]:
    """Without those whose weight is computed, as under weight norm: writing to it would do nothing."""
    return [layer for layer in layers if isinstance(layer.weight, nn.Parameter)]


def _silence_other_units(layer: Any, inputs: Any, output: torch.Tensor) -> torch.Tensor:
    return output * layer.kept_units


def _one_or_all(parts: list[Any], which: str, what: str) -> list[Any]:
    if not parts:
        raise NotApplicableError(f"no {what} runs")
    if which != "all" and len(parts) == 1:
        raise NotApplicableError(f"there is only one {what}, which the setting all covers")
    return parts if which == "all" else parts[:1]


class _Swap(TorchFunctionMode):
    def __init__(self, kind: str, replacement: Callable[[torch.Tensor], torch.Tensor]) -> None:
        super().__init__()
        self.kind, self.replacement = kind, replacement

    def begin(self, *_: Any) -> None:
        self.__enter__()

    def end(self, *_: Any) -> None:
        self.__exit__(None, None, None)

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: tuple = (), kwargs: dict | None = None
    ) -> Any:
        kwargs = kwargs or {}
        if ACTIVATIONS.get(func) != self.kind:
            return func(*args, **kwargs)
        values = args[0] if args else kwargs["input"]
        if kwargs.get("inplace") or func.__name__.endswith("_"):
            return values.copy_(self.replacement(values.clone()))
        return self.replacement(values)
