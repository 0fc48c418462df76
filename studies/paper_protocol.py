"""The LSCD paper's protocol: each proxy is computed on each mutant, and set against that mutant's score."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import torch

from ..data import ImageSet
from ..data.hashing import digest
from ..data.progress import progress_bar
from ..data.tensor_files import TensorFormat
from ..execution.jobs import Job, restore_job
from ..execution.runner import Runner
from ..execution.store import Store
from ..execution.workers import Failure
from ..models import Tracer
from ..models.devices import pick_device
from ..mutation import PredictionTable, Subject, instances
from ..proxies import Proxy, fit_proxies
from .analysis import describe_proxies
from .paper_statistics import KEYS, OTHER_RANGE
from .settings import ANALYSIS_VERSION

log = logging.getLogger(__name__)

MEASUREMENTS = TensorFormat("adequacy measurements", 1)
CLEAN_SHARE = 0.3  # of the test set, in the authors' mixed set; the fuzzed sets share the rest


def paper_proxies(proxies: Sequence[Proxy]) -> list[Proxy]:
    """Surprise coverage takes each set's own range. A forecast is about the original, and is left out."""
    ranged = [replace(p, range="own") if p.is_built_in and "range" in p.settings else p for p in proxies]
    others = [replace(p, name=OTHER_RANGE) for p in proxies if p.name == "dsc"]
    return [each for each in (*ranged, *others) if not each.forecasts]


def paper_sets(parts: pd.Series, seed: int) -> dict[str, np.ndarray]:
    """The pool's rows for the clean set, each fuzzed set and their mixture.

    All are cut to the size of the smallest, or a coverage would mostly measure their sizes.
    """
    sets = {str(part): np.flatnonzero(parts == part) for part in parts.unique() if part != "corrupted"}
    size, cutting = min(map(len, sets.values())), np.random.default_rng([seed, 7])
    sets = {part: np.sort(cutting.permutation(rows)[:size]) for part, rows in sets.items()}
    rng, (clean, *fuzzed) = np.random.default_rng([seed, 5]), sets
    each = int((1 - CLEAN_SHARE) / len(fuzzed) * size)
    counts = {clean: size - each * len(fuzzed)} | dict.fromkeys(fuzzed, each)
    mixed = [rng.permutation(rows)[: counts[part]] for part, rows in sets.items()]
    return sets | {"mixed": np.concatenate(mixed)}


def with_centroids(runner: Runner, table: PredictionTable) -> list[Job]:
    """The first instance of each mutant that gets some training input of every class right."""
    jobs = [some[0] for mutant, some in runner.plan.mutants.items() if mutant.name in table.predictions]
    labels, said = runner.subject.train.targets, runner.predict(runner.subject.train, "Predicting")
    return [job for job in jobs if set(labels[said[job] == labels]) == set(labels)]


def measure_points(
    runner: Runner,
    jobs: list[Job],
    table: PredictionTable,
    pool: ImageSet,
    proxies: Sequence[Proxy],
    seed: int,
) -> pd.DataFrame:
    """One row for each of these instances and each of the paper's test sets."""
    sets, proxies = paper_sets(pool.metadata["part"], seed), paper_proxies(proxies)
    used = np.unique(np.concatenate(list(sets.values())))
    places = [np.searchsorted(used, rows) for rows in sets.values()]
    values, points = _measure_all(runner, jobs, pool.take(used), places, proxies), []
    for job in jobs:
        differs = table.predictions[job.name][0] != table.originals[0]
        for index, (part, rows) in enumerate(sets.items()):
            points.append((job.name, part, differs[rows].mean(), *values[job][:, index]))
    return pd.DataFrame(points, columns=[*KEYS, *(each.name for each in proxies)])


def _measure_all(
    runner: Runner, jobs: list[Job], images: ImageSet, sets: list[np.ndarray], proxies: Sequence[Proxy]
) -> dict[Job, np.ndarray]:
    store = Store(runner.out / "measurements", MEASUREMENTS)
    method = ANALYSIS_VERSION, list(describe_proxies(proxies)["proxy_settings"].items())
    keys = {job: digest(job.key, runner.checksums[job], images.digest, *sets, method) for job in jobs}
    found = {job: file[0]["values"].numpy() for job in jobs if (file := store.get(keys[job]))}
    pending = [job for job in jobs if job not in found]
    shared = runner.workers.share((images, sets, proxies)) if pending else None
    tasks = ((job, (runner.shared_subject, job, runner.read(job), shared, runner.device)) for job in pending)
    with progress_bar("Computing the proxies on each mutant", len(pending)) as progress:
        for job, values in runner.workers.map(measure, tasks):
            if isinstance(values, Failure):
                log.warning("The proxies have no value on %s: %s", job.name, values.reason)
                found[job] = np.full((len(proxies), len(sets)), np.nan)
            else:
                store.put(keys[job], MEASUREMENTS.encode({"values": torch.from_numpy(values.copy())}, {}))
                found[job] = values
            progress.update()
    return found


def measure(subject: Subject, job: Job, weights: bytes, work: Any, device: str | None) -> np.ndarray:
    """(proxies, sets), on a worker."""
    (images, sets, proxies), model = work, restore_job(subject, job, weights)
    train, pool = (
        Tracer(model, device=device, preprocessing=instances.steps_of(subject, job.mutant, phase))(inputs)
        for phase, inputs in (("training", subject.train), ("serving", images))
    )
    fitted = fit_proxies(proxies, train, str(pick_device(device)))
    return np.array([each.on(pool)(sets) for each in fitted.values()])
