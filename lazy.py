"""Names that are imported on first use."""

import importlib
from collections.abc import Callable
from typing import Any


def on_first_use(package: str, **modules: str) -> Callable[[str], Any]:
    """Return a `__getattr__` that takes each name from its module, so that torch loads only when needed."""

    def find(name: str) -> Any:
        if name not in modules:
            raise AttributeError(f"module {package!r} has no attribute {name!r}")
        return getattr(importlib.import_module(modules[name], package), name)

    return find
