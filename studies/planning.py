"""Plan a study: read its data, list its jobs, estimate its time, and fit it into a time budget."""

import json
import logging
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import torch

from ..data import ImageSet, InputError, load_set
from ..data.files import cache_dir, write_atomically
from ..models import Recipe
from ..models.devices import pick_device
from ..models.loading import describe
from ..models.training import predict
from ..mutation import Subject, instances, mutants
from .costs import one_core_seconds
from .jobs import Job, Plan, plan_jobs
from .pool import GUIDES, candidate_count
from .settings import StudySettings
from .store import WEIGHTS, Shelf

log = logging.getLogger(__name__)

FEWEST_TEST_IMAGES = 100
TIMED_EXAMPLES = 2560
FEWEST_INSTANCES, FEWEST_MUTANTS = 3, 8

# Rough seconds of one core for the steps whose cost does not depend on the user's network.
START_UP = 30
PER_TRAINING_IMAGE_OF_THE_CHECK, MOST_FOR_THE_CHECK = 0.005, 120
PER_CANDIDATE = 0.0015
ATTEMPTS_PER_CORNER_CASE = 20
PER_DRAWN_INPUT = 5e-6
PER_PAIR_OF_INPUTS = 1e-8


@dataclass(frozen=True)
class Prepared:
    settings: StudySettings
    train: ImageSet
    test: ImageSet
    subject: Subject
    plan: Plan


def prepare(settings: StudySettings, workers: int, device: str | None) -> Prepared:
    chosen = mutants(settings.mutants)
    train = load_set(settings.train)
    test = load_set(settings.test, like=train)
    if len(test) < FEWEST_TEST_IMAGES:
        raise InputError(
            f"A study needs at least {FEWEST_TEST_IMAGES} test images, and {test.name} has {len(test)}."
        )
    subject = Subject(train, test, settings.network, settings.recipe)
    plan = plan_jobs(subject, chosen, settings.instances, settings.originals, settings.seed)
    if not plan.mutants:
        reasons = "; ".join(f"{mutant.name}: {reason}" for mutant, reason in plan.not_applicable.items())
        raise InputError(f"No mutant applies to this subject. {reasons}")
    prepared = Prepared(settings, train, test, subject, plan)
    return prepared if settings.minutes is None else _within(prepared, 60 * settings.minutes, workers, device)


def dry_run(prepared: Prepared, out: Path, workers: int, device: str | None) -> dict[str, Any]:
    """What `run_study` would do, and about how long it would take. Writes nothing to `out`."""
    plan, shelf = prepared.plan, Shelf(out / "weights", WEIGHTS)
    pending = [job for job in plan.jobs if shelf.get(job.key) is None]
    speed = _speed(prepared, device)
    rows = []
    for jobs in (plan.originals, *plan.mutants.values()):
        left = [job for job in jobs if job in pending]
        seconds = speed["training"] * sum(job.work for job in left)
        rows.append({"name": jobs[0].name, "instances": len(jobs), "pending": len(left), "seconds": seconds})
    return {
        "name": prepared.settings.name,
        "train": prepared.train.edition,
        "test": prepared.test.edition,
        "plan": rows,
        "not_applicable": {mutant.name: reason for mutant, reason in plan.not_applicable.items()},
        "trainings": len(plan.jobs),
        "pending": len(pending),
        "workers": workers,
        "estimated_seconds": _estimate(prepared, pending, speed, workers),
    }


def _within(prepared: Prepared, seconds: float, workers: int, device: str | None) -> Prepared:
    """Cut instances first, then mutants: second settings of an operator before the operators themselves."""
    speed, cut = _speed(prepared, device), prepared
    while (needed := _estimate(cut, cut.plan.jobs, speed, workers)) > seconds:
        settings, jobs = cut.settings, dict(cut.plan.mutants)
        if settings.instances > FEWEST_INSTANCES or settings.originals > 2 * FEWEST_INSTANCES:
            count = min(settings.instances, max(settings.instances - 1, FEWEST_INSTANCES))
            settings = replace(settings, instances=count, originals=min(settings.originals, 2 * count))
        elif len(jobs) > FEWEST_MUTANTS:
            operators = [mutant.operator for mutant in jobs]
            del jobs[max(jobs, key=lambda mutant: (operators.count(mutant.operator), jobs[mutant][0].work))]
            settings = replace(settings, mutants=tuple(m.name for m in (*jobs, *cut.plan.not_applicable)))
        else:
            raise InputError(
                f"The smallest useful study takes about {needed / 60:.1f} minutes here, and the budget is "
                f"{seconds / 60:g}. Allow more minutes, or train for fewer epochs."
            )
        jobs = {mutant: some[: settings.instances] for mutant, some in jobs.items()}
        plan = replace(cut.plan, originals=cut.plan.originals[: settings.originals], mutants=jobs)
        cut = replace(cut, settings=settings, plan=plan)
    if cut is not prepared:
        counts = len(cut.plan.mutants), cut.settings.instances, cut.settings.originals
        log.info("To fit the time budget, the plan has %d mutants × %d instances, and %d originals.", *counts)
    return cut


def _estimate(prepared: Prepared, pending: list[Job], speed: dict[str, float], workers: int) -> float:
    settings, train, test = prepared.settings, len(prepared.train), len(prepared.test)
    pool, attempts = (
        test + candidate_count(test),
        len(GUIDES) * ATTEMPTS_PER_CORNER_CASE * settings.corner_cases,
    )
    proxies = 2 * speed["prediction"] * (train + test) + PER_PAIR_OF_INPUTS * train * test
    on_workers = (
        speed["training"] * sum(job.work for job in pending)
        + speed["prediction"] * len(pending) * (pool + train)
        + proxies * sum(job.instance == 0 for job in pending) * bool(settings.corner_cases)
    )
    here = (
        min(PER_TRAINING_IMAGE_OF_THE_CHECK * train, MOST_FOR_THE_CHECK)
        + (PER_CANDIDATE + speed["prediction"]) * (pool + attempts)
        + proxies * (2 + pool / test)
        + PER_DRAWN_INPUT * settings.resamples * settings.sets * min(test, 10_000) / 5
    )
    return START_UP + here + on_workers / workers


def _speed(prepared: Prepared, device: str | None) -> dict[str, float]:
    """Seconds per training and per prediction. Cached, so that a resumed study is cut to the same plan."""
    target = pick_device(device)
    path = cache_dir() / "timings" / f"{prepared.plan.originals[0].key}-{target.type}.json"
    if not path.exists():
        try:
            write_atomically(path, json.dumps(_time_a_sample(prepared.subject, target)))
        except OSError:
            raise
        except Exception as error:  # the user's code can raise anything
            raise InputError(f"The unmutated subject failed: {describe(error)}") from error
    return json.loads(path.read_text())


def _time_a_sample(subject: Subject, device: torch.device) -> dict[str, float]:
    sample = subject.train.take(slice(None, None, max(1, len(subject.train) // TIMED_EXAMPLES)))
    recipe, epochs = subject.recipe, 1
    if isinstance(recipe, Recipe):
        recipe, epochs = replace(recipe, epochs=1), recipe.epochs
    small = Subject(sample, sample, subject.network, recipe)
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
        "prediction": seconds(lambda: predict(model, sample, device)) / len(sample),
    }
