"""The libraries of the extras, imported only by the work that needs them."""

import importlib
import os
from typing import Any

from .errors import InputError


def library(name: str, extra: str = "gate") -> Any:
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # onnxruntime reads it on import
    try:
        return importlib.import_module(name)
    except ImportError as error:
        raise InputError(
            f"This needs {name.partition('.')[0]} ({error}). "
            f"Install it from adequacy's folder: pip install '.[{extra}]'"
        ) from error
