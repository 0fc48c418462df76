"""Input sets and traces, read and written."""

from .errors import InputError
from .examples import Examples
from .image_set import ImageSet
from .input_set import InputSet
from .readers.npz_files import save_set
from .readers.predictions import is_predictions, read_predictions
from .sources import load_set, open_set
from .trace import Trace

__all__ = [
    "Examples",
    "ImageSet",
    "InputError",
    "InputSet",
    "Trace",
    "is_predictions",
    "load_set",
    "open_set",
    "read_predictions",
    "save_set",
]
