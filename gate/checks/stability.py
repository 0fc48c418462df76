"""Checks on the predicted distributions: they are usable, and they repeat."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from scipy.stats import binom

from ...data import InputSet
from ...data.checks import near_chance
from ...data.choosers import chooser_columns, is_chooser
from ...models.predictor import NO_CLASS, Outputs
from ..pipeline import Pipeline, Served
from ..results import ROUNDING, Check, judged
from ..retrieval import RELEVANT, Search
from ..settings import Repeatability
from ..yardsticks import Yardstick

BY_CHANCE = 0.01  # how often a model that answers at random may pass


def check_outputs(outputs: Outputs, test: InputSet, pipeline: Pipeline, stick: Yardstick) -> Check:
    """A model that always says the same would pass every other check of this file."""
    answers, metric = pipeline.answers(outputs, test), stick.metric
    if isinstance(pipeline, Search):
        return _check_rankings(outputs.scores, answers.classes, test, pipeline.k)
    if len(rows := np.flatnonzero(answers.classes == NO_CLASS)):
        what = (
            "NaN or infinite"
            if pipeline.returns == "logits"
            else "not probabilities, as artifact.returns says,"
        )
        cause = f"The outputs are {what} for {len(rows):,} of {len(test):,} {test.kind}s (first: {rows[0]})."
        return Check("outputs", False, cause)
    if chooser_columns(test.metadata) and is_chooser(
        test.names_of(answers.classes), test.names_of(test.labels), test.metadata
    ):  # corner cases are its mistakes, so it may well be under chance on them
        return Check("outputs", True, "All are finite, and are the answers with which this set was chosen.")
    if metric.name == "accuracy" and not stick.needs_scores:
        problem = near_chance(answers.classes, test.labels)
        summary = f"All are finite, and {(answers.classes == test.labels).mean():.2%} are right."
    else:
        value, chance = _value_and_chance(stick, answers, pipeline.seed)
        found = f"{metric.value(value)} for the {metric.title}, and chance reaches {metric.value(chance)}."
        problem = None if metric.sign * (value - chance) > ROUNDING else found
        summary = f"All are finite. The model gets {found}"
    if problem:
        return Check(
            "outputs",
            False,
            f"The model gets {problem} Likely causes: preprocessing, weights or class order.",
        )
    return Check("outputs", True, summary)


def _value_and_chance(stick: Yardstick, answers: Served, seed: int) -> tuple[float, float]:
    """Chance is the best that the same answers reach in random orders, which is a permutation test."""
    answers = answers if stick.needs_scores else replace(answers, scores=None)
    rows, rng = np.arange(len(answers.classes)), np.random.default_rng(seed)
    shuffled = [stick.value(answers[rng.permutation(rows)], rows) for _ in range(round(1 / BY_CHANCE) - 1)]
    return stick.value(answers, rows), max(shuffled, key=lambda value: stick.metric.sign * value)


def _check_rankings(rankings: np.ndarray, found: np.ndarray, test: InputSet, k: int) -> Check:
    """Chance is the recall of the same lists, were they dealt to the questions at random."""
    listed = Counter(name for ranking in rankings for name in ranking[:k])
    chance = float(np.mean([listed[wanted] for wanted in test.metadata[RELEVANT]])) / len(test)
    faults, summary = [], f"The recall at {k} is {found.mean():.2%}, and chance is {chance:.2%}."
    if not found.any():
        faults.append("No relevant document is ever found. Does the function return ids?")
    elif binom.sf(found.sum() - 1, len(test), chance) > BY_CHANCE:
        faults.append(f"{summary} The search ignores the question, or k is too large for these documents.")
    return judged("outputs", faults, summary)


def check_repeatability(
    settings: Repeatability, pipeline: Pipeline, test: InputSet, first: Outputs
) -> Iterator[Check]:
    """Run again with the same seed, and with others: seeding alone would hide dropout that was left on."""
    faults, nouns = [], f"{test.kind}s"
    if settings.samples == 1 and settings.share < 1:
        # Whole batches, spread over the set. A difference may come from the batches, so all then run again.
        batches = [batch.rows for batch in pipeline.batches(test)]
        stretches = np.array_split(np.arange(len(batches)), max(1, round(settings.share * len(batches))))
        rows = np.sort(np.concatenate([batches[each[len(each) // 2]] for each in stretches]))
        reruns = (pipeline.outputs(test.take(rows), run) for run in range(1, settings.runs))
        if (most := max(pipeline.distance(first[rows], each).max() for each in reruns)) <= settings.tolerance:
            tried = f"{len(rows):,} of the {len(test):,} {nouns}"
            summary = f"Under another seed, the outputs for {tried} differ by at most {most:.2g}."
            yield Check("repeatability", True, summary)
            return
    again, *others = (pipeline.outputs(test, run) for run in range(settings.runs))
    moved = pipeline.distance(first, again)
    cause = "under the same seed."
    if moved.max() <= settings.tolerance and settings.samples == 1:
        moved = np.max([pipeline.distance(first, other) for other in (again, *others)], axis=0)
        cause = "with the seed. Is dropout on? If the model is stochastic on purpose, set samples."
    if count := (moved > settings.tolerance).sum():
        faults.append(f"The outputs for {count:,} {nouns} differ by up to {moved.max():.2g} {cause}")
    seeds = "any seed" if settings.samples == 1 else "the same seed"
    yield judged("repeatability", faults, f"Outputs differ by at most {moved.max():.2g} under {seeds}.")

    if settings.samples > 1:
        classes = np.array([run.answers for run in (first, *others)])
        flaky = (classes != classes[0]).any(0)
        wrong = ~flaky & (classes[0] != test.labels)
        message = (
            f"{flaky.mean():.2%} of the {nouns} change class between {settings.runs} medians of "
            f"{settings.samples} samples, and the budget is {settings.flake_budget:.2%}. "
            f"Apart from those, {wrong.sum():,} are wrong every time."
        )
        rows = [{nouns: len(test), "flaky": int(flaky.sum()), "always wrong": int(wrong.sum())}]
        yield Check("flake budget", bool(flaky.mean() <= settings.flake_budget + ROUNDING), message, rows)
