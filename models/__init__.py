"""Load a model and trace it; the built-in networks and the training recipe."""

from .loading import load_model
from .networks import convnet, lenet5, tiny_convnet
from .preprocessing import Preprocessing
from .recipe import Recipe
from .tracing import Tracer

__all__ = ["Preprocessing", "Recipe", "Tracer", "convnet", "lenet5", "load_model", "tiny_convnet"]
