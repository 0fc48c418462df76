"""Checks on the predicted distributions: they are usable, and they repeat."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from scipy.stats import binom

from ...data.checks import near_chance
from ...data.choosers import chooser_columns, is_chooser
from ...models.predictor import NO_CLASS
from ..results import BY_CHANCE, ROUNDING, Check
from ..retrieval import RELEVANT
from ..settings import Repeatability
from ..trial import Trial


def check_outputs(trial: Trial) -> Check:
    """A model that always says the same would pass every other check of this file."""
    check = Check("outputs", "Every output is usable, and the model is better than chance.")
    test, classes, stick = trial.test, trial.answers.classes, trial.judged_by
    if retrieval := trial.settings.retrieval:
        return _of_a_search(check, trial, retrieval.k)
    if len(rows := trial.sets.rows[classes == NO_CLASS]):
        are_logits = trial.pipeline.returns == "logits"
        what = "NaN or infinite" if are_logits else "not probabilities, as artifact.returns says,"
        return check.found(
            False,
            f"The outputs are {what} for {len(rows):,} of {len(test):,} {test.kind}s (first: {rows[0]}).",
        )
    if stick.counts_hits:
        problem = near_chance(classes, test.labels)
        summary = f"All are finite, and {(classes == test.labels).mean():.2%} are right."
    else:
        metric, (value, chance) = stick.metric, _value_and_chance(trial)
        found = f"{metric.value(value)} for the {metric.title}, and chance reaches {metric.value(chance)}."
        problem = None if metric.sign * (value - chance) > ROUNDING else found
        summary = f"All are finite. The model gets {found}"
    if not problem:
        return check.found(True, summary)
    is_recorded = chooser_columns(test.metadata) and is_chooser(
        test.names_of(classes), test.names_of(test.labels), test.metadata
    )
    if (
        trial.chose_the_set or is_recorded
    ):  # corner cases are its mistakes, so it may well be under chance on them
        return check.found(True, "All are finite, and are the answers with which this set was chosen.")
    return check.found(
        False, f"The model gets {problem} Likely causes: preprocessing, weights or class order."
    )


def _value_and_chance(trial: Trial) -> tuple[float, float]:
    """Chance is the best that the same answers reach in random orders, which is a permutation test."""
    stick, rows, rng = trial.judged_by, np.arange(len(trial.test)), np.random.default_rng(trial.settings.seed)
    answers = trial.answers if stick.needs_scores else replace(trial.answers, scores=None)
    shuffled = [stick.value(answers[rng.permutation(rows)], rows) for _ in range(round(1 / BY_CHANCE) - 1)]
    return stick.value(answers, rows), max(shuffled, key=lambda value: stick.metric.sign * value)


def _of_a_search(check: Check, trial: Trial, k: int) -> Check:
    """Chance is the recall of the same lists, were they dealt to the questions at random."""
    found, listed = (
        trial.answers.classes,
        Counter(name for ranking in trial.outputs.scores for name in ranking[:k]),
    )
    chance = float(np.mean([listed[wanted] for wanted in trial.test.metadata[RELEVANT]])) / len(found)
    summary = f"The recall at {k} is {found.mean():.2%}, and chance is {chance:.2%}."
    if not found.any():
        return check.found(False, "No relevant document is ever found. Does the function return ids?")
    if binom.sf(found.sum() - 1, len(found), chance) > BY_CHANCE:
        return check.found(False, f"{summary} The search ignores the question, or k is too large.")
    return check.found(True, summary)


def check_repeatability(trial: Trial) -> Iterator[Check]:
    """Run again with other seeds, since seeding alone would hide dropout that was left on."""
    settings, pipeline, test = trial.settings.repeatability, trial.pipeline, trial.test
    check = Check("repeatability", "The same input gives the same output.", settings.owner)
    parts, runs = [np.arange(len(test))], range(1, settings.runs)
    cause = "with the seed. Is dropout on? If the model is stochastic on purpose, set samples."
    if settings.samples > 1:
        runs, cause = [0], "under the same seed."
    elif not trial.settings.retrieval:  # the very same batches, since outputs may depend on them
        batches = [batch.rows for batch in pipeline.batches(test)]
        stretches = np.array_split(np.arange(len(batches)), max(1, round(settings.share * len(batches))))
        parts = [batches[stretch[len(stretch) // 2]] for stretch in stretches]
    moved = []
    for rows in parts:
        reruns = (pipeline.outputs(test.take(rows), run) for run in runs)
        moved += list(np.max([pipeline.distance(trial.outputs[rows], each) for each in reruns], axis=0))
    message = (
        f"The outputs for {len(moved):,} of the {len(test):,} {test.kind}s differ by up to {max(moved):.2g}"
    )
    passed = max(moved) <= settings.tolerance
    yield check.found(passed, f"{message} when they run again." if passed else f"{message} {cause}")
    if settings.samples > 1:
        yield _flakes(settings, trial)


def _flakes(settings: Repeatability, trial: Trial) -> Check:
    check = Check("flake budget", "Few inputs change their class from run to run.", settings.owner)
    test, classes = trial.test, trial.answers.classes
    others = np.array([trial.pipeline.outputs(test, run).answers for run in range(1, settings.runs)])
    flaky = (others != classes).any(0)
    wrong = ~flaky & (classes != test.labels)
    message = (
        f"{flaky.mean():.2%} of the {test.kind}s change class between {settings.runs} medians of "
        f"{settings.samples} samples, and the budget is {settings.flake_budget:.2%}. "
        f"Apart from those, {wrong.sum():,} are wrong every time."
    )
    rows = [{f"{test.kind}s": len(test), "flaky": int(flaky.sum()), "always wrong": int(wrong.sum())}]
    return check.found(flaky.mean() <= settings.flake_budget + ROUNDING, message, rows)
