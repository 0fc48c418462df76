"""Run a correlation study from start to finish: originals, pool, mutants, both protocols."""

import logging
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ..data import ImageSet, InputError, load_set, save_set
from ..data.checks import Finding, near_chance, warnings_about
from ..data.errors import DamagedFileError
from ..data.examples import Examples
from ..data.hashing import digest
from ..data.json_values import jsonable
from ..execution.runner import DIVERGES, Runner, start_workers
from ..execution.store import exclusive
from ..models import Recipe, Tracer
from ..mutation import PredictionTable
from ..proxies import proxy_names
from .analysis import analyse, describe_proxies, drawing_confidences
from .paper_protocol import paper_correlations, paper_points, paper_proxies
from .planning import Prepared, prepare
from .pool import build_pool, candidate_count, pixel_digests
from .presets import preset, preset_of
from .settings import ANALYSIS_VERSION, StudySettings
from .study import Study, pool_path
from .study_file import FILE_NAME, read_study, save_study

log = logging.getLogger(__name__)


def run_study(
    settings: StudySettings | str,
    out: str | Path,
    *,
    workers: int | None = None,
    scheduler: str | None = None,
    device: str | None = None,
) -> Study:
    """Run a study, or a preset by its name, in the folder `out`. Finished work there is not done again."""
    settings, out = preset(settings) if isinstance(settings, str) else settings, Path(out)
    with start_workers(workers, scheduler, device) as started:
        prepared = prepare(settings, started.count, device if started.local else None)
        with exclusive(out):
            earlier = _earlier_study(out, settings.name, prepared.train)
            runner = Runner(prepared.subject, prepared.plan, out, started, device)
            runner.announce()
            _run(prepared, runner, earlier)
            study = read_study(out / FILE_NAME, out)
    trainings = {"planned": len(prepared.plan.jobs), "reused": runner.reused}
    return replace(study, info=study.info | {"trainings": trainings})


def _run(prepared: Prepared, runner: Runner, earlier: Study | None) -> None:
    settings, train, test, first = prepared.settings, prepared.train, prepared.test, runner.plan.originals[0]
    runner.train(runner.plan.originals, "Training the originals")
    original = runner.model(first)
    tracer = Tracer(original, device=runner.device if runner.workers.local else None)
    train_trace = tracer(train)
    if not np.isfinite(train_trace.logits).all():
        raise InputError(DIVERGES)
    warnings = warnings_about(test, train)
    if problem := near_chance(train_trace.predictions, train_trace.labels):
        message = (
            f"On its training set, the original gets {problem} The results mean little: check the recipe."
        )
        warnings.insert(0, Finding("near_chance", message))
    for warning in warnings:
        log.warning("Warning: %s", warning.message)
    pool_key = digest(
        ANALYSIS_VERSION, runner.checksums[first], test.digest, settings.corner_cases, settings.seed
    )
    path = pool_path(runner.out, pool_key)
    try:
        pool = load_set(path)
    except InputError:  # absent or damaged
        pool = build_pool(train, test, tracer, train_trace, settings.corner_cases, settings.seed)
        path.unlink(missing_ok=True)
        save_set(pool, path)
    runner.train(runner.plan.jobs, "Training the mutants")
    table = runner.table(Examples.of(pool))
    for warning in ground_truth_warnings(table, train):
        log.warning("Warning: %s", warning.message)
        warnings.append(warning)

    info = _info(prepared, runner, table, pool, pool_key) | {"warnings": [vars(w) for w in warnings]}
    # Equal ground truth and settings give equal results.
    info["key"] = digest(ANALYSIS_VERSION, info, proxy_names(), [mutant.status for mutant in table.mutants])
    if earlier is None or earlier.info["key"] != info["key"] or _lacks_measurements(earlier):
        last = runner.model(runner.plan.originals[-1])
        confidences = drawing_confidences(Tracer(last, layers=[], device=tracer.device), test)
        results = analyse(
            table, pool, tracer, train_trace, settings.sets, settings.resamples, settings.seed, confidences
        )
        if settings.corner_cases:
            points = paper_points(runner, table, pool, paper_proxies())
            paper = paper_correlations(points, 10 * settings.resamples, settings.seed)
            results["correlations"] = pd.concat([results["correlations"], paper], ignore_index=True)
            results["paper_points"] = points
        study = Study(info, table, pool.metadata, original.state_dict(), results, confidences=confidences)
        save_study(study, runner.out / FILE_NAME)


def _lacks_measurements(study: Study) -> bool:
    """A worker that failed on a mutant leaves even that mutant's set sizes empty."""
    return "paper_points" in study.results and bool(study.results["paper_points"]["size"].isna().any())


def _earlier_study(out: Path, name: str, train: ImageSet) -> Study | None:
    if not (out / FILE_NAME).exists():
        return None
    try:
        earlier = read_study(out / FILE_NAME)
    except DamagedFileError:
        if (out / "weights").is_dir():  # it was ours, and the weights will restore it
            return None
        raise
    if earlier.name != name:
        raise InputError(f"{out} holds the study {earlier.name}. Give {name} a folder of its own.")
    before = earlier.info["train"]
    if before["digest"] != train.digest and before["name"] != _from_anywhere(train.name):
        raise InputError(f"{out} holds a study of {before['name']}. Give this one a folder of its own.")
    return earlier


def _from_anywhere(source: str) -> str:
    return str(Path(source).resolve()) if Path(source).exists() else source


def _info(
    prepared: Prepared, runner: Runner, table: PredictionTable, pool: ImageSet, pool_key: str
) -> dict[str, Any]:
    settings, size = prepared.settings, len(prepared.test)
    recipe = vars(settings.recipe) if isinstance(settings.recipe, Recipe) else "the user's own function"
    plain = {
        name: value for name, value in vars(settings).items() if name not in ("train", "test", "network")
    }
    data = {
        split: {
            "name": _from_anywhere(images.name),
            "edition": images.edition,
            "size": len(images),
            "digest": images.digest,
        }
        for split, images in (("train", prepared.train), ("test", prepared.test))
    }
    info = {
        "settings": plain | {"recipe": recipe},
        "preset": preset_of(settings),
        **data,
        "pool": {
            "key": pool_key,
            "parts": pool.metadata["part"].value_counts(sort=False).to_dict(),
            "corrupted_candidates": candidate_count(size),
            "digests": pixel_digests(pool),
        },
        "accuracy": (table.originals[:, :size] == table.targets[:size]).mean(axis=1),
        "training_seconds": np.mean([runner.seconds[job] for job in prepared.plan.originals]),
        **describe_proxies(),
        "versions": {package: version(package) for package in ("adequacy", "torch", "numpy")},
        "jobs": [
            {"name": job.name, "instance": job.instance, "seed": job.seed, "key": job.key}
            for job in prepared.plan.jobs
        ],
    }
    return jsonable(info)


def ground_truth_warnings(table: PredictionTable, train: ImageSet) -> list[Finding]:
    found = []
    if (table.originals == table.originals[0]).all():
        message = (
            "All originals predict alike, so the controls mean nothing. Does your code fix its own seed?"
        )
        found.append(Finding("no_training_noise", message))
    if (trained := len(np.unique(train.labels))) < (table.classes or 0):
        message = (
            f"The labels run to {(table.classes or 0) - 1:,}, and training has only {trained:,} of them. "
            "The others count as untested in the classes score, and are left out of its forecast."
        )
        found.append(Finding("absent_classes", message))
    return found
