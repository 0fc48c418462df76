"""Image sets and traces, read and written."""

from .errors import InputError
from .image_set import ImageSet
from .trace import Trace

__all__ = ["ImageSet", "InputError", "Trace"]
