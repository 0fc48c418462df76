"""The LSCD paper's protocol: each proxy is computed on each mutant, and set against that mutant's score."""

import logging
from collections.abc import Mapping, Sequence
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
from ..execution.store import Cache
from ..execution.workers import Failure
from ..models import Tracer
from ..models.devices import pick_device
from ..mutation import PredictionTable, Subject, instances
from ..proxies import Proxy, fit_proxies
from . import correlation
from .proxy_records import describe_proxies
from .settings import ANALYSIS_VERSION

log = logging.getLogger(__name__)

MEASUREMENTS = TensorFormat("adequacy measurements", 1)
SCOPES = ("pooled", "within")
CLEAN_SHARE = 0.3  # of the test set, in the authors' mixed set; the fuzzed sets share the rest
SMALL, SMALL_SET = 500, "small "  # the size of a fuzzed set in the released presets, and its name's start
OTHER_RANGE = "dsc_training_range"


def paper_proxies(proxies: Sequence[Proxy], coverage_range: str) -> list[Proxy]:
    """A forecast is about the original's mutants, and means nothing on one of them."""
    ranged = [
        replace(p, range=coverage_range) if p.is_built_in and "range" in p.settings else p for p in proxies
    ]
    others = [replace(p, name=OTHER_RANGE) for p in proxies if p.name == "dsc" and coverage_range == "own"]
    return [each for each in (*ranged, *others) if not each.forecasts]


def paper_sets(parts: pd.Series, mixed_set: str, seed: int) -> dict[str, np.ndarray]:
    """The pool's rows for the clean set, each fuzzed set and their mixture."""
    sets = {str(part): np.flatnonzero(parts == part) for part in parts.unique() if part != "corrupted"}
    if mixed_set == "union":
        return sets | {"union": np.concatenate(list(sets.values()))}
    rng, (clean, *fuzzed) = np.random.default_rng([seed, 5]), sets
    shares = {clean: CLEAN_SHARE} | dict.fromkeys(fuzzed, (1 - CLEAN_SHARE) / max(len(fuzzed), 1))
    mixed = [rng.permutation(rows)[: int(shares[part] * len(rows))] for part, rows in sets.items()]
    small = {SMALL_SET + part: rng.permutation(sets[part])[:SMALL] for part in fuzzed}
    return sets | {"mixed": np.concatenate(mixed)} | small


def paper_points(
    runner: Runner,
    table: PredictionTable,
    pool: ImageSet,
    sets: Mapping[str, np.ndarray],
    proxies: Sequence[Proxy],
    leave_out: str,
) -> pd.DataFrame:
    """One row per mutant and test set, from instance 0."""
    used = np.unique(np.concatenate(list(sets.values())))
    jobs = [some[0] for mutant, some in runner.plan.mutants.items() if mutant.name in table.predictions]
    if leave_out == "trivial":
        jobs = [job for job in jobs if job.name in {mutant.name for mutant in table.with_status("scored")}]
    else:  # a centroid needs a training input of its class that the mutant gets right
        labels, said = runner.subject.train.targets, runner.predict(runner.subject.train, "Predicting")
        jobs = [job for job in jobs if set(labels[said[job] == labels]) == set(labels)]
    places = [np.searchsorted(used, rows) for rows in sets.values()]
    values, names, points = (
        _measure_all(runner, jobs, pool.take(used), places, proxies),
        [p.name for p in proxies],
        [],
    )
    for job in jobs:
        differs = table.predictions[job.name][0] != table.originals[0]
        for index, (part, rows) in enumerate(sets.items()):
            point = {"mutant": job.name, "set": part, "disagreement": differs[rows].mean()}
            points.append(point | dict(zip(names, values[job][:, index], strict=True)))
    return pd.DataFrame(points, columns=["mutant", "set", "disagreement", *names])


def as_published(measured: pd.DataFrame) -> pd.DataFrame:
    """Without the sets and the proxy that were measured only to explain the result."""
    rows = measured[~measured["set"].str.startswith(SMALL_SET)]
    return rows.drop(columns=OTHER_RANGE, errors="ignore").reset_index(drop=True)


