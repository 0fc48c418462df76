"""Floors on the adequacy of the test set."""

from collections.abc import Iterator
from dataclasses import replace

from ...data import InputError, InputSet, Trace
from ...data.checks import near_chance
from ...data.probabilities import as_logits
from ...models import Tracer
from ...models.onnx_model import OnnxModel
from ...mutation.seeding import seeded
from ...proxies import fit_proxies
from ..pipeline import Pipeline
from ..results import ROUNDING, Check
from ..trial import Trial


def check_adequacy(trial: Trial) -> Iterator[Check]:
    if not ((floors := trial.settings.adequacy) and (training := trial.sets.training)):
        return
    try:
        train_trace, test_trace = traces(
            trial.pipeline, trial.settings.artifact.features, training, trial.test
        )
        if problem := near_chance(train_trace.predictions, train_trace.labels):
            raise InputError(f"on its training set the model gets {problem} That inflates the proxies.")
    except InputError as error:
        yield from (_check(name.rpartition(":")[2]).found(False, f"Cannot run: {error}") for name in floors)
        return
    for (name, fitted), floor in zip(fit_proxies(floors, train_trace).items(), floors.values(), strict=True):
        score = fitted.score(test_trace)
        if score.value is None:
            yield _check(name).found(False, f"Cannot run: {score.reason}")
        else:
            passed = score.value >= floor - ROUNDING * abs(floor)
            message = f"It is {score.value:.4g}, and the floor is {floor:g}."
            notes = [f"{name}: {note}" for note in score.notes]
            yield _check(name).found(passed, message, [{"value": score.value, "floor": floor}], notes)


def _check(proxy: str) -> Check:
    return Check(f"adequacy {proxy}", f"The test set reaches its floor for {proxy}.")


def traces(pipeline: Pipeline, layer: str | None, *sets: InputSet) -> list[Trace]:
    network = pipeline.network
    if isinstance(network, OnnxModel):
        pipeline = replace(pipeline, network=network.reading())
    elif pipeline.form == "function" and pipeline.returns == "probabilities":
        return [Trace(as_logits(pipeline.outputs(each).scores), each.labels) for each in sets]
    tracer = Tracer(pipeline, device="cpu", features=layer)
    with seeded(pipeline.seed):
        return [tracer(inputs) for inputs in sets]
