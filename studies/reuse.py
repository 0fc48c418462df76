"""Use a finished study's mutants again, with no training."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace

import numpy as np
from torch import nn

from ..data import ImageSet, InputError, InputSet
from ..data.examples import Examples
from ..execution.jobs import Job, Plan
from ..execution.runner import Runner, stack
from ..execution.store import exclusive
from ..execution.workers import Workers
from ..models.devices import pick_device
from ..models.user_code import code_digest
from ..mutation import PredictionTable, Subject, mutants
from ..mutation.instances import predict
from .study import Study

ROUNDING_SHARE = 0.005  # another device may decide a near tie differently


def predict_with_study(
    study: Study,
    tests: Sequence[ImageSet],
    network: Callable[[], nn.Module] | None = None,
    *,
    device: str | None = None,
) -> list[PredictionTable]:
    """What the study's originals and mutants predict on each test set. Nothing is trained."""
    if study.folder is None:
        raise InputError(
            f"A recording has no mutants' weights. Run the study: adequacy study run {study.name}"
        )
    tables = []
    with stored_runner(study, tests[0].take(slice(2)), network, device) as runner:
        plan = runner.plan
        for test in tests:
            if test.labels.max() >= (study.table.classes or 0):
                raise InputError(f"{test.name}: the study's data has no class {test.labels.max()}.")
            found = runner.predict(Examples.of(test), f"Predicting {len(test):,} images")
            if len(found) < len(plan.jobs):
                raise InputError(f"Some of the study's mutants cannot run on {test.name}.")
            predictions = {mutant.name: stack(found, jobs) for mutant, jobs in plan.mutants.items()}
            originals = stack(found, plan.originals)
            table = replace(study.table, targets=test.labels, originals=originals, predictions=predictions)
            tables.append(table)
    return tables


@contextmanager
def stored_runner(
    study: Study, train: InputSet, network: Callable[[], nn.Module] | None, device: str | None
) -> Iterator[Runner]:
    """A runner of the trainings in a finished study's folder."""
    assert study.folder, "a recording has no mutants' weights"
    _require_the_studys_network(study, network, device)
    plan = _stored_plan(study)
    with exclusive(study.folder):
        subject = Subject(
            train, train.take(slice(2)), study.network(network), preprocessing=study.preprocessing()
        )
        runner = Runner(subject, plan, study.folder, Workers(), device, code_digest(subject.network))
        if runner.reused < len(plan.jobs):
            raise InputError(
                f"{study.folder} lacks some of its weights. Run its study again to restore them."
            )
        yield runner


def _require_the_studys_network(
    study: Study, network: Callable[[], nn.Module] | None, device: str | None
) -> None:
    """The weights may fit other code too, so the original must predict as it did in the study."""
    rows = np.arange(0, len(study.manifest), len(study.manifest) // 1000 + 1)
    pool = Examples.of(study.pool().take(rows))
    now = predict(study.original(network), pool, pick_device(device), study.preprocessing())
    if (differs := (now != study.table.originals[0, rows]).mean()) > ROUNDING_SHARE:
        raise InputError(
            f"That is not the network of the study {study.name}: with the original's weights, it predicts "
            f"differently on {differs:.1%} of the pool."
        )


def _stored_plan(study: Study) -> Plan:
    def jobs(name: str) -> list[Job]:
        mutant = None if name == "original" else mutants([name])[0]
        stored = [job for job in study.info["jobs"] if job["name"] == name]
        return [Job(mutant, job["instance"], job["seed"], job["key"], work=0) for job in stored]

    by_mutant = {mutants([name])[0]: jobs(name) for name in study.table.predictions}
    return Plan(jobs("original"), by_mutant, {}, study.table.classes)
