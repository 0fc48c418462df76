"""Which torch calls are activation functions. Modules such as `nn.ReLU` end in these calls too."""

from collections.abc import Callable
from typing import Any

import torch
from torch.nn import functional

KINDS = (
    *("relu", "relu6", "leaky_relu", "prelu", "rrelu", "threshold", "elu", "selu", "celu", "gelu", "silu"),
    *("mish", "glu", "softplus", "softsign", "hardswish", "hardsigmoid", "hardtanh", "tanh", "sigmoid"),
    *("logsigmoid", "tanhshrink", "softshrink", "hardshrink"),
)

ACTIVATIONS: dict[Callable[..., Any], str] = {
    getattr(owner, name): kind
    for kind in KINDS
    for owner in (functional, torch, torch.Tensor)
    for name in (kind, f"{kind}_")
    if hasattr(owner, name)
}
