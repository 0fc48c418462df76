"""Plant the usual serving mistakes, and count those that the other checks catch."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from ...data import Examples, InputError, InputSet
from ...data.errors import NotApplicableError, describe
from ...decisions.partitions import FEWEST_INPUTS
from ...models import Recipe
from ...models.predictor import CPU, Outputs
from ...models.training import train
from ...mutation.operators.data import change_labels
from ...mutation.seeding import seeded
from ..pipeline import Pipeline, Served
from ..pipeline_mutants import USUAL, mutated_pipeline, own_copy
from ..properties import stated
from ..results import ROUNDING, Check, judged
from ..settings import Settings
from ..yardsticks import Yardstick

RunChecks = Callable[[Pipeline, Outputs], Iterator[Check]]  # takes its outputs on the test set too
SHUFFLED_SHARE = 0.01
NO_CHANGE = 1e-6  # in total variation


def check_mutants(
    gate: Settings,
    pipeline: Pipeline,
    outputs: Outputs,
    test: InputSet,
    training: InputSet | None,
    judge: RunChecks,
    stick: Yardstick,
) -> Check:
    """The unmutated pipeline must pass `judge`, or every mutant would count as caught."""
    alone = f"{stick.metric.title} alone"
    settings, rows = gate.mutants, []
    assert settings is not None
    for name in dict.fromkeys([*USUAL["search" if gate.retrieval else test.kind], *settings.require]):
        row: dict[str, Any] = {"mutant": name, "status": "not applicable", "share reclassified": None}
        try:
            if name == "shuffle_labels":
                recipe = Recipe(**gate.recipe.model_dump()) if gate.recipe else None
                mutant, control = _fine_tuned(pipeline, test, training, recipe, judge)
            else:
                mutant, control = mutated_pipeline(name, pipeline, test, gate), outputs
            mutated = mutant.outputs(test)
            if pipeline.distance(control, mutated).max() <= NO_CHANGE:
                raise NotApplicableError("it changes no output")
            catcher = next((check for check in judge(mutant, mutated) if not check.passed), None)
        except (NotApplicableError, InputError) as error:  # a crash is not a catch
            status = "not applicable" if isinstance(error, NotApplicableError) else "broke off"
            rows.append(row | {"status": status, "detail": str(error), alone: None})
            continue
        before, after = (pipeline.answers(each, test) for each in (control, mutated))
        status, detail = ("caught", f"by {stated(catcher, gate).name}") if catcher else ("survived", "")
        row |= {"status": status, "share reclassified": (before.classes != after.classes).mean()}
        seen = "catches it" if _falls(stick, before, after) else "misses it"
        rows.append(row | {"detail": detail, alone: seen})

    faults = [
        f"The mutant {row['mutant']} cannot run: {row['detail'].rstrip('.')}."
        for row in rows
        if row["status"] == "broke off"
        or (row["status"] == "not applicable" and row["mutant"] in settings.require)
    ]
    caught, survivors = (
        [row["mutant"] for row in rows if row["status"] == s] for s in ("caught", "survived")
    )
    if not (count := len(caught) + len(survivors)):
        return judged("mutants", [*faults, "No mutant applies, so there is no score."], "", rows=rows)
    score = len(caught) / count
    summary = f"{len(caught)} of {count} are caught ({score:.0%}), and {settings.min_score:.0%} must be."
    summary += f" Survivors: {', '.join(survivors)}." if survivors else ""
    if missed := [row["mutant"] for row in rows if (row["status"], row[alone]) == ("caught", "misses it")]:
        summary += f" {alone[0].upper()}{alone[1:]} would have missed {', '.join(missed)}."
    if score < settings.min_score - ROUNDING:
        faults.append(summary)
    return judged("mutants", faults, summary, rows=rows)


def _falls(stick: Yardstick, before: Served, after: Served) -> bool:
    """By the paired test, since nothing was retrained."""
    if not after.usable or not np.isin(after.classes, before.classes).any():
        return True
    if len(after.classes) < FEWEST_INPUTS:
        return False
    found = replace(stick, named=True).compare(stick.given(before), stick.given(after), retrained=False)
    return found.total.verdict == "worse"


def _fine_tuned(
    pipeline: Pipeline, test: InputSet, training: InputSet | None, recipe: Recipe | None, judge: RunChecks
) -> tuple[Pipeline, Outputs]:
    """The mutant, and the probabilities of its control: the same fine-tuning on the true labels."""
    if recipe is None or training is None:
        raise NotApplicableError("there is no [recipe]")
    if not isinstance(training.inputs, np.ndarray):
        raise NotApplicableError("the recipe takes inputs of one shape")
    examples = Examples(training.inputs, training.labels)

    def tune(share: float) -> Pipeline:
        tuned = replace(pipeline, network=own_copy(pipeline.network))
        try:
            shuffled = change_labels(examples, share, np.random.default_rng(pipeline.seed))
            with seeded(pipeline.seed):
                train(tuned.network, shuffled, recipe, pipeline.seed, CPU, tuned.preprocessing)
        except Exception as error:  # the user's code can raise anything
            raise InputError(f"fine-tuning raised {describe(error)}") from error
        return tuned

    control = tune(0)
    probabilities = control.outputs(test)
    if failed := next((check for check in judge(control, probabilities) if not check.passed), None):
        raise InputError(f"fine-tuning on the true labels fails {failed.name} too")
    return tune(SHUFFLED_SHARE), probabilities
