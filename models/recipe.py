"""How a network is trained."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import torch
from torch.nn import functional

from ..data.errors import InputError

OPTIMISERS: dict[str, Callable[..., torch.optim.Optimizer]] = {
    "adam": partial(torch.optim.Adam, fused=True),
    "sgd": partial(torch.optim.SGD, momentum=0.9, fused=True),
    "rmsprop": torch.optim.RMSprop,
    "adagrad": torch.optim.Adagrad,
}

Loss = Callable[[torch.Tensor, torch.Tensor], torch.Tensor]


def _on_probabilities(loss: Loss) -> Loss:
    return lambda logits, labels: loss(logits.softmax(1), functional.one_hot(labels, logits.shape[1]).float())


# The first of each is the default.
CLASSIFICATION_LOSSES: dict[str, Loss] = {
    "cross_entropy": functional.cross_entropy,
    "hinge": functional.multi_margin_loss,
    "mse": _on_probabilities(functional.mse_loss),
    "mae": _on_probabilities(functional.l1_loss),
}
REGRESSION_LOSSES: dict[str, Loss] = {
    "mse": functional.mse_loss,
    "huber": functional.huber_loss,
    "mae": functional.l1_loss,
}


@dataclass(frozen=True, kw_only=True)
class Recipe:
    """The learning rate rises for a fifth of the steps and then falls to zero, unless it is `constant`.

    `epochs` may be a fraction. `loss` defaults to cross-entropy, and to MSE for regression.
    """

    epochs: float = 5
    batch_size: int = 128
    learning_rate: float = 3e-3
    optimiser: str = "adam"
    loss: str | None = None
    weight_decay: float = 0
    zero_gradients: bool = True
    constant: bool = False

    def __post_init__(self) -> None:
        for name in ("epochs", "batch_size", "learning_rate"):
            if not 0 < getattr(self, name) < float("inf"):
                raise InputError(f"The recipe's {name} must be above 0, not {getattr(self, name)}.")
        if not self.weight_decay >= 0:
            raise InputError(f"The recipe's weight_decay cannot be {self.weight_decay}.")
        if self.optimiser not in OPTIMISERS:
            raise InputError(f"Unknown optimiser {self.optimiser!r}. Choose from {', '.join(OPTIMISERS)}.")

    def loss_name(self, regression: bool) -> str:
        choices = losses(regression)
        if self.loss is not None and self.loss not in choices:
            raise InputError(
                f"The loss {self.loss!r} does not suit this task. Choose from {', '.join(choices)}."
            )
        return self.loss or next(iter(choices))


def losses(regression: bool) -> dict[str, Loss]:
    return REGRESSION_LOSSES if regression else CLASSIFICATION_LOSSES
