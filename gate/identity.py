"""Identify what is served by the hashes of its files, among them those that the user's code reads."""

import hashlib
import importlib.util
import json
import os
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any

from ..data import InputError
from ..data.hashing import file_hash
from ..models.predictor import Predictor
from ..models.source_files import imported_code
from .settings import Settings

KINDS = {"network": "PyTorch", "estimator": "Estimator", "onnx": "ONNX", "function": "Function"}
SYSTEM = (sys.prefix, sys.base_prefix, Path(__file__).parents[1], "/proc", "/sys", "/etc", "/usr")

Opened = dict[Path, bool]  # for each file that was opened: whether only to read it
_watchers: list[Opened] = []


def identify(settings: Settings, served: Predictor, opened: Opened) -> dict[str, Any]:
    """`sha256` is that of the model's files, so a release can check it. `served_sha256` covers all else too.

    For code without weights, `sha256` is that of its name and of all that it reads.
    """
    artifact, steps, retrieval = settings.artifact, settings.preprocessing, settings.retrieval
    specs = {"model": artifact.model or artifact.function, "preprocessing": steps.function}
    saved = [Path(artifact.weights)] if artifact.weights else list(served.files)
    files = saved or _read_by(specs["model"] or "", opened, artifact.files)
    if retrieval and retrieval.documents:
        files.append(Path(retrieval.documents))
    code = {role: code_identity(spec) for role, spec in specs.items() if spec}
    sources = [Path(spec.rpartition(":")[0]) for spec in specs.values() if spec and ".py:" in spec]
    helpers = [each for file in sources for each in imported_code(compile(file.read_bytes(), file, "exec"))]
    imported = sorted(file_hash([Path(each.co_filename)]) for each in helpers)
    further = artifact.model_dump(include={"columns", "sample_rate"}, exclude_defaults=True)
    preprocessing = (
        steps.model_dump(exclude={"function"}) | further | ({"k": retrieval.k} if retrieval else {})
    )
    sha256 = file_hash(files) if saved else _sha256(file_hash(files), code["model"])
    reading = artifact.output, artifact.returns, settings.classes, settings.repeatability.samples
    return {
        "kind": KINDS[served.form],
        "files": [str(file) for file in files] or [specs["model"]],
        "sha256": sha256,
        "served_sha256": _sha256(sha256, code, imported, preprocessing, reading),
        "hashes": {file.name: file_hash([file])[:12] for file in files} if files[1:] else {},
        "code": code,
        "preprocessing": preprocessing,
    }


def code_identity(spec: str) -> str:
    location, _, name = spec.rpartition(":")
    return f"{file_hash([Path(location)])}:{name}" if location.endswith(".py") else spec


def files_at(path: Path) -> list[Path]:
    """The file itself, or those in the folder."""
    if not path.exists():
        raise InputError(f"There is no file {path}, which artifact.files names.")
    return [file for file in sorted([path, *path.rglob("*")]) if file.is_file()]


@contextmanager
def watching(opened: Opened) -> Iterator[None]:
    """Note in `opened` the files that Python opens meanwhile."""
    _install_hook()
    _watchers.append(opened)
    try:
        yield
    finally:
        _watchers.pop()


@cache
def _install_hook() -> None:
    """Python has no way to remove one, so there is one for all."""

    def note(event: str, arguments: tuple[Any, ...]) -> None:
        if _watchers and event == "open" and isinstance(arguments[0], str | os.PathLike):
            file, only_read = Path(arguments[0]).absolute(), not arguments[2] & (os.O_WRONLY | os.O_RDWR)
            if file.suffix == ".pyc":  # it stands for its source, wherever Python keeps it
                with suppress(ValueError):
                    file, only_read = Path(importlib.util.source_from_cache(str(file))), True
            _watchers[-1][file] = only_read and _watchers[-1].get(file, True)

    sys.addaudithook(note)


def _read_by(spec: str, opened: Opened, declared: list[str]) -> list[Path]:
    """In the order of their names, which does not depend on where the project lies."""
    home = Path(spec.rpartition(":")[0]).resolve().parent
    files = [file for file, only_read in opened.items() if only_read and _is_the_users(file, home)]
    files += [file for path in declared for file in files_at(Path(path))]
    return sorted({file.resolve() for file in files}, key=lambda file: (file.name, file))


def _is_the_users(file: Path, home: Path) -> bool:
    if not file.is_file() or {"site-packages", "dist-packages"} & set(file.parts):
        return False
    is_passing = file.parent == Path(tempfile.gettempdir())
    return file.is_relative_to(home) or not (is_passing or any(map(file.is_relative_to, SYSTEM)))


def _sha256(*values: object) -> str:
    return hashlib.sha256(json.dumps(values, sort_keys=True).encode()).hexdigest()
