"""Estimate how long a study takes, and cut its plan to a time budget."""

import time
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import torch

from ..data import Examples, InputError
from ..data.cache import cached_arrays
from ..data.errors import describe
from ..data.hashing import digest
from ..execution.jobs import Job, Plan
from ..models import FineTuning, Recipe
from ..models.devices import pick_device
from ..mutation import Subject, instances
from ..mutation.estimators import fit_instance
from ..mutation.instances import predict
from .costs import one_core_seconds
from .pool import candidate_count
from .recommendation import FEWEST_INSTANCES
from .settings import StudySettings

TIMED_EXAMPLES = 2560
# Cut to these and the fewest instances, each recording's `detection` kept a reliability of 0.66 or more.
KEPT_ORIGINALS, KEPT_MUTANTS = 14, 8

# Rough seconds of one core for the steps whose cost does not depend on the user's network.
START_UP = 30
PER_TRAINING_IMAGE_OF_THE_CHECK, MOST_FOR_THE_CHECK = 0.005, 120
PER_CANDIDATE = 0.0015
ATTEMPTS_PER_CORNER_CASE = 20
PER_DRAWN_INPUT = 9e-6
PER_PAIR_OF_INPUTS = 1e-8


class Estimate:
    """What a study's time depends on, apart from its jobs."""

    def __init__(
        self, subject: Subject, plan: Plan, settings: StudySettings, workers: int, device: str | None
    ) -> None:
        self.speed = _measure_speed(subject, plan.originals[0].key, device)
        self.train, self.test, self.workers = len(subject.train), len(subject.test), workers
        self.candidates = candidate_count(self.test, settings.corruptions)
        self.corner_cases = len(settings.guides) * settings.corner_cases
        self.drawn_sets = settings.resamples * settings.sets

    def seconds(self, pending: list[Job]) -> float:
        train, test, prediction = self.train, self.test, self.speed["prediction"]
        pool = test + self.candidates
        attempts = ATTEMPTS_PER_CORNER_CASE * self.corner_cases
        proxies = 2 * prediction * (train + test) + PER_PAIR_OF_INPUTS * train * test
        on_workers = self.speed["training"] * sum(job.work for job in pending) + self.speed.get(
            "cached", prediction
        ) * len(pending) * (pool + train)
        if pending:
            on_workers += prediction * (pool + train)
        if self.corner_cases:
            on_workers += proxies * sum(job.instance == 0 for job in pending)
        here = (
            (PER_CANDIDATE + prediction) * (pool + attempts)
            + proxies * (2 + pool / test)
            + PER_DRAWN_INPUT * self.drawn_sets * min(test, 10_000) / 5
        )
        if self.candidates or attempts:
            here += min(PER_TRAINING_IMAGE_OF_THE_CHECK * train, MOST_FOR_THE_CHECK)
        return START_UP + here + on_workers / self.workers


def cut_to(seconds: float, plan: Plan, estimate: Estimate) -> Plan:
    """Cut instances first, then mutants: second settings of an operator before the operators themselves."""
    while (needed := estimate.seconds(plan.jobs)) > seconds:
        jobs, count, originals = dict(plan.mutants), plan.instances, plan.originals
        if count > FEWEST_INSTANCES or len(originals) > KEPT_ORIGINALS:
            count = min(count, max(count - 1, FEWEST_INSTANCES))
            originals = originals[: max(2 * count, KEPT_ORIGINALS)]
        elif len(jobs) > KEPT_MUTANTS:
            operators = [mutant.operator for mutant in jobs]
            del jobs[max(jobs, key=lambda mutant: (operators.count(mutant.operator), jobs[mutant][0].work))]
        else:
            raise InputError(
                f"The smallest study that can judge a proxy takes about {needed / 60:.1f} minutes here, "
                f"and the budget is {seconds / 60:g}. Allow more minutes, or train for fewer epochs."
            )
        plan = replace(plan, originals=originals, mutants={m: some[:count] for m, some in jobs.items()})
    return plan


def _measure_speed(subject: Subject, key: str, device: str | None) -> dict[str, float]:
    """Seconds per training and per prediction. Cached, so that a resumed study is cut to the same plan."""
    target = pick_device(device)
    try:
        found = cached_arrays("timings", digest(key, target.type), lambda: _time_a_sample(subject, target))
    except OSError:
        raise
    except Exception as error:  # the user's code can raise anything
        raise InputError(f"The unmutated subject failed: {describe(error)}") from error
    return {name: float(seconds) for name, seconds in found.items()}


def _time_a_sample(subject: Subject, device: torch.device) -> dict[str, float]:
    if subject.is_estimator:
        return {"training": one_core_seconds(lambda: fit_instance(subject, None, 0)), "prediction": 0}
    most = TIMED_EXAMPLES // (10 if isinstance(subject.network, FineTuning) else 1)
    sample = subject.train.take(slice(None, None, max(1, len(subject.train) // most)))
    sample = Examples(sample.inputs, sample.targets)  # or its frozen part would be run for the whole set
    recipe, epochs = subject.recipe, 1
    if isinstance(recipe, Recipe):
        recipe, epochs = replace(recipe, epochs=1), recipe.epochs
    small = Subject(sample, sample, subject.network, recipe, subject.preprocessing)
    model = instances.train_instance(small, None, 0, device)  # also warms up

    def seconds(work: Callable[[], Any]) -> float:
        if device.type == "cpu":
            return one_core_seconds(work)
        start = time.perf_counter()
        work()
        torch.accelerator.synchronize(device)
        return time.perf_counter() - start

    per_example = seconds(lambda: instances.train_instance(small, None, 0, device)) / len(sample)
    return {
        "training": per_example * len(subject.train) * epochs,
        "prediction": seconds(lambda: predict(model, sample, device, small.preprocessing)) / len(sample),
        "cached": seconds(lambda: instances.predict_instance(small, None, model, sample, device))
        / len(sample),
    }
