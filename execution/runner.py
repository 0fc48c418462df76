"""Carry out a plan: train what is missing, predict what is missing, and tabulate."""

import logging
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import torch

from ..data.checks import near_chance
from ..data.errors import InputError, NotApplicableError
from ..data.examples import Examples
from ..data.hashing import digest
from ..data.input_set import InputSet
from ..data.progress import progress_bar
from ..data.tensor_files import checksum
from ..models.devices import pick_device
from ..models.predictor import CPU
from ..models.prefix_cache import is_partly_frozen, split_for
from ..models.recipe import Recipe
from ..mutation import accounting
from ..mutation.instances import build
from ..mutation.operators import Mutant
from ..mutation.operators import mutants as expand
from ..mutation.subject import Subject
from ..mutation.table import MutantRecord, PredictionTable
from .jobs import Job, Plan, plan_jobs, predict_job, restore_job, run_job
from .store import PREDICTIONS, WEIGHTS, Store, exclusive
from .workers import Failure, Workers

log = logging.getLogger(__name__)

DIVERGES = "The unmutated subject diverges: its output is not finite. Check its recipe."
WORKERS_PER_GPU = 4
LEAST_WORK = 0.02  # an after-training job's share of the progress bar


def run_mutants(
    subject: Subject,
    out: str | Path,
    *,
    mutants: str | Iterable[str | Mutant] = "all",
    instances: int = 5,
    originals: int = 10,
    pool: InputSet | None = None,
    seed: int = 0,
    workers: int | None = None,
    scheduler: str | None = None,
    device: str | None = None,
) -> PredictionTable:
    """Train the originals and mutants that a folder lacks, and tabulate their predictions.

    Parameters
    ----------
    subject, out
        The data, the network and its recipe, and the folder that keeps the trainings.
    mutants
        The names that `adequacy.mutation.mutants` takes.
    instances, originals
        The seeded trainings of each mutant, and of the original.
    pool
        The inputs to predict. The default is the subject's test set.
    seed
        It gives every training a seed of its own.
    workers, scheduler
        The number of local worker processes, where 0 stands for this process, or a Dask cluster's address.
    device
        Where the models train.

    Examples
    --------
    >>> from adequacy.data import load_set
    >>> from adequacy.models import Recipe, tiny_convnet
    >>> subject = Subject(load_set("digits:train"), load_set("digits:test"), tiny_convnet, Recipe(epochs=3))
    >>> run_mutants(subject, "out", mutants="epochs=0.5", instances=2, originals=2, workers=0).originals.shape
    (2, 719)
    """
    inputs = subject.test if pool is None else subject.examples_of(pool)
    subject.check_fits(inputs)
    plan = plan_jobs(subject, expand(mutants), instances, originals, seed)
    with start_workers(workers, scheduler, device) as started, exclusive(Path(out)):
        runner = Runner(subject, plan, Path(out), started, device)
        runner.announce()
        runner.train(plan.jobs)
        return runner.table(inputs)


def start_workers(count: int | None, scheduler: str | None, device: str | None) -> Workers:
    if scheduler is not None:
        try:
            from .cluster import ClusterWorkers
        except ImportError as error:
            raise InputError("A scheduler needs Dask. Install adequacy with its `cluster` extra.") from error
        return ClusterWorkers(scheduler)
    on_cpu = pick_device(device).type == "cpu"
    if count == 0:
        return Workers()
    from loky import cpu_count  # late, since a GPU host may lack it

    from .local import LocalWorkers

    if count is None:
        count = cpu_count() if on_cpu else min(WORKERS_PER_GPU, cpu_count())
    if count < 0:
        raise InputError(f"There cannot be {count} workers.")
    return LocalWorkers(count)


