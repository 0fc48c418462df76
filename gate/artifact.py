"""Load what is served, with the preprocessing that the gate's file describes."""

from contextlib import suppress
from dataclasses import fields, replace
from pathlib import Path

import numpy as np

from ..data import InputError, InputSet
from ..data.classes import listing
from ..models import Preprocessing
from ..models.loading import load_callable, load_predictor
from ..models.onnx_model import load_onnx
from ..models.predictor import Predictor, spread_rows
from ..models.preprocessing import PLAIN, UNCHANGED
from ..mutation.seeding import seeded
from .inputs import require_inputs
from .pipeline import Pipeline, ServedFunction, class_places
from .retrieval import Search, read_documents
from .settings import Artifact, PreprocessingTable, Settings


def load_served(settings: Settings) -> Predictor:
    with seeded(settings.seed):
        served = _loaded(settings.artifact)
    with suppress(NotImplementedError):  # an exported model has its mode built in
        served.network.eval()
    if settings.preprocessing.model_fields_set:
        if served.form != "network":  # an ONNX file's steps were only read off its shape or its folder
            served = replace(served, preprocessing=PLAIN)
        served = served.prepared(_described(settings.preprocessing))
    if settings.preprocessing.function:  # it may turn any kind of input into the model's own
        served = replace(served, kind=None)
    places = class_places(settings.classes, served.class_names)
    if places is not None and (np.diff(places) < 0).any():
        own = listing(served.class_names or ())
        raise InputError(f"The model has its classes in the order {own}. Leave out the key classes.")
    class_names = tuple(settings.classes or ()) or served.class_names
    return replace(served, class_names=class_names, batch_size=settings.artifact.batch_size, keeps_modes=True)


def _loaded(artifact: Artifact) -> Predictor:
    if artifact.onnx:
        return load_onnx(Path(artifact.onnx), artifact.output, traced=False)
    if artifact.function:
        function = ServedFunction(load_callable(artifact.function))
        return Predictor(function, UNCHANGED, form="function", reads_by_name=True)
    return load_predictor(artifact.model, artifact.weights, "cpu")


def _described(table: PreprocessingTable) -> Preprocessing:
    if table.function:
        return Preprocessing(function=load_callable(table.function), identity=table.function)
    steps = table.model_dump(exclude={"function", "channels", "size"}, exclude_unset=True)
    size = (table.size, table.size) if isinstance(table.size, int) else table.size
    return Preprocessing(bgr=table.channels == "bgr", size=(size[0], size[1]) if size else None, **steps)


def load_pipeline(settings: Settings, served: Predictor, test: InputSet) -> Pipeline:
    artifact, table = settings.artifact, settings.preprocessing
    by_name = served.reads_by_name and test.kind == "row"
    if artifact.columns and (test.kind != "row" or by_name or table.function):
        raise InputError("artifact.columns is for a model that takes a table as one array. Leave it out.")
    require_inputs(test, artifact.columns, "artifact.columns")
    if (by_name or test.kind == "text") and table.model_fields_set - {"function"}:
        raise InputError("This model takes its inputs as they are, so only preprocessing.function applies.")
    if test.kind == "clip" and not served.preprocessing.function:
        raise InputError("Clips differ in length, so they need preprocessing.function or artifact.function.")
    if artifact.columns:
        served = replace(served, preprocessing=replace(served.preprocessing, columns=artifact.columns))
    served = served.prepared(like=test)
    if served.form == "network" and "batch_size" not in artifact.model_fields_set:
        with seeded(settings.seed):  # [repeatability] judges a random model
            served = served.checked(test, may_be_random=True)
    parts = {each.name: getattr(served, each.name) for each in fields(served)}
    parts |= {"samples": settings.repeatability.samples, "seed": settings.seed}
    parts["returns"] = "logits" if served.form == "estimator" else artifact.returns
    if not (retrieval := settings.retrieval):
        return Pipeline(**parts)
    documents = read_documents(retrieval.documents, test) if retrieval.documents else None
    return Search(**parts, k=retrieval.k, documents=documents)


def require_fit(pipeline: Pipeline, test: InputSet, *, classes_known: bool) -> None:
    """Refuse a model and a set whose classes cannot be matched."""
    scores = pipeline.seeded_run(test.take(spread_rows(len(test)))).scores
    if pipeline.returns == "logits" and 0 <= scores.min() <= scores.max() <= 1:  # so few could be by chance
        scores = pipeline.seeded_run(test).scores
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
