"""Identify what is served by its hash."""

from pathlib import Path
from typing import Any

from ..data.hashing import file_hash
from .settings import Settings


def identify(settings: Settings, network: Any) -> dict[str, Any]:
    """`sha256` covers the weights, the ONNX file and its external data, or all that a function reads."""
    artifact, steps, retrieval = settings.artifact, settings.preprocessing, settings.retrieval
    files = [Path(artifact.weights)] if artifact.weights else list(network.files)
    files += [Path(retrieval.documents)] if retrieval and retrieval.documents else []
    specs = {"model": artifact.model or artifact.function, "preprocessing": steps.function}
    further = {
        "columns": artifact.columns,
        "sample_rate": artifact.sample_rate,
        "k": retrieval and retrieval.k,
    }
    return {
        "kind": "ONNX" if artifact.onnx else "Function" if artifact.function else "PyTorch",
        "files": [str(file) for file in files] or [artifact.function],
        "sha256": file_hash(files),
        "hashes": {file.name: file_hash([file])[:12] for file in files} if files[1:] else {},
        "code": {role: code_identity(spec) for role, spec in specs.items() if spec},
        "preprocessing": steps.model_dump(exclude={"function"}) | {k: v for k, v in further.items() if v},
    }


def code_identity(spec: str) -> str:
    location, _, name = spec.rpartition(":")
    return f"{file_hash([Path(location)])}:{name}" if location.endswith(".py") else spec
