"""Load what is served, and identify it by its hash."""

from contextlib import suppress
from pathlib import Path
from typing import Any

from ..data import InputError, InputSet
from ..data.hashing import file_hash
from ..models import Preprocessing, load_model
from ..models.loading import load_callable
from ..models.onnx_network import OnnxNetwork
from ..mutation.instances import seeded
from .pipeline import Pipeline
from .settings import Artifact, PreprocessingTable


def load_pipeline(artifact: Artifact, steps: PreprocessingTable, samples: int, seed: int) -> Pipeline:
    if artifact.onnx:
        network = OnnxNetwork(Path(artifact.onnx), artifact.output)
    else:
        with seeded(seed):
            network = load_model(artifact.model or "", artifact.weights).cpu()
        with suppress(NotImplementedError):  # an exported model has its mode built in
            network.eval()
    if steps.function:
        preprocessing = Preprocessing(function=load_callable(steps.function), identity=steps.function)
    else:
        described = steps.model_dump(exclude={"function", "channels"}, exclude_unset=True)
        preprocessing = Preprocessing(bgr=steps.channels == "bgr", **described)
    return Pipeline(network, preprocessing, artifact.returns, artifact.batch_size, samples, seed)


def require_fit(pipeline: Pipeline, test: InputSet, *, classes_known: bool) -> None:
    """Refuse a model and a set whose classes cannot be matched."""
    scores = pipeline.scores(test.take(slice(None, None, len(test) // 64 + 1)))
    if (label := test.labels.max()) >= max(2, scores.shape[1]):
        raise InputError(f"The model has {scores.shape[1]} outputs, and none for label {label}.")
    if test.labels.min() == label:
        raise InputError(f"{test.name} holds only one class, so a constant model would pass.")
    if test.class_names and not classes_known and len(test.class_names) != max(2, scores.shape[1]):
        raise InputError(
            f"{test.name} names {len(test.class_names):,} classes, and the model has {scores.shape[1]:,}. "
            "Give the key train, which says which is which, or name the classes by their numbers."
        )
    # A second softmax would flatten every distribution, and so let every relation pass.
    if pipeline.returns == "logits" and 0 <= scores.min() < scores.max() <= 1:
        raise InputError(
            'The outputs all lie between 0 and 1. Under [artifact], set returns = "probabilities".'
        )


def identify(artifact: Artifact, steps: PreprocessingTable, network: Any) -> dict[str, Any]:
    """`sha256` covers the weights, or the ONNX file followed by its external data."""
    files = network.files if isinstance(network, OnnxNetwork) else [Path(artifact.weights or "")]
    specs = {"model": artifact.model, "preprocessing": steps.function}
    return {
        "kind": "ONNX" if artifact.onnx else "PyTorch",
        "files": [str(file) for file in files],
        "sha256": file_hash(files),
        "code": {role: code_identity(spec) for role, spec in specs.items() if spec},
        "preprocessing": steps.model_dump(exclude={"function"}),
    }


def code_identity(spec: str) -> str:
    location, _, name = spec.rpartition(":")
    return f"{file_hash([Path(location)])}:{name}" if location.endswith(".py") else spec
