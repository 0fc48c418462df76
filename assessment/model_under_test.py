"""The user's model, prepared for the sets of one assessment."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from types import SimpleNamespace
from typing import Any

import numpy as np

from ..data import InputError, InputSet
from ..data.classes import ClassNames, listing
from ..data.errors import describe
from ..data.progress import progress_bar
from ..data.traced_sets import TracedSet
from ..models import Preprocessing, Tracer
from ..models.estimators import Estimator
from ..models.loading import load_predictor
from ..models.predictor import Predictor
from ..models.preprocessing import PLAIN
from ..models.set_traces import trace_cached, trace_set
from ..studies.recordings import FROM_SCRATCH
from .fragility import Fragility, measure_fragility
from .sets import Found

PRETRAINED_FROM = 2e6  # weights
BYTES_PER_WEIGHT = 4
FIRST_SEED = 60_001  # of the refits: none that the model itself is likely to have had


class ModelUnderTest:
    """`steps` are fields of `Preprocessing`, and `tracing` holds the other options of `Tracer`.

    The first of the `found` sets, normally the training set, gives the others their size or their columns.
    `named` are the classes by which they were numbered.
    """

    def __init__(
        self,
        loaded: Predictor,
        found: Sequence[Found],
        named: ClassNames,
        steps: Mapping[str, Any],
        tracing: Mapping[str, Any],
    ) -> None:
        own = loaded.class_names
        if loaded.form != "network" and own and named and named != own and set(named) == set(own):
            raise InputError(f"The model has its classes in the order {listing(own)}. Leave out --classes.")
        sets = [each for each in found if isinstance(each, InputSet)]
        self._loaded, self._given = loaded, _given_steps(steps)
        self._like = _first_of_its_kind(sets, self._given)
        predictor = replace(loaded, class_names=named, batch_size=tracing["batch_size"])
        predictor = predictor.prepared(self._given, self._like)
        if sets:
            predictor = predictor.checked(sets[0])
        for each in sets[1:]:
            predictor.require_fixed_inputs(each)
        self.tracer = Tracer(predictor, **{**tracing, "batch_size": predictor.batch_size})

    @property
    def settings(self) -> dict[str, Any]:
        steps = self.tracer.preprocessing
        return self.tracer.settings | {"size": steps.size, "channels": steps.channels}

    def kind(self, noun: str) -> str | None:
        """The nearest kind of model in the recorded studies. A large network is taken to be pretrained."""
        predictor = self.tracer.predictor
        if predictor.form == "estimator":
            return "estimator" if noun != "text" else None
        if predictor.form == "onnx":
            weights = sum(file.stat().st_size for file in predictor.files) / BYTES_PER_WEIGHT
        else:
            weights = sum(parameter.numel() for parameter in predictor.network.parameters())
        if noun == "row" or (noun == "text" and weights < PRETRAINED_FROM):
            return None
        return (
            f"pretrained {'text' if noun == 'text' else 'image'} model"
            if weights >= PRETRAINED_FROM
            else FROM_SCRATCH
        )

    def trace(self, inputs: InputSet, cached: bool) -> TracedSet:
        return (trace_cached if cached else trace_set)(self.tracer, inputs.arranged_as(self._like))

    def trace_with(self, other: Any, inputs: InputSet) -> TracedSet:
        """Run a retraining of the model. Unless it has its own preprocessing, it gets the model's."""
        own, reseed = self.tracer.predictor, load_predictor(other, device=self.tracer.device)
        if reseed.class_names != self._loaded.class_names:
            raise InputError("A reseed has other classes than the model, so it is no retraining of it.")
        if reseed.preprocessing == PLAIN:
            reseed = replace(reseed, preprocessing=self._loaded.preprocessing)
        reseed = replace(reseed, class_names=own.class_names, batch_size=own.batch_size)
        reseed = reseed.prepared(self._given, self._like).checked(inputs)
        return trace_set(Tracer(reseed, layers=[], device=own.device), inputs)

    def refits(self, train: TracedSet | None, count: int) -> list[Any]:
        """Fit copies of a scikit-learn estimator to the training set, each with a seed of its own."""
        from sklearn.base import clone

        from ..mutation.estimators import fit_seeded

        module, inputs = self.tracer.predictor.network, train.inputs if train else None
        if not (isinstance(module, Estimator) and hasattr(module.estimator, "get_params")):
            raise InputError("Only a scikit-learn estimator can be refitted. Give other runs with --reseed.")
        estimator = module.estimator
        if any(
            type(part).__name__ == "FrozenEstimator" for part in (estimator, *estimator.get_params().values())
        ):
            raise InputError("A FrozenEstimator is never fitted again. Give other runs with --reseed.")
        if inputs is None or inputs.kind == "image" or not inputs.is_stored:
            raise InputError("Refitting takes the training set's rows or texts (--train).")
        labels = np.asarray(estimator.classes_)[inputs.labels]
        examples: Any = SimpleNamespace(inputs=module.as_fitted(inputs.inputs), labels=labels)
        fitted = []
        with progress_bar("Refitting", count) as progress:
            for seed in range(FIRST_SEED, FIRST_SEED + count):
                try:
                    fitted.append(fit_seeded(clone(estimator), examples, seed))
                except (TypeError, ValueError, RuntimeError) as error:
                    raise InputError(f"The model could not be refitted: {describe(error)}") from error
                progress.update()
        return fitted

    def fragility(
        self, train: TracedSet | None, tests: list[TracedSet], corruptions: Sequence[Any]
    ) -> tuple[list[Fragility], list[str]]:
        """No `corruptions` stands for all the built-in ones."""
        has_pictures = self._like is not None and self._like.kind == "image"
        if not has_pictures and all(each.noun in ("text", "row") for each in tests):
            return [], []
        return measure_fragility(self.tracer, train, tests, corruptions)


def _given_steps(steps: Mapping[str, Any]) -> Preprocessing:
    size, mean = steps["size"], steps["mean"]
    implied = {
        "size": (size, size) if isinstance(size, int) else size,
        "channels": steps["channels"] or (3 if mean is not None and np.size(mean) == 3 else None),
    }
    return Preprocessing(**{**steps, **implied})


def _first_of_its_kind(sets: list[InputSet], steps: Preprocessing) -> InputSet | None:
    """The first set of pictures, or else the first set. Their kinds must suit each other and the steps."""
    kinds = {each.kind: each for each in reversed(sets)}
    if len(kinds) > 1 and not (steps.transform and "tensor" in kinds):
        holds = ", ".join(f"{each.name} has {kind}s" for kind, each in kinds.items())
        advice = " For ready tensors beside pictures, pass the `transform` that makes them from a PIL image."
        raise InputError(f"The sets differ in kind: {holds}.{advice if 'tensor' in kinds else ''}")
    if (steps.size and "image" not in kinds) or (steps.transform and not kinds.keys() - {"tensor"}):
        raise InputError("A size or a transform is for pictures, and no set here has any. Leave it out.")
    return kinds.get("image", next(iter(sets), None))
