"""Run a model once over a set and keep its `Trace`."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import partial
from typing import Any, TypeVar

import numpy as np
import torch
from torch import nn

from ..data.classes import ClassNames, matches
from ..data.input_set import InputSet, Kind, Rows, select
from ..data.probabilities import CLIPPED, MARGINS
from ..data.trace import Trace, refuse_probabilities
from .batches import GrowingTables, Watch
from .forward import ADVICE, layer_named, per_class
from .loading import load_predictor
from .onnx_model import OnnxModel
from .preprocessing import PLAIN, Normalisation, Preprocessing
from .recorder import PROBE_BATCH, Recorder

AnySet = TypeVar("AnySet", bound=InputSet)
HIDDEN_INSIDE = "a TorchScript or exported model does not show its layers"
NO_HEAD = "the model ends in no dense layer"
STAND_INS = {"own logits": CLIPPED, "probabilities": MARGINS}  # what a model lacks, by the note that says so


class Tracer:
    """Call it on an `InputSet` to get a `Trace`. The model is left as it was.

    `model` is a module, a saved model's path or name, or anything with `predict_proba`. Unless it comes with
    its own preprocessing, it gets pixel / 255, less `mean`, over `std`, or what `preprocessing` makes.
    `latent` is "logits", "penultimate" or a layer's name.
    `layers` names the modules whose outputs are neurons; by default every activation is.
    `features` names the layer whose output the forecast reads; by default that is the input of the head.
    `like` is the training set, whose picture size, columns and classes the other sets then get.
    """

    def __init__(
        self,
        model: Any,
        *,
        mean: Normalisation = None,
        std: Normalisation = None,
        latent: str = "logits",
        layers: Sequence[str] | None = None,
        features: str | None = None,
        device: str | torch.device | None = None,
        batch_size: int | None = None,
        preprocessing: Preprocessing = PLAIN,
        like: InputSet | None = None,
    ) -> None:
        given = {name: value for name, value in (("mean", mean), ("std", std)) if value is not None}
        predictor = load_predictor(model, device=device).prepared(replace(preprocessing, **given), like)
        if features and isinstance(predictor.network, OnnxModel):
            network = predictor.network.reading(features)
            predictor, features = replace(predictor, network=network, identity=network.identity), None
        self.predictor = replace(
            predictor, batch_size=predictor.batch_size if batch_size is None else batch_size
        )
        self._classes: int | None = None
        self._first_names = None if like is None else like.class_names
        self._latent, self._features = latent, features
        self._layers = None if layers is None else list(dict.fromkeys(layers))
        self._scripted = any(isinstance(part, torch.jit.ScriptModule) for part in self.model.modules())
        self._latent_layer = None if latent in ("logits", "penultimate") else latent
        modules = dict(self.model.named_modules(remove_duplicate=False))
        named = [*(self._layers or []), self._latent_layer, features]
        self._modules = {name: layer_named(modules, name, "The model") for name in named if name is not None}

    @property
    def model(self) -> nn.Module:
        return self.predictor.network

    @property
    def preprocessing(self) -> Preprocessing:
        return self.predictor.preprocessing

    @property
    def device(self) -> torch.device:
        return self.predictor.device

    @property
    def kind(self) -> Kind | None:
        """The kind of input that a saved model takes. A bare module does not say."""
        return self.predictor.kind

    @property
    def class_names(self) -> ClassNames:
        """Those that a saved model has for its outputs."""
        return self.predictor.class_names

    @property
    def settings(self) -> dict[str, Any]:
        return {
            "mean": self.preprocessing.mean,
            "std": self.preprocessing.std,
            "latent": self._latent,
            "layers": self._layers,
            "features": self._features,
            "device": str(self.device),
        }

    @property
    def notes(self) -> list[str]:
        """Sentences on the choices that were made for the user, such as which weights were taken."""
        return list(self.predictor.notes)

    def __call__(self, images: InputSet, rows: Rows | None = None, watch: Watch | None = None) -> Trace:
        """Trace the set, or these rows of it, holding one batch at a time."""
        recorder = Recorder(
            activations=self._layers is None,
            penultimate=self._latent == "penultimate",
            head=self._features is None,
        )
        images = self.numbered(images)
        self._classes = self._classes or self.predictor.class_count(images)
        with self._hooked(recorder):
            if self.predictor.form == "network":
                with self.predictor.running():
                    self._run(self.predictor.probe_batch(images), recorder)
            gathered = self.predictor.gather(images, lambda batch: self._run(batch, recorder), rows, watch)
        return self._assemble(*gathered)

    def numbered(self, inputs: AnySet) -> AnySet:
        """Return the set with its classes numbered as the model names them, or else as the first set did."""
        if not (inputs.is_stored and (names := inputs.class_names)):
            return inputs
        if len(matches(names, self.class_names or ())) == len(names):
            return inputs.numbered_as(self.class_names)
        self._first_names = self._first_names or names
        # A set that shares no name belongs to another task, for which only the features are wanted.
        return inputs.numbered_as(self._first_names) if matches(names, self._first_names) else inputs

    def _run(self, batch: Any, recorder: Recorder) -> dict[str, torch.Tensor]:
        if len(batch) == 1:  # a lone input does not show which axis is the batch
            batch = select(batch, np.zeros(PROBE_BATCH, int))
        outputs = self.predictor.run(batch, recorder, self._classes)
        parts = outputs | {"latent": recorder.latent, "features": recorder.features}
        parts |= {f"/{name}": values for name, values in recorder.neurons.items()}
        return {name: values for name, values in parts.items() if values is not None}

    @contextmanager
    def _hooked(self, recorder: Recorder) -> Iterator[None]:
        keepers = [(name, partial(recorder.keep_layer, name)) for name in self._layers or []]
        keepers += [(self._latent_layer, recorder.keep_latent), (self._features, recorder.keep_features)]
        with ExitStack() as hooks:
            for name, keep in keepers:
                if name is not None and not self._scripted:
                    hooks.enter_context(self._modules[name].register_forward_hook(partial(_hook, keep)))
            yield

    def _assemble(self, gathered: GrowingTables, labels: np.ndarray) -> Trace:
        logits, latent = gathered.tables["scores"], gathered.tables.get("latent")
        neurons = {name[1:]: values for name, values in gathered.tables.items() if name.startswith("/")}
        refuse_probabilities(logits.numpy(), ADVICE)
        if logits.shape[1] == 1 and self._latent == "logits":
            latent = logits
        missing = {part: note for part, note in STAND_INS.items() if note in self.notes}
        if self._latent != "logits" and (latent is None or self._scripted or "latent" in gathered.irregular):
            missing["latent"] = self._why_missing(f"the latent layer {self._latent} did not run")
        if silent := [name for name in self._layers or [] if name not in neurons]:
            missing["neurons"] = self._why_missing(f"layer {', '.join(silent)} did not run")
        elif self._scripted or not neurons:
            missing["neurons"] = self._why_missing("no activation function ran; name the layers to trace")
        elif gathered.irregular - {"latent", "features"}:
            missing["neurons"] = "the layers that run differ between batches; name the layers to trace"
        features = gathered.tables.get("features")
        if self._scripted or "features" in gathered.irregular:
            features = None
        if features is None and self.predictor.why_no_layers:
            missing["features"] = "no table of numbers leads to the model's last step"
        elif features is None:
            cause = f"layer {self._features} did not run" if self._features else NO_HEAD
            missing["features"] = self._why_missing(f"{cause}; name the layer that gives the features")
        neurons = None if "neurons" in missing else neurons
        answers = gathered.tables["answers"][:, 0].long() if "answers" in gathered.tables else None
        return Trace(
            per_class(logits), labels, latent, neurons, features, missing=missing, predictions=answers
        )

    def _why_missing(self, cause: str) -> str:
        is_opaque = self._scripted or isinstance(self.model, torch.fx.GraphModule)
        return HIDDEN_INSIDE if is_opaque else self.predictor.why_no_layers or cause


def _hook(keep: Callable[[torch.Tensor], None], module: nn.Module, inputs: Any, output: Any) -> None:
    first = output[0] if isinstance(output, tuple | list) else output
    if isinstance(first, torch.Tensor):
        keep(first)
