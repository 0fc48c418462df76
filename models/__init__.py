"""Load a model and trace it; the built-in networks and the training recipe."""

from typing import TYPE_CHECKING

from ..lazy import on_first_use
from .specs import check_model

if TYPE_CHECKING:
    from .loading import load_model
    from .networks import convnet, lenet5, tiny_convnet
    from .preprocessing import Preprocessing
    from .pretrained import FineTuning
    from .recipe import Recipe
    from .tracing import Tracer

__all__ = [
    "FineTuning",
    "Preprocessing",
    "Recipe",
    "Tracer",
    "check_model",
    "convnet",
    "lenet5",
    "load_model",
    "tiny_convnet",
]
__getattr__ = on_first_use(
    __name__,
    FineTuning=".pretrained",
    Preprocessing=".preprocessing",
    Recipe=".recipe",
    Tracer=".tracing",
    convnet=".networks",
    lenet5=".networks",
    load_model=".loading",
    tiny_convnet=".networks",
)