def paper_correlations(points: pd.DataFrame, resamples: int, seed: int) -> pd.DataFrame:
    """The intervals resample mutants, since one mutant's points belong together."""
    names = list(points.columns[3:])
    if not len(points):
        return pd.DataFrame()
    shape = (-1, points["set"].nunique(), len(names))  # mutants, sets, proxies
    values = points[names].to_numpy(float).reshape(shape)
    scores = np.broadcast_to(points["disagreement"].to_numpy(float).reshape(*shape[:2], 1), values.shape)
    known = np.isfinite(values)
    kept = np.column_stack([kept_points(points, name) for name in names]).reshape(shape)
    pairs = np.where(kept, np.stack([values, scores]), np.nan)

    estimates = _measures(pairs)
    rng = np.random.default_rng([seed, 3])
    resampled = correlation.resample(
        [np.arange(len(scores))], lambda some: _measures(pairs[:, some]), resamples, rng
    )
    rows = []
    for s, scope in enumerate(SCOPES):
        for i, name in enumerate(names):
            spearman, pearson = estimates[s, :, i]
            rows.append(
                {"protocol": "paper", "scope": scope, "proxy": name, "score": "disagreement"}
                | {"n": kept[..., i].sum(), "dropped": (known & ~kept)[..., i].sum()}
                | {"spearman": spearman, "interval": correlation.interval(spearman, resampled[s, 0, i])}
                | {"pearson": pearson, "pearson_interval": correlation.interval(pearson, resampled[s, 1, i])}
                | {"reason": correlation.UNDEFINED if np.isnan(spearman) else None}
            )
    return pd.DataFrame(rows)


def kept_points(points: pd.DataFrame, name: str) -> np.ndarray:
    """Those with both values no further outside their set's 20–80% range than 1.5 times that range."""
    pairs = points[[name, "disagreement"]].astype(float)
    low, high = (pairs.groupby(points["set"]).transform("quantile", share) for share in (0.2, 0.8))
    return ((pairs >= low - 1.5 * (high - low)) & (pairs <= high + 1.5 * (high - low))).all(axis=1).to_numpy()


def _measures(pairs: np.ndarray) -> np.ndarray:
    """(pooled or within, Spearman or Pearson, proxies)"""
    known = np.isfinite(pairs)
    means = np.where(known, pairs, 0).sum(1, keepdims=True) / np.maximum(known.sum(1, keepdims=True), 1)
    centred = np.where(np.isclose(pairs, means, rtol=1e-12, atol=0), 0, pairs - means)
    scopes = (points.reshape(2, -1, pairs.shape[-1]) for points in (pairs, centred))
    return np.array([[correlation.paired(x, y, how) for how in ("spearman", "pearson")] for x, y in scopes])


def _measure_all(
    runner: Runner, jobs: list[Job], images: ImageSet, sets: list[np.ndarray], proxies: Sequence[Proxy]
) -> dict[Job, np.ndarray]:
    cache = Cache(runner.out / "measurements", MEASUREMENTS)
    method = ANALYSIS_VERSION, list(describe_proxies(proxies)["proxy_settings"].items())
    keys = {job: digest(job.key, runner.checksums[job], images.digest, *sets, method) for job in jobs}
    found = {job: file[0]["values"].numpy() for job in jobs if (file := cache.get(keys[job]))}
    pending = [job for job in jobs if job not in found]
    shared = runner.workers.share((images, sets, proxies)) if pending else None
    tasks = ((job, (runner.shared_subject, job, runner.read(job), shared, runner.device)) for job in pending)
    with progress_bar("Computing the proxies on each mutant", len(pending)) as progress:
        for job, values in runner.workers.map(measure, tasks):
            if isinstance(values, Failure):
                log.warning("The proxies have no value on %s: %s", job.name, values.reason)
                found[job] = np.full((len(proxies), len(sets)), np.nan)
            else:
                cache.put(keys[job], MEASUREMENTS.encode({"values": torch.from_numpy(values.copy())}, {}))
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
