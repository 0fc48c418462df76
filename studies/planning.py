"""Plan a study: read its data, and list its jobs."""

import logging
from dataclasses import dataclass, replace
from typing import Any

from ..data import InputError, InputSet
from ..execution.jobs import Plan, plan_jobs
from ..models.preprocessing import PLAIN
from ..models.pretrained import FineTuning
from ..mutation import Subject, mutants
from ..proxies import Proxy
from ..proxies.registry import chosen_proxies
from .budget import Estimate, cut_to
from .set_scores import BASE_SCORES
from .sets import read_set
from .settings import StudySettings

log = logging.getLogger(__name__)

FEWEST_TEST_IMAGES = 100


@dataclass(frozen=True)
class Prepared:
    settings: StudySettings
    train: InputSet
    test: InputSet
    subject: Subject
    plan: Plan
    proxies: list[Proxy]
    channels: int | None  # that a pretrained model asks for


def prepare(settings: StudySettings, workers: int, device: str | None) -> Prepared:
    chosen = mutants(settings.mutants)
    proxies = _with_baselines(settings.proxies)
    backbone = settings.network.backbone if isinstance(settings.network, FineTuning) else None
    steps = backbone.steps if backbone else PLAIN
    settings = replace(settings, size=settings.size or (backbone.side if backbone else None))
    reading = vars(settings) | {"channels": steps.channels}
    train = read_set(settings.train, reading)
    test = read_set(settings.test, reading, like=train)
    if backbone and isinstance(settings.network, FineTuning):
        if backbone.kind != train.kind:
            raise InputError(f"{train.name} holds {train.kind}s, and the model takes {backbone.kind}s.")
        classes = len(train.class_names or ()) or int(train.labels.max()) + 1
        settings = replace(settings, network=replace(settings.network, classes=classes))
    if train.kind != "image":
        if settings.paper_only or settings.size or settings.mean or settings.std:
            raise InputError(f"{train.name} holds {train.kind}s. Leave out the settings for pictures.")
        settings = replace(settings, corner_cases=0, corruptions=())
    steps = replace(steps, mean=settings.mean or steps.mean, std=settings.std or steps.std)
    if len(test) < FEWEST_TEST_IMAGES:
        raise InputError(
            f"A study needs at least {FEWEST_TEST_IMAGES} test {test.kind}s, and {test.name} has {len(test)}."
        )
    subject = Subject(train, test, settings.network, settings.recipe, steps)
    plan = plan_jobs(subject, chosen, settings.instances, settings.originals, settings.seed)
    if not plan.mutants:
        reasons = "; ".join(f"{mutant.name}: {reason}" for mutant, reason in plan.not_applicable.items())
        raise InputError(f"No mutant applies to this subject. {reasons}")
    if settings.minutes:
        cut = cut_to(60 * settings.minutes, plan, Estimate(subject, plan, settings, workers, device))
        counts = len(cut.mutants), cut.instances, len(cut.originals)
        log.info("Within the time budget, the plan has %d mutants × %d instances, and %d originals.", *counts)
        if len(cut.mutants) < len(plan.mutants):
            settings = replace(settings, mutants=tuple(m.name for m in (*cut.mutants, *cut.not_applicable)))
        plan, settings = cut, replace(settings, instances=cut.instances, originals=len(cut.originals))
    return Prepared(settings, train, test, subject, plan, proxies, steps.channels)


def _with_baselines(given: Any) -> list[Proxy]:
    proxies = chosen_proxies([*chosen_proxies(given), *(p for p in chosen_proxies(None) if p.is_baseline)])
    if taken := {each.name for each in proxies} & {*BASE_SCORES, "scope", "kind", "mutant", "set"}:
        raise InputError(
            f"A study's tables have a column {min(taken)!r} already. Give your proxy another name."
        )
    return sorted(proxies, key=lambda each: each.is_baseline)
