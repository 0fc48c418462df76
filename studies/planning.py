"""Plan a study: read its data, and list its jobs."""

import logging
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from ..data import ImageSet, InputError, load_set
from ..execution.jobs import Plan, plan_jobs
from ..execution.store import WEIGHTS, Cache
from ..mutation import Subject, mutants
from .budget import Estimate, cut_to, measure_speed
from .settings import StudySettings

log = logging.getLogger(__name__)

FEWEST_TEST_IMAGES = 100


@dataclass(frozen=True)
class Prepared:
    settings: StudySettings
    train: ImageSet
    test: ImageSet
    subject: Subject
    plan: Plan

    def estimate(self, workers: int, device: str | None) -> Estimate:
        speed = measure_speed(self.subject, self.plan.originals[0].key, device)
        drawn = self.settings.resamples * self.settings.sets
        return Estimate(speed, len(self.train), len(self.test), self.settings.corner_cases, drawn, workers)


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
    cut = (
        cut_to(60 * settings.minutes, plan, prepared.estimate(workers, device)) if settings.minutes else plan
    )
    if cut is plan:
        return prepared
    counts = len(cut.mutants), cut.instances, len(cut.originals)
    log.info("To fit the time budget, the plan has %d mutants × %d instances, and %d originals.", *counts)
    if len(cut.mutants) < len(plan.mutants):
        settings = replace(settings, mutants=tuple(m.name for m in (*cut.mutants, *cut.not_applicable)))
    return replace(prepared, settings=replace(settings, instances=counts[1], originals=counts[2]), plan=cut)


def dry_run(prepared: Prepared, out: Path, workers: int, device: str | None) -> dict[str, Any]:
    """What `run_study` would do, and about how long it would take. Writes nothing to `out`."""
    plan, cache = prepared.plan, Cache(out / "weights", WEIGHTS)
    pending = [job for job in plan.jobs if cache.get(job.key) is None]
    estimate = prepared.estimate(workers, device)
    rows = []
    for jobs in (plan.originals, *plan.mutants.values()):
        left = [job for job in jobs if job in pending]
        seconds = estimate.speed["training"] * sum(job.work for job in left)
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
        "estimated_seconds": estimate.seconds(pending),
    }
