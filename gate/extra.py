"""The libraries of the `gate` extra, imported only by the gates that need them."""

import importlib
import os
from typing import Any

from ..data import InputError


def library(name: str) -> Any:
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # onnxruntime reads it on import
    try:
        return importlib.import_module(name)
    except ImportError as error:
        raise InputError(
            f"This gate needs {name.partition('.')[0]} ({error}). "
            "Install it from adequacy's folder: pip install '.[gate]'"
        ) from error
