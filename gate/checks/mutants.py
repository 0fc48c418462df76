"""Plant the usual serving mistakes, and count those that the other checks catch."""

import copy
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any, get_args

import numpy as np
from torch import nn

from ...data import Examples, InputError, InputSet
from ...data.errors import describe
from ...models import Recipe
from ...models.onnx_network import OnnxNetwork
from ...models.training import train
from ...mutation.instances import CPU, seeded
from ...mutation.operators.data import change_labels
from ..pipeline import Answers, Pipeline, total_variation
from ..results import ROUNDING, CannotRunError, Check, judged
from ..settings import MutantName, Mutants

RunChecks = Callable[[Pipeline, np.ndarray], Iterator[Check]]  # takes the probabilities on the test set too
SHUFFLED_SHARE = 0.01
LAST_REPEATED = ((0, 0), (0, 1), (0, 1), (0, 0))
NO_CHANGE = 1e-6  # in total variation


def check_mutants(
    settings: Mutants,
    pipeline: Pipeline,
    probabilities: np.ndarray,
    test: InputSet,
    training: InputSet | None,
    recipe: Recipe | None,
    judge: RunChecks,
) -> Check:
    """The unmutated pipeline must pass `judge`, or every mutant would count as caught."""
    rows: list[dict[str, Any]] = []
    for name in get_args(MutantName):
        try:
            if name == "shuffle_labels":
                mutant, control = _fine_tuned(pipeline, test, training, recipe, judge)
            else:
                mutant, control = _mutate(name, pipeline, test), probabilities
            mutated = mutant.outputs(test)
            if total_variation(control, mutated).max() <= NO_CHANGE:
                raise CannotRunError("it changes no output")
            catcher = next((check for check in judge(mutant, mutated) if not check.passed), None)
        except (CannotRunError, InputError) as error:  # a crash is not a catch
            rows.append(
                {"mutant": name, "status": "not applicable", "share reclassified": None, "detail": str(error)}
            )
            continue
        changed = (Answers.of(control).classes != Answers.of(mutated).classes).mean()
        status, detail = ("caught", f"by {catcher.name}") if catcher else ("survived", "")
        rows.append({"mutant": name, "status": status, "share reclassified": changed, "detail": detail})

    faults = [
        f"The required mutant {row['mutant']} cannot run: {row['detail']}."
        for row in rows
        if row["mutant"] in settings.require and row["status"] == "not applicable"
    ]
    caught, survivors = (
        [row["mutant"] for row in rows if row["status"] == s] for s in ("caught", "survived")
    )
    if not (count := len(caught) + len(survivors)):
        return judged("mutants", [*faults, "No mutant applies, so there is no score."], "", rows=rows)
    score = len(caught) / count
    summary = f"{len(caught)} of {count} are caught ({score:.0%}), and {settings.min_score:.0%} must be."
    summary += f" Survivors: {', '.join(survivors)}." if survivors else ""
    if score < settings.min_score - ROUNDING:
        faults.append(summary)
    return judged("mutants", faults, summary, rows=rows)


def _mutate(name: str, pipeline: Pipeline, test: InputSet) -> Pipeline:
    steps = pipeline.preprocessing
    if test.kind != "image" and name != "dropout_on":
        raise CannotRunError("it is for images")
    match name:
        case "skip_normalisation":
            if steps.function:
                raise CannotRunError("the normalisation is inside preprocessing.function")
            normalises = np.any(steps.mean or 0) or np.any(np.not_equal(steps.std or 1, 1))
            skipped = replace(steps, mean=0, std=1) if normalises else replace(steps, divide_by=1)
            return replace(pipeline, preprocessing=skipped)
        case "swap_channels":
            if test.usual_shape()[2] == 1:
                raise CannotRunError("the images have one channel")
            return replace(pipeline, fault=lambda pixels: pixels[..., ::-1].copy())
        case "blank_channel":
            return replace(pipeline, fault=lambda pixels: pixels * (np.arange(pixels.shape[3]) > 0))
        case "shift_crop":
            if not (steps.crop or steps.function):
                raise CannotRunError("the preprocessing has no crop")
            return replace(pipeline, fault=lambda pixels: np.pad(pixels[:, 1:, 1:], LAST_REPEATED, "edge"))
        case _:
            network = _copy(pipeline.network, "an ONNX graph has no training mode")
            for module in network.modules():  # not only nn.Dropout: F.dropout reads its owner's mode
                module.training = not hasattr(module, "running_mean")
            return replace(pipeline, network=network)


def _fine_tuned(
    pipeline: Pipeline, test: InputSet, training: InputSet | None, recipe: Recipe | None, judge: RunChecks
) -> tuple[Pipeline, np.ndarray]:
    """The mutant, and the probabilities of its control: the same fine-tuning on the true labels."""
    if recipe is None or training is None:
        raise CannotRunError("there is no [recipe]")
    if not isinstance(training.inputs, np.ndarray):
        raise CannotRunError("the recipe takes inputs of one shape")
    examples = Examples(training.inputs, training.labels)

    def tune(share: float) -> Pipeline:
        tuned = replace(pipeline, network=_copy(pipeline.network, "an ONNX graph cannot be fine-tuned"))
        try:
            shuffled = change_labels(examples, share, np.random.default_rng(pipeline.seed))
            with seeded(pipeline.seed):
                train(tuned.network, shuffled, recipe, pipeline.seed, CPU, tuned.preprocessing)
        except Exception as error:  # the user's code can raise anything
            raise CannotRunError(f"fine-tuning raised {describe(error)}") from error
        return tuned

    control = tune(0)
    probabilities = control.outputs(test)
    if failed := next((check for check in judge(control, probabilities) if not check.passed), None):
        raise CannotRunError(f"fine-tuning on the true labels fails {failed.name} too")
    return tune(SHUFFLED_SHARE), probabilities


def _copy(network: nn.Module, why_not_onnx: str) -> nn.Module:
    if isinstance(network, OnnxNetwork):
        raise CannotRunError(why_not_onnx)
    try:
        return copy.deepcopy(network)
    except Exception as error:  # the user's code can raise anything
        raise CannotRunError(f"copying the model raised {describe(error)}") from error
