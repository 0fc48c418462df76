"""Names that are imported on first use, and the modules that have moved since a release."""

import importlib
import sys
from collections.abc import Callable
from importlib.abc import Loader
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

_SAME_NAME = {
    ("data", "data.readers"): "folders label_lists npz_files parquet_files torch_datasets",
    ("corner_cases", "corner_cases.validity"): "closeness judges",
    ("studies", "execution"): "cluster jobs runner store workers",
    ("studies", "assessment"): "checks demo details fragility",
    ("gate", "gate.checks"): "fairness floors mutants robustness slices stability",
    ("gate", "gate.verifier"): "bounds certificates graph",
}
MOVED = {f"{a}.{name}": f"{b}.{name}" for (a, b), names in _SAME_NAME.items() for name in names.split()} | {
    "models.outputs": "models.forward",
    "studies.assessed": "assessment.results",
    "studies.assessment": "assessment.run",
    "studies.records": "data.json_values",
    "studies.running": "studies.run",
    "studies.trust": "assessment.track_record",
    "gate.onnx_network": "models.onnx_network",
    "gate.running": "gate.run",
}


def on_first_use(package: str, **modules: str) -> Callable[[str], Any]:
    """Return a `__getattr__` that takes each name from its module, so that torch loads only when needed."""

    def find(name: str) -> Any:
        if name not in modules:
            raise AttributeError(f"module {package!r} has no attribute {name!r}")
        return getattr(importlib.import_module(modules[name], package), name)

    return find


class MovedModules(Loader):
    """An import hook that finds a module under the name that it was released with."""

    def find_spec(self, name: str, *_: Any) -> ModuleSpec | None:
        return (
            ModuleSpec(name, self)
            if name.startswith(f"{__package__}.") and name.partition(".")[2] in MOVED
            else None
        )  # pyright: ignore

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        inner = module.__name__.partition(".")[2]
        sys.modules[module.__name__] = importlib.import_module(f".{MOVED[inner]}", __package__)
