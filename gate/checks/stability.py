"""Checks on the predicted distributions: they are usable, they repeat, and small changes move them little."""

from collections.abc import Iterator

import numpy as np

from ...data import InputSet
from ...data.checks import near_chance
from ...models.training import NO_CLASS
from ..pipeline import Answers, Pipeline, total_variation
from ..results import ROUNDING, Check, judged
from ..settings import Relations, Repeatability


def check_outputs(answers: Answers, test: InputSet, returns: str) -> Check:
    """A model that always says the same would pass every other check of this file."""
    faults = []
    if len(rows := np.flatnonzero(answers.classes == NO_CLASS)):
        what = "NaN or infinite" if returns == "logits" else "not probabilities, as artifact.returns says,"
        faults.append(
            f"The outputs are {what} for {len(rows):,} of {len(test):,} {test.kind}s (first: {rows[0]})."
        )
    elif problem := near_chance(answers.classes, test.labels):
        faults.append(f"The model gets {problem} Likely causes: preprocessing, weights or class order.")
    accuracy = (answers.classes == test.labels).mean()
    return judged("outputs", faults, f"All are finite, and {accuracy:.2%} are right.")


def check_repeatability(
    settings: Repeatability, pipeline: Pipeline, test: InputSet, first: np.ndarray
) -> Iterator[Check]:
    """Run again with the same seed, and with others: seeding alone would hide dropout that was left on."""
    faults, nouns = [], f"{test.kind}s"
    again, *others = (pipeline.outputs(test, run) for run in range(settings.runs))
    moved = total_variation(first, again)
    cause = "under the same seed."
    if moved.max() <= settings.tolerance and settings.samples == 1:
        moved = np.max([total_variation(first, other) for other in (again, *others)], axis=0)
        cause = "with the seed. Is dropout on? If the model is stochastic on purpose, set samples."
    if count := (moved > settings.tolerance).sum():
        faults.append(f"The outputs for {count:,} {nouns} differ by up to {moved.max():.2g} {cause}")
    seeds = "any seed" if settings.samples == 1 else "the same seed"
    yield judged("repeatability", faults, f"Outputs differ by at most {moved.max():.2g} under {seeds}.")

    if settings.samples > 1:
        classes = np.array([Answers.of(run).classes for run in (first, *others)])
        flaky = (classes != classes[0]).any(0)
        wrong = ~flaky & (classes[0] != test.labels)
        message = (
            f"{flaky.mean():.2%} of the {nouns} change class between {settings.runs} medians of "
            f"{settings.samples} samples, and the budget is {settings.flake_budget:.2%}. "
            f"Apart from those, {wrong.sum():,} are wrong every time."
        )
        rows = [{nouns: len(test), "flaky": int(flaky.sum()), "always wrong": int(wrong.sum())}]
        yield Check("flake budget", bool(flaky.mean() <= settings.flake_budget + ROUNDING), message, rows)


def check_relation(
    name: str, relation: Relations, pipeline: Pipeline, test: InputSet, first: np.ndarray, changed: InputSet
) -> Check:
    name = f"relation {name}"
    what = f"{relation.corruption} at severity {relation.severity}"
    if all(map(np.array_equal, changed.inputs, test.inputs)):
        return Check(name, False, f"Cannot run: {what} changes none of these images.")
    moved = total_variation(first, pipeline.outputs(changed))
    share = (moved <= relation.max_distance + ROUNDING).mean()
    message = (
        f"Under {what}, {share:.1%} of the images move by at most {relation.max_distance:g}, "
        f"and {relation.min_share:.1%} must (version {relation.version})."
    )
    worst = [row for row in np.argsort(-moved, kind="stable")[:5] if moved[row] > relation.max_distance]
    rows = [
        {"image": row, "class": test.class_name(int(test.labels[row])), "moved": moved[row]} for row in worst
    ]
    return Check(name, bool(share >= relation.min_share - ROUNDING), message, rows)
