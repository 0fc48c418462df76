"""Run a model once over images and keep its `Trace`."""

import copy
import difflib
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from itertools import chain, islice, pairwise
from typing import Any

import numpy as np
import torch
from torch import nn

from ..data.errors import InputError
from ..data.image_set import ImageSet
from ..data.streams import Item
from ..data.trace import Trace
from .columns import Columns
from .devices import model_input, pick_device, to_device
from .loading import describe
from .outputs import main_output, refuse_probabilities
from .recorder import FIRST_BATCH, Recorder

PIXELS_PER_BATCH = 2**18
HIDDEN_INSIDE = "a TorchScript or exported model does not show its layers"

Normalisation = float | Sequence[float] | None


class Tracer:
    """Call it on an `ImageSet` to get a `Trace`. The model is left as it was.

    The model gets pixel / 255, less `mean`, over `std`. `latent` is "logits", "penultimate" or a layer's
    name. `layers` names the modules whose outputs are neurons; by default every activation is.
    `features` names the layer whose output the forecast reads; by default that is the input of the head.
    """

    def __init__(
        self,
        model: nn.Module,
        *,
        mean: Normalisation = None,
        std: Normalisation = None,
        latent: str = "logits",
        layers: Sequence[str] | None = None,
        features: str | None = None,
        device: str | torch.device | None = None,
        batch_size: int | None = None,
    ) -> None:
        if not isinstance(model, nn.Module):
            raise InputError(f"The model must be a torch.nn.Module, not a {type(model).__name__}.")
        if batch_size is not None and batch_size < 1:
            raise InputError("The batch size must be at least 1.")
        self.device = pick_device(device)
        model = getattr(model, "_orig_mod", model)  # torch.compile hides calls from the recorder
        tensors = list(chain(model.parameters(), model.buffers()))
        elsewhere = any(tensor.device != self.device for tensor in tensors)
        self._model = copy.deepcopy(model).to(self.device) if elsewhere else model
        self._dtype = next((tensor.dtype for tensor in tensors if tensor.is_floating_point()), torch.float32)
        self._mean, self._std = _per_channel("mean", mean), _per_channel("std", std)
        if self._std and min(self._std) <= 0:
            raise InputError("std must be above 0.")
        self._latent, self._features, self._batch_size = latent, features, batch_size
        self._layers = None if layers is None else list(dict.fromkeys(layers))
        self._scripted = any(isinstance(part, torch.jit.ScriptModule) for part in model.modules())
        self._modules = dict(self._model.named_modules(remove_duplicate=False))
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
            "mean": self._mean,
            "std": self._std,
            "latent": self._latent,
            "layers": self._layers,
            "features": self._features,
            "device": str(self.device),
        }

    def __call__(self, images: ImageSet) -> Trace:
        if not len(images):
            raise InputError(f"{images.name} has no images.")
        cuts = pairwise([0, *range(FIRST_BATCH, len(images), self._step(images.images[0])), len(images)])
        return self._trace(((images.images[a:b], images.labels[a:b]) for a, b in cuts), len(images))

    def _follow(self, items: Iterable[Item], count: int) -> Trace:
        """Trace inputs as they come, holding one batch at a time. `count` may be too low."""

        def batches(items: Iterator[Item]) -> Iterator[tuple[np.ndarray, np.ndarray]]:
            step = FIRST_BATCH
            while batch := list(islice(items, step)):
                inputs, labels = zip(*batch, strict=True)
                if len(shapes := {each.shape for each in inputs}) > 1:
                    raise InputError(f"The inputs differ in shape: {sorted(shapes)[:3]}. Resize them all.")
                yield np.stack(inputs), np.array(labels)
                step = self._step(inputs[0])

        return self._trace(batches(iter(items)), count)

    def _step(self, one_input: np.ndarray) -> int:
        pixels = one_input.size // (one_input.shape[2] if one_input.dtype == np.uint8 else 3) or 1
        return self._batch_size or max(PIXELS_PER_BATCH // pixels, 8)

    def _trace(self, batches: Iterable[tuple[np.ndarray, np.ndarray]], count: int) -> Trace:
        recorder = Recorder(
            activations=self._layers is None,
            penultimate=self._latent == "penultimate",
            head=self._features is None,
        )
        columns, labels = Columns(count), []
        with evaluating(self._model), self._hooked(recorder), torch.no_grad():
            for inputs, some_labels in batches:
                columns.add(len(inputs), self._run(inputs, recorder))
                labels.append(some_labels)
        return self._assemble(columns, np.concatenate(labels))

    def _run(self, pixels: np.ndarray, recorder: Recorder) -> dict[str, torch.Tensor]:
        if len(pixels) == 1:  # `squeeze()` would take a lone image's batch axis
            pixels = pixels.repeat(FIRST_BATCH, axis=0)
        batch = model_input(to_device(pixels, self.device))
        for values in (self._mean, self._std):
            if values and (batch.ndim != 4 or len(values) not in (1, batch.shape[1])):
                raise InputError(
                    f"mean and std take 1 value or one per channel ({batch.shape[1]}), not {values}."
                )
        if self._mean:
            batch -= batch.new_tensor(self._mean).view(-1, 1, 1)
        if self._std:
            batch /= batch.new_tensor(self._std).view(-1, 1, 1)
        batch = batch.to(self._dtype) if batch.is_floating_point() else batch
        recorder.start_batch(len(batch))
        try:
            with recorder:
                output = self._model(batch)
        except Exception as error:  # the user's code can raise anything
            raise InputError(f"The model failed on input {tuple(batch.shape)}: {describe(error)}") from error
        logits = recorder.before_squash(main_output(output, len(batch))).reshape(len(batch), -1)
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
        refuse_probabilities(logits)
        if logits.shape[1] == 1:  # one logit for two classes
            latent = logits if self._latent == "logits" else latent
            logits = torch.cat([torch.zeros_like(logits), logits], dim=1)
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
            missing["features"] = self._why_missing(f"{cause}; name the layer that gives the features")
        neurons = None if "neurons" in missing else neurons
        return Trace(logits, labels, latent, neurons, features, missing=missing)

    def _why_missing(self, otherwise: str) -> str:
        return HIDDEN_INSIDE if self._scripted or isinstance(self._model, torch.fx.GraphModule) else otherwise


@contextmanager
def evaluating(model: nn.Module) -> Iterator[None]:
    """Evaluation mode, and afterwards each module's own mode again. A frozen module has none."""
    modes = [(module, module.training) for module in model.modules() if hasattr(module, "training")]
    try:
        with suppress(NotImplementedError):  # an exported model has its mode built in
            model.eval()
        yield
    finally:
        for module, training in modes:
            module.training = training


def _hook(keep: Callable[[torch.Tensor], None]) -> Callable[..., None]:
    def hook(module: nn.Module, inputs: Any, output: Any) -> None:
        first = output[0] if isinstance(output, tuple | list) else output
        if isinstance(first, torch.Tensor):
            keep(first)

    return hook


def _per_channel(name: str, values: Normalisation) -> list[float] | None:
    if values is None:
        return None
    numbers = np.asarray(values, dtype=float).reshape(-1)
    if not np.isfinite(numbers).all():
        raise InputError(f"{name} must be finite.")
    return numbers.tolist()
