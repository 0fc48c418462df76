"""Run a model once over a set and keep its `Trace`."""

import difflib
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from itertools import chain
from typing import Any

import numpy as np
import torch
from torch import nn

from ..data.errors import InputError
from ..data.input_set import InputSet, Rows, select
from ..data.trace import Trace, refuse_probabilities
from .batches import Watch, batches
from .columns import Columns
from .devices import full_precision, on_device, pick_device
from .forward import ADVICE, evaluating, forward, per_class
from .loading import as_module
from .onnx_model import OnnxModel
from .preprocessing import PLAIN, Normalisation, Preprocessing
from .recorder import FIRST_BATCH, Recorder

HIDDEN_INSIDE = "a TorchScript or exported model does not show its layers"


class Tracer:
    """Call it on an `InputSet` to get a `Trace`. The model is left as it was.

    `model` is a module, a saved model's path or name, or anything with `predict_proba`. Unless it comes with
    its own preprocessing, it gets pixel / 255, less `mean`, over `std`, or what `preprocessing` makes.
    `latent` is "logits", "penultimate" or a layer's name.
    `layers` names the modules whose outputs are neurons; by default every activation is.
    `features` names the layer whose output the forecast reads; by default that is the input of the head.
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
    ) -> None:
        if batch_size is not None and batch_size < 1:
            raise InputError("The batch size must be at least 1.")
        model, self._card = as_module(model)
        if features and isinstance(model, OnnxModel):
            (model, self._card), features = as_module(model.reading(features)), None
        self.device = pick_device("cpu" if self._card.hidden else device)
        self.model = on_device(model, self.device)
        tensors = chain(model.parameters(), model.buffers())
        self._dtype = next((tensor.dtype for tensor in tensors if tensor.is_floating_point()), torch.float32)
        given = {name: value for name, value in (("mean", mean), ("std", std)) if value is not None}
        self.preprocessing = self._card.steps_with(replace(preprocessing, **given))
        # What a saved model says of itself. For a bare module both are None.
        self.kind, self.class_names = self._card.kind, self._card.class_names
        self._classes = len(self.class_names or ()) or None
        self._latent, self._features, self._batch_size = latent, features, batch_size
        self._layers = None if layers is None else list(dict.fromkeys(layers))
        self._scripted = any(isinstance(part, torch.jit.ScriptModule) for part in model.modules())
        self._modules = dict(self.model.named_modules(remove_duplicate=False))
        for name in [
            *(self._layers or []),
            None if latent in ("logits", "penultimate") else latent,
            features,
        ]:
            if name is not None and name not in self._modules:
                closest = difflib.get_close_matches(name, self._modules, n=5, cutoff=0)
                raise InputError(f"The model has no layer {name!r}. Closest: {', '.join(closest)}.")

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
        return list(self._card.notes)

    def settle(self, inputs: InputSet) -> None:
        """Take from these inputs, normally the training set, what is still open about the preprocessing."""
        self.preprocessing = self.preprocessing.settled_by(inputs)

    def __call__(self, images: InputSet, rows: Rows | None = None, watch: Watch | None = None) -> Trace:
        """Trace the set, or these rows of it, holding one batch at a time."""
        if images.count == 0:
            raise InputError(f"{images.name} has no {images.kind}s.")
        if images.kind == "text" and images.is_stored and rows is None:  # by length, to pad little
            order = np.argsort([-len(text) for text in images.inputs], kind="stable")
            return self(images, order).take(np.argsort(order))
        recorder = Recorder(
            activations=self._layers is None,
            penultimate=self._latent == "penultimate",
            head=self._features is None,
        )
        columns, labels = Columns((images.count or 0) if rows is None else len(rows)), []
        self._classes = (
            self._classes or len(images.class_names or ()) or int(images.labels.max(initial=1)) + 1
        )
        stream = batches(images, self.preprocessing, self.device, self._batch_size, rows, watch)
        with evaluating(self.model), self._hooked(recorder), torch.no_grad(), full_precision(self.device):
            for batch, some_labels in stream:
                columns.add(len(batch), self._run(batch, recorder))
                labels.append(some_labels)
        return self._assemble(columns, np.concatenate(labels))

    def _run(self, batch: Any, recorder: Recorder) -> dict[str, torch.Tensor]:
        if len(batch) == 1:  # a lone input does not show which axis is the batch
            batch = select(batch, np.zeros(FIRST_BATCH, int))
        ready = self.preprocessing.of_batch(batch, self.device)
        if isinstance(ready, torch.Tensor) and ready.is_floating_point() and not self._card.hidden:
            ready = ready.to(self._dtype)
        logits = forward(self.model, ready, len(batch), recorder, self._classes)
        parts = {"logits": logits, "latent": recorder.latent, "features": recorder.features}
        parts |= {f"/{name}": values for name, values in recorder.neurons.items()}
        return {name: values for name, values in parts.items() if values is not None}

    @contextmanager
    def _hooked(self, recorder: Recorder) -> Iterator[None]:
        with ExitStack() as hooks:
            if not self._scripted:
                for name in self._layers or []:
                    hook = _hook(lambda output, name=name: recorder.keep_layer(name, output))
                    hooks.enter_context(self._modules[name].register_forward_hook(hook))
                if self._latent not in ("logits", "penultimate"):
                    hook = _hook(recorder.keep_latent)
                    hooks.enter_context(self._modules[self._latent].register_forward_hook(hook))
                if self._features is not None:
                    hook = _hook(recorder.keep_features)
                    hooks.enter_context(self._modules[self._features].register_forward_hook(hook))
            yield

    def _assemble(self, columns: Columns, labels: np.ndarray) -> Trace:
        logits, latent = columns.tables["logits"], columns.tables.get("latent")
        neurons = {name[1:]: values for name, values in columns.tables.items() if name.startswith("/")}
        refuse_probabilities(logits.numpy(), ADVICE)
        if logits.shape[1] == 1 and self._latent == "logits":
            latent = logits
        missing = {}
        if self._latent != "logits" and (latent is None or self._scripted or "latent" in columns.irregular):
            missing["latent"] = self._why_missing(f"the latent layer {self._latent} did not run")
        if silent := [name for name in self._layers or [] if name not in neurons]:
            missing["neurons"] = self._why_missing(f"layer {', '.join(silent)} did not run")
        elif self._scripted or not neurons:
            missing["neurons"] = self._why_missing("no activation function ran; name the layers to trace")
        elif columns.irregular - {"latent", "features"}:
            missing["neurons"] = "the layers that run differ between batches; name the layers to trace"
        features = (
            None if self._scripted or "features" in columns.irregular else columns.tables.get("features")
        )
        if features is None:
            cause = (
                f"layer {self._features} did not run"
                if self._features
                else "the model ends in no dense layer"
            )
            cause = self._why_missing(f"{cause}; name the layer that gives the features")
            missing["features"] = (
                "no table of numbers leads to the model's last step" if self._card.hidden else cause
            )
        neurons = None if "neurons" in missing else neurons
        return Trace(per_class(logits), labels, latent, neurons, features, missing=missing)

    def _why_missing(self, cause: str) -> str:
        is_opaque = self._scripted or isinstance(self.model, torch.fx.GraphModule)
        return HIDDEN_INSIDE if is_opaque else self._card.hidden or cause


def _hook(keep: Callable[[torch.Tensor], None]) -> Callable[..., None]:
    def hook(module: nn.Module, inputs: Any, output: Any) -> None:
        first = output[0] if isinstance(output, tuple | list) else output
        if isinstance(first, torch.Tensor):
            keep(first)

    return hook
