"""The LSCD paper's protocol: each proxy is computed on each mutant, and set against that mutant's score."""

import logging
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
import safetensors.torch
import torch

from ..data import ImageSet
from ..data.hashing import digest
from ..data.progress import progress_bar
from ..data.tensor_files import TensorFormat
from ..execution.jobs import Job
from ..execution.runner import Runner
from ..execution.store import Cache
from ..execution.workers import Failure
from ..models import Tracer
from ..mutation import PredictionTable, Subject, instances
from ..proxies import fit_proxies, proxy, proxy_names
from . import correlation
from .pool import GUIDES
from .settings import ANALYSIS_VERSION

log = logging.getLogger(__name__)

MEASUREMENTS = TensorFormat("adequacy measurements", 1)
SCOPES = ("pooled", "within")
SETS = ("clean", *GUIDES, "union")


def paper_proxies() -> list[str]:
    """A forecast, or its baseline, is about the original's mutants, and means nothing on one of them."""
    return [name for name in proxy_names() if not name.startswith("forecast_") and name != "confidence"]


def paper_points(
    runner: Runner, table: PredictionTable, pool: ImageSet, names: Sequence[str]
) -> pd.DataFrame:
    """One row per mutant and test set, from instance 0."""
    rows = np.flatnonzero(pool.metadata["part"].isin(SETS))
    images = pool.take(rows)
    sets = {part: np.flatnonzero(images.metadata["part"] == part) for part in SETS}
    sets = {part: members for part, members in sets.items() if len(members)} | {"union": np.arange(len(rows))}
    scored = {mutant.name for mutant in table.with_status("scored")}
    jobs = [some[0] for mutant, some in runner.plan.mutants.items() if mutant.name in scored]
    values = _measure_all(runner, jobs, images, list(sets.values()), names)
    points = []
    for job in jobs:
        differs = table.predictions[job.name][0, rows] != table.originals[0, rows]
        for index, (part, members) in enumerate(sets.items()):
            point = {"mutant": job.name, "set": part, "disagreement": differs[members].mean()}
            points.append(point | dict(zip(names, values[job][:, index], strict=True)))
    return pd.DataFrame(points, columns=["mutant", "set", "disagreement", *names])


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
    return np.array(
        [
            [
                np.diag(correlation.correlations(*_frames(points), method))
                for method in ("spearman", "pearson")
            ]
            for points in (pairs, centred)
        ]
    )


def _frames(pairs: np.ndarray) -> tuple[pd.DataFrame, pd.DataFrame]:
    proxies, scores = pairs.reshape(2, -1, pairs.shape[-1])
    return pd.DataFrame(proxies), pd.DataFrame(scores)


def _measure_all(
    runner: Runner, jobs: list[Job], images: ImageSet, sets: list[np.ndarray], names: Sequence[str]
) -> dict[Job, np.ndarray]:
    cache = Cache(runner.out / "measurements", MEASUREMENTS)
    method = ANALYSIS_VERSION, [(name, proxy(name).settings) for name in names]
    keys = {job: digest(job.key, runner.checksums[job], images.digest, *sets, method) for job in jobs}
    found = {job: file[0]["values"].numpy() for job in jobs if (file := cache.get(keys[job]))}
    pending = [job for job in jobs if job not in found]
    shared = runner.workers.share((images, sets)) if pending else None
    tasks = (
        (job, (runner.shared_subject, job, runner.read(job), shared, names, runner.device)) for job in pending
    )
    with progress_bar("Computing the proxies on each mutant", len(pending)) as progress:
        for job, values in runner.workers.map(measure, tasks):
            if isinstance(values, Failure):
                log.warning("The proxies have no value on %s: %s", job.name, values.reason)
                found[job] = np.full((len(names), len(sets)), np.nan)
            else:
                cache.put(keys[job], MEASUREMENTS.encode({"values": torch.from_numpy(values.copy())}, {}))
                found[job] = values
            progress.update()
    return found


def measure(
    subject: Subject, job: Job, weights: bytes, test: Any, names: Sequence[str], device: str | None
) -> np.ndarray:
    """(proxies, sets), on a worker."""
    images, sets = test
    tracer = Tracer(instances.restore(subject, job.mutant, safetensors.torch.load(weights)), device=device)
    train, pool = tracer(ImageSet(subject.train.inputs, subject.train.targets)), tracer(images)
    fitted = fit_proxies(names, train, str(tracer.device))
    return np.array([fitted[name].on(pool)(sets) for name in names])