class Runner:
    def __init__(
        self, subject: Subject, plan: Plan, out: Path, workers: Workers, device: str | None, *variant: str
    ) -> None:
        self.subject, self.plan, self.out, self.workers, self.device = subject, plan, out, workers, device
        self._variant = variant  # whatever else the predictions depend on
        self.shared_subject = workers.share(subject)
        self.weights = Store(out / "weights", WEIGHTS)
        self._predictions = Store(out / "predictions", PREDICTIONS)
        self.checksums: dict[Job, str] = {}  # of the finished jobs' weights
        self.seconds: dict[Job, float] = {}
        self._failures: dict[Mutant, str] = {}
        self.reused = sum(self._note_if_finished(job) for job in plan.jobs)

    def announce(self) -> None:
        for note in self.shortcuts:
            log.info("%s", note)
        if self.reused:
            log.info(
                "Resuming: %d of %d trainings are in %s already.", self.reused, len(self.plan.jobs), self.out
            )

    @cached_property
    def shortcuts(self) -> list[str]:
        """A sentence on whether trainings start from the cached output of frozen layers, if there are any."""
        subject = self.subject
        if subject.is_estimator or not is_partly_frozen(model := build(subject, None, 0)):
            return []
        try:
            if not isinstance(subject.recipe, Recipe):
                raise NotApplicableError("your own training function may augment the inputs")
            split = split_for(model, subject.train, subject.preprocessing, CPU)
        except NotApplicableError as reason:
            return [f"The frozen layers run in every training step, since {reason}."]
        return [f"The layers before {split.cut} are frozen, so their output is computed once and cached."]

    def train(self, jobs: Sequence[Job], description: str = "Training") -> None:
        pending = [job for job in jobs if job not in self.checksums]
        with progress_bar(description, sum(max(job.work, LEAST_WORK) for job in pending)) as progress:
            for stage in ([j for j in pending if not j.parent], [j for j in pending if j.parent]):
                tasks = (
                    (job, (self.shared_subject, job, job.parent and self.read(job.parent), self.device))
                    for job in self._alive(stage)
                )
                for job, result in self.workers.map(run_job, tasks):
                    if not self._failed(job, result):
                        self.weights.put(job.key, result)
                        self._note_if_finished(job)
                    progress.update(max(job.work, LEAST_WORK))

    def read(self, job: Job) -> bytes:
        return self.weights.path(job.key).read_bytes()

    def model(self, job: Job) -> Any:
        return restore_job(self.subject, job, self.read(job))

    def table(self, pool: Examples) -> PredictionTable:
        if self.plan.classes and pool.targets.max() >= self.plan.classes:
            raise InputError(f"The subject's data has no class {pool.targets.max()}.")
        test, train = self.subject.test, self.subject.train
        on_pool = self.predict(pool, "Predicting the pool")
        if pool.take(slice(len(test))).digest == test.digest:
            on_test = {job: predictions[: len(test)] for job, predictions in on_pool.items()}
        else:
            on_test = self.predict(test, "Predicting the test set")
        test_set, train_set = (accounting.whole(e.targets, self.plan.classes) for e in (test, train))
        originals_test = stack(on_test, self.plan.originals)
        if accounting.diverged(originals_test):
            raise InputError(DIVERGES)
        if self.plan.classes and (problem := near_chance(originals_test[0], test.targets)):
            log.warning("Warning: on the test set, the original gets %s The scores mean little.", problem)

        trivial, undecided = {}, []
        for mutant, jobs in self.plan.mutants.items():
            if mutant not in self._failures:
                answers = stack(on_test, jobs)
                trivial[mutant] = accounting.why_trivial(originals_test, answers, test_set)
                # A fault after training may need the whole network run on the training set. That is spared
                # if the test set has shown the fault already.
                is_shown = mutant.acts_after_training and accounting.is_killed(
                    originals_test, answers, test_set
                )
                if not (trivial[mutant] or is_shown):
                    undecided += jobs
        on_train = self.predict(train, "Predicting the training set", [*self.plan.originals, *undecided])
        originals_train = stack(on_train, self.plan.originals)

        records, predictions = [], {}
        for mutant, jobs in self.plan.mutants.items():
            if mutant in self._failures:
                records.append(MutantRecord(mutant.name, mutant.operator, "failed", self._failures[mutant]))
                continue
            predictions[mutant.name] = stack(on_pool, jobs)
            records.append(
                MutantRecord(
                    mutant.name,
                    mutant.operator,
                    "trivial" if trivial[mutant] else "scored",
                    trivial[mutant],
                    jobs[0] in on_train
                    and accounting.is_equivalent(originals_train, stack(on_train, jobs), train_set),
                    accounting.mean_quality(stack(on_test, jobs), test_set),
                    sum(self.seconds[job] for job in jobs),
                )
            )
        for mutant, reason in self.plan.not_applicable.items():
            records.append(MutantRecord(mutant.name, mutant.operator, "not applicable", reason))
        originals = stack(on_pool, self.plan.originals)
        untrained = np.setdiff1d(np.arange(self.plan.classes or 0), train.targets).tolist()
        return PredictionTable(pool.targets, self.plan.classes, originals, predictions, records, untrained)

    def predict(
        self, pool: Examples, description: str, jobs: Sequence[Job] | None = None
    ) -> dict[Job, np.ndarray]:
        """By default with every job."""
        keys = {
            job: digest(job.key, self.checksums[job], pool.digest, *self._variant)
            for job in self._alive(jobs or self.plan.jobs)
        }
        stored = {job: self._predictions.get(key) for job, key in keys.items()}
        found = {job: file[0]["predictions"].numpy() for job, file in stored.items() if file}
        pending = [job for job in keys if job not in found]
        shared = self.workers.share(pool) if pending and pool is not self.subject.train else None
        tasks = ((job, (self.shared_subject, job, self.read(job), shared, self.device)) for job in pending)
        with progress_bar(description, len(pending)) as progress:
            for job, result in self.workers.map(predict_job, tasks):
                if not self._failed(job, result):
                    content = PREDICTIONS.encode({"predictions": torch.from_numpy(result.copy())}, {})
                    self._predictions.put(keys[job], content)
                    found[job] = result
                progress.update()
        return found

    def _note_if_finished(self, job: Job) -> bool:
        stored = self.weights.get(job.key)
        if stored:
            self.checksums[job], self.seconds[job] = checksum(stored[0]), stored[1]["seconds"]
        return bool(stored)

    def _alive(self, jobs: Iterable[Job]) -> Iterator[Job]:
        return (job for job in jobs if job.mutant not in self._failures)

    def _failed(self, job: Job, result: object) -> bool:
        """Failures are not stored, so the next run tries again."""
        if not isinstance(result, Failure):
            return False
        if job.mutant is None:
            raise InputError(f"The unmutated subject failed: {result.reason}")
        log.warning("%s failed: %s", job.name, result.reason)
        self._failures[job.mutant] = result.reason
        return True


def stack(predictions: dict[Job, np.ndarray], jobs: Sequence[Job]) -> np.ndarray:
    return np.stack([predictions[job] for job in jobs])
