"""The user's model, set up for the sets of one assessment."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from ..data import InputError, InputSet
from ..data.checks import Finding
from ..data.traced_sets import TracedSet
from ..models import Preprocessing, Tracer
from ..models.estimators import Estimator
from ..models.onnx_model import OnnxModel
from ..models.set_traces import trace_cached, trace_set
from ..studies.recordings import FROM_SCRATCH
from .fragility import Fragility, measure_fragility
from .sets import Found

PRETRAINED_FROM = 2e6  # weights


class ModelUnderTest:
    """`steps` are fields of `Preprocessing`, and `tracing` holds the other options of `Tracer`."""

    def __init__(self, model: Any, steps: Mapping[str, Any], tracing: Mapping[str, Any]) -> None:
        size, mean = steps["size"], steps["mean"]
        implied = {
            "size": (size, size) if isinstance(size, int) else size,
            "channels": steps["channels"] or (3 if mean is not None and np.size(mean) == 3 else None),
        }
        self._steps, self._tracing = Preprocessing(**{**steps, **implied}), tracing
        self.tracer = Tracer(model, preprocessing=self._steps, **tracing)
        self._pictures: InputSet | None = None
        self._like: InputSet | None = None

    @property
    def settings(self) -> dict[str, Any]:
        steps = self.tracer.preprocessing
        return self.tracer.settings | {"size": steps.size, "channels": steps.channels}

    def kind(self, noun: str) -> str | None:
        """The nearest kind of model in the recorded studies. A large network is taken to be pretrained."""
        model = self.tracer.model
        if isinstance(model, Estimator):
            return "estimator" if noun != "text" else None
        if isinstance(model, OnnxModel):
            weights = sum(file.stat().st_size for file in model.files) / 4
        else:
            weights = sum(parameter.numel() for parameter in model.parameters())
        if noun == "row" or (noun == "text" and weights < PRETRAINED_FROM):
            return None
        return (
            f"pretrained {'text' if noun == 'text' else 'image'} model"
            if weights >= PRETRAINED_FROM
            else FROM_SCRATCH
        )

    def set_up(self, found: Sequence[Found]) -> None:
        """The first set of pictures, normally the training set, gives the others their size and channels."""
        sets, steps = [each for each in found if isinstance(each, InputSet)], self._steps
        kinds = {each.kind: each for each in reversed(sets)}
        if len(kinds) > 1 and not (steps.transform and "tensor" in kinds):
            holds = ", ".join(f"{each.name} has {kind}s" for kind, each in kinds.items())
            raise InputError(
                f"The sets differ in kind: {holds}. "
                "For ready tensors beside pictures, pass the `transform` that makes them from a PIL image."
            )
        if (steps.size and "image" not in kinds) or (steps.transform and not kinds.keys() - {"tensor"}):
            raise InputError("A size or a transform is for pictures, and no set here has any. Leave it out.")
        self._pictures = kinds.get("image")
        self._like = kinds.get("image", next(iter(sets), None))
        self._settle(self.tracer)
        if sets:
            self.tracer.predictor = self.tracer.predictor.checked(sets[0])
        for each in sets[1:]:
            self.tracer.predictor.require_fixed_inputs(each)

    def trace(self, inputs: InputSet, cached: bool) -> TracedSet:
        return (trace_cached if cached else trace_set)(self.tracer, inputs)

    def trace_with(self, other: Any, inputs: InputSet) -> TracedSet:
        """Run another model of the same kind, with the same preprocessing."""
        options = {key: self._tracing[key] for key in ("device", "batch_size")}
        tracer = Tracer(other, preprocessing=self._steps, layers=[], **options)
        if tracer.class_names != self.tracer.class_names:
            raise InputError("A reseed has other classes than the model, so it is no retraining of it.")
        return trace_set(self._settle(tracer), inputs)

    def fragility(
        self, train: TracedSet | None, tests: list[TracedSet], corruptions: Sequence[Any]
    ) -> tuple[list[Fragility], list[str]]:
        """No `corruptions` stands for all the built-in ones."""
        if self._pictures is None and all(each.noun in ("text", "row") for each in tests):
            return [], []
        return measure_fragility(self.tracer, train, tests, corruptions)

    def warnings(self, *sets: TracedSet | None) -> list[Finding]:
        return []

    def _settle(self, tracer: Tracer) -> Tracer:
        tracer.predictor = tracer.predictor.prepared(like=self._like)
        return tracer
