"""Load what is served."""

from contextlib import suppress
from pathlib import Path

from torch import nn

from ..data import InputError, InputSet
from ..models import Preprocessing, load_model
from ..models.loading import load_callable
from ..models.onnx_model import OnnxModel
from ..models.preprocessing import UNCHANGED
from ..mutation.seeding import seeded
from .inputs import require_inputs
from .pipeline import Pipeline
from .retrieval import Search, read_documents
from .served_function import ServedFunction
from .settings import Artifact, Settings


def load_network(artifact: Artifact, seed: int) -> nn.Module:
    with seeded(seed):
        if artifact.onnx:
            return OnnxModel(Path(artifact.onnx), artifact.output, traced=False)
        if artifact.function:
            return ServedFunction(artifact.function, artifact.files)
        network = load_model(artifact.model or "", artifact.weights).cpu()
    with suppress(NotImplementedError):  # an exported model has its mode built in
        network.eval()
    return network


def load_pipeline(settings: Settings, network: nn.Module, test: InputSet) -> Pipeline:
    artifact, steps = settings.artifact, settings.preprocessing
    by_name = isinstance(network, OnnxModel) and test.kind == "row" and len(network.inputs) > 1
    if artifact.columns and (test.kind != "row" or by_name or artifact.function or steps.function):
        raise InputError("artifact.columns is for a model that takes a table as one array. Leave it out.")
    require_inputs(test, artifact.columns, "artifact.columns")
    if steps.function:
        preprocessing = Preprocessing(function=load_callable(steps.function), identity=steps.function)
    elif artifact.function or by_name or test.kind == "text":
        if steps.model_fields_set:
            raise InputError(
                "This model takes its inputs as they are, so only preprocessing.function applies."
            )
        preprocessing = UNCHANGED
    elif test.kind == "clip":
        raise InputError("Clips differ in length, so they need preprocessing.function or artifact.function.")
    else:
        described = steps.model_dump(exclude={"function", "channels"}, exclude_unset=True)
        preprocessing = Preprocessing(bgr=steps.channels == "bgr", columns=artifact.columns, **described)
    parts = network, preprocessing, artifact.returns, artifact.batch_size, settings.repeatability.samples
    if not (retrieval := settings.retrieval):
        return Pipeline(*parts, settings.seed)
    documents = read_documents(retrieval.documents, test) if retrieval.documents else None
    return Search(*parts, settings.seed, retrieval.k, documents)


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
            "Give the key train or classes, which says which is which, or name the classes by their numbers."
        )
    # A second softmax would flatten every distribution, and so let every relation pass.
    if pipeline.returns == "logits" and 0 <= scores.min() < scores.max() <= 1:
        raise InputError(
            'The outputs all lie between 0 and 1. Under [artifact], set returns = "probabilities".'
        )
