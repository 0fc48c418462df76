"""Identify what is served by its hashes."""

import hashlib
import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from ..data.hashing import file_hash
from ..models.predictor import Predictor
from ..models.source_files import imported_code
from .settings import Settings

KINDS = {"network": "PyTorch", "estimator": "Estimator", "onnx": "ONNX", "function": "Function"}


def identify(settings: Settings, served: Predictor, opened: Iterable[Path]) -> dict[str, Any]:
    """`sha256` is that of the model's files, so a release can check it. `served_sha256` covers all else too.

    For code without weights, `sha256` is that of its name and of all that it reads.
    """
    artifact, steps, retrieval = settings.artifact, settings.preprocessing, settings.retrieval
    saved = [Path(artifact.weights)] if artifact.weights else list(served.files)
    files = saved or list(opened)
    if retrieval and retrieval.documents:
        files.append(Path(retrieval.documents))
    specs = {"model": artifact.model or artifact.function, "preprocessing": steps.function}
    code = {role: code_identity(spec) for role, spec in specs.items() if spec}
    sources = [Path(spec.rpartition(":")[0]) for spec in specs.values() if spec and ".py:" in spec]
    helpers = [each for file in sources for each in imported_code(compile(file.read_bytes(), file, "exec"))]
    imported = sorted(file_hash([Path(each.co_filename)]) for each in helpers)
    further = {
        "columns": artifact.columns,
        "sample_rate": artifact.sample_rate,
        "k": retrieval and retrieval.k,
    }
    preprocessing = steps.model_dump(exclude={"function"}) | {k: v for k, v in further.items() if v}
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


def _sha256(*values: object) -> str:
    return hashlib.sha256(json.dumps(values, sort_keys=True).encode()).hexdigest()
