"""Watch forward passes and reduce what they compute to one row per input, on the device."""

from collections import Counter
from collections.abc import Callable
from typing import Any

import torch
from torch import nn
from torch.nn import functional
from torch.overrides import TorchFunctionMode

# Modules such as `nn.ReLU` end in these calls too.
ACTIVATION_NAMES = (
    *("relu", "relu6", "leaky_relu", "prelu", "rrelu", "threshold", "elu", "selu", "celu", "gelu", "silu"),
    *("mish", "glu", "softplus", "softsign", "hardswish", "hardsigmoid", "hardtanh", "tanh", "sigmoid"),
    *("logsigmoid", "tanhshrink", "softshrink", "hardshrink"),
)
ACTIVATIONS: dict[Callable[..., Any], str] = {
    getattr(owner, name): kind
    for kind in ACTIVATION_NAMES
    for owner in (functional, torch, torch.Tensor)
    for name in (kind, f"{kind}_")
    if hasattr(owner, name)
}
CONVOLUTIONS = {functional.conv1d, functional.conv2d, functional.conv3d}
SQUASHES = {
    getattr(owner, name)
    for owner in (functional, torch, torch.Tensor)
    for name in ("softmax", "log_softmax", "sigmoid")
}
PRODUCTS = {
    *(torch.matmul, torch.mm, torch.Tensor.matmul, torch.Tensor.mm, torch.Tensor.__matmul__),
    functional.cosine_similarity,
}
# A batch of this size shows which axis of each tensor is the batch, which a larger one may not:
# 16 images of 16 tokens look the same either way round.
PROBE_BATCH = 2


class Recorder(TorchFunctionMode):
    """Sees every torch call, so it finds activations as modules, shared modules and functions alike."""

    def __init__(self, *, activations: bool = False, penultimate: bool = False, head: bool = False) -> None:
        super().__init__()
        self._wants_activations, self._wants_penultimate = activations, penultimate
        self._wants_head = head
        self._batch_axes: dict[str, int | None] = {}
        self.start_batch(0)

    def start_batch(self, count: int, mask: torch.Tensor | None = None) -> None:
        """`mask` is 0 for the tokens that only pad a text."""
        self.count, self.squashed, self._mask = count, False, mask
        self._dense: list[tuple[torch.Tensor, torch.Tensor]] = []  # the head's layers: what goes in and out
        self._other_head: tuple[torch.Tensor, int] | None = None  # what goes in, and the width that comes out
        self.neurons: dict[str, torch.Tensor] = {}
        self.latent: torch.Tensor | None = None
        self.features: torch.Tensor | None = None
        self.activations: Counter[str] = Counter()  # the calls of each kind
        self._calls: Counter[str] = Counter()
        # For each number of axes: whether the latest layer with such an output was dense, and its shape.
        self._latest: dict[int, tuple[bool, torch.Size]] = {}
        self._squash: tuple[torch.Tensor, torch.Tensor] | None = None

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: tuple = (), kwargs: dict | None = None
    ) -> Any:
        result = func(*args, **(kwargs or {}))
        if self._wants_head:
            self._follow_head(func, args, result)
        if func is functional.linear:
            self._latest[result.ndim] = (True, result.shape)
            if args and not isinstance(args[0], nn.Parameter):
                self._follow_dense(args[0], result)
        elif func in CONVOLUTIONS:
            self._latest[result.ndim] = (False, result.shape)
            self._other_head = (args[0], result.shape[1]) if args else None
        elif func in PRODUCTS and args and result.ndim == 2 and not isinstance(args[0], nn.Parameter):
            self._other_head = (args[0], result.shape[1])
        elif kind := ACTIVATIONS.get(func):
            self.activations[kind] += 1
            if self._wants_activations:
                self._keep_neurons(f"{kind}{self.activations[kind]}", result)
        if func in SQUASHES and args:
            self._squash = (result, args[0])
        return result

    def end_batch(self, width: int, features: Any) -> None:
        """Settle what the head read. `features` are those that the model itself returned, if any."""
        if self._other_head and self._other_head[1] == width and len(self._other_head[0]) == self.count:
            read = self._other_head[0]
            read = read.flatten(2).mean(2) if read.ndim > 3 else read.flatten(1)
        elif not self._dense and isinstance(features, torch.Tensor):
            read = features
        else:
            return
        if self._wants_penultimate:
            self.latent = read.flatten(1).float()
        if self._wants_head and self.features is None:
            self.keep_features(read)

    def fed_a_dense_layer(self, tensor: torch.Tensor) -> bool:
        return any(read.data_ptr() == tensor.data_ptr() for read, _ in self._dense)

    def before_squash(self, output: torch.Tensor) -> torch.Tensor:
        """The logits of a model that ends in a softmax or a sigmoid."""
        if self._squash is None:
            return output
        squashed, logits = self._squash
        self.squashed = squashed.data_ptr() == output.data_ptr() and squashed.numel() == output.numel()
        return logits if self.squashed else output

    def keep_layer(self, name: str, output: torch.Tensor) -> None:
        self._calls[f"layer {name}"] += 1
        calls = self._calls[f"layer {name}"]
        self._keep_neurons(name if calls == 1 else f"{name}#{calls}", output)

    def keep_latent(self, output: torch.Tensor) -> None:
        self._calls["latent vectors"] += 1
        self.latent = self._per_unit(f"latent vectors {self._calls['latent vectors']}", output)

    def keep_features(self, output: torch.Tensor) -> None:
        if len(output) == self.count:
            self.features = output.reshape(self.count, -1).clone()

    def _follow_dense(self, read: torch.Tensor, result: torch.Tensor) -> None:
        self._other_head = None
        # An adapter is two layers with nothing between them, beside a third that reads the same input.
        start = next((source for source, made in self._dense if made is read and not _changed(read)), None)
        adapts = any(source is start and made.shape == result.shape for source, made in self._dense)
        if self._wants_penultimate:
            self.keep_latent(start if adapts and start is not None else read)
        self._dense = [*self._dense[-3:], (read, result)] if result.ndim == 2 else []

    def _follow_head(self, func: Callable[..., Any], args: tuple, result: Any) -> None:
        """The head is the run of dense layers after the last tensor that still has positions."""
        if isinstance(result, torch.Tensor) and result.ndim > 2 and result.shape[2:].numel() > 1:
            self.features = None
        elif func is functional.linear and args and self.features is None:
            self.keep_features(args[0])

    def _keep_neurons(self, name: str, output: torch.Tensor) -> None:
        values = self._per_unit(name, output)
        if values is not None:
            self.neurons[name] = values

    def _per_unit(self, name: str, output: torch.Tensor) -> torch.Tensor | None:
        """(inputs, units), averaged over positions. A copy, since an in-place call may come next."""
        if name not in self._batch_axes:
            self._batch_axes[name] = _batch_axis(output.shape, self.count)
        batch_axis = self._batch_axes[name]
        if batch_axis is None or output.shape[batch_axis] % self.count:
            return None
        values = output.movedim(batch_axis, 0).to(torch.promote_types(output.dtype, torch.float32))
        if values.ndim == 1:
            values = values[:, None]
        if self._mask is not None and values.ndim == 3 and values.shape[:2] == self._mask.shape:
            weights = self._mask.to(values.dtype)
            values = (weights[:, None] @ values)[:, 0] / weights.sum(1, keepdim=True).clamp(min=1)
        elif values.ndim > 2:
            unit_axis = self._unit_axis(values.shape)
            values = values.mean([axis for axis in range(1, values.ndim) if axis != unit_axis])
        # Windowed and per-token layers fold their positions into the batch.
        return values.reshape(self.count, -1, values.shape[1]).mean(1)

    def _unit_axis(self, shape: torch.Size) -> int:
        """A dense layer's units lie last. A convolution's lie second, unless its output was transposed."""
        dense, latest = self._latest.get(len(shape), (len(shape) == 3, shape))
        if dense:
            last = len(shape) == 3 or shape[-1] == latest[-1]
        else:
            last = shape != latest and shape == (latest[0], *latest[2:], latest[1])
        return len(shape) - 1 if last else 1


def _batch_axis(shape: torch.Size, count: int) -> int | None:
    """None for a tensor that does not depend on the inputs, such as a learned position bias."""
    if len(shape) == 3 and shape[0] != count and shape[1] == count:
        return 1
    return 0 if shape and shape[0] % count == 0 else None


def _changed(tensor: torch.Tensor) -> bool:
    """Whether a call has worked on it in place. Under `inference_mode`, torch keeps no count."""
    return not tensor.is_inference() and tensor._version > 0
