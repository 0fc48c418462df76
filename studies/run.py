"""Run a correlation study from start to finish: originals, pool, mutants, both protocols."""

import logging
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
import torch

from .. import __version__
from ..corner_cases.corruptions import name_of
from ..data import ImageSet, InputError, InputSet, Trace, load_set, save_set
from ..data.checks import Finding, near_chance, require_better_than_chance, warnings_about
from ..data.errors import DamagedFileError
from ..data.hashing import digest
from ..data.json_values import jsonable
from ..execution.runner import DIVERGES, Runner, start_workers
from ..execution.store import WEIGHTS, Store, exclusive
from ..models import FineTuning, Recipe, Tracer
from ..models.prefix_cache import from_the_cut
from ..models.user_code import code_digest
from ..mutation import PredictionTable, mutants
from ..mutation.instances import weights_to_keep
from .analysis import analyse, describe_proxies, drawing_confidences
from .budget import Estimate
from .claims import with_paper_results
from .paper_protocol import MEASUREMENTS, measure_points, with_centroids
from .planning import Prepared, prepare
from .pool import build_pool, candidate_count, clean_pool, pixel_digests
from .presets import preset, preset_of
from .recommendation import TOO_SMALL, is_too_small
from .recordings import FROM_SCRATCH
from .released_trainings import keep_released_trainings, released_keys
from .set_scores import BASE_SCORES
from .settings import ANALYSIS_VERSION, StudySettings
from .study import Study, pool_path
from .study_file import FILE_NAME, read_study, save_study

log = logging.getLogger(__name__)

LIBRARIES = ("torch", "numpy", "scipy", "scikit-learn", "albumentations")  # whose versions can move results
NO_TRAINING_NOISE = Finding(
    "no_training_noise",
    "All originals predict alike, so the controls mean nothing. Does your code fix its own seed?",
)


def run_study(
    settings: StudySettings | str,
    out: str | Path,
    *,
    workers: int | None = None,
    scheduler: str | None = None,
    device: str | None = None,
    on_original: Callable[[Trace], None] | None = None,
) -> Study:
    """Train a study's mutants, and correlate the proxies with their scores. Finished work is not done again.

    Parameters
    ----------
    settings
        The study, or the name of a preset.
    out
        The folder that keeps its trainings and its results.
    workers, scheduler
        The number of local worker processes, where 0 stands for this process, or a Dask cluster's address.
    device
        Where the models train.
    on_original
        It gets the original's trace of the test set, before the mutants train.

    Examples
    --------
    >>> run_study("digits", "adequacy-out/digits").results["recommendations"]  # doctest: +SKIP
    """
    settings, out = preset(settings) if isinstance(settings, str) else settings, Path(out)
    with start_workers(workers, scheduler, device) as started:
        here = device if started.local else None
        prepared = prepare(settings, started.count, here)
        with exclusive(out):
            earlier = _earlier_study(out, settings.name, prepared.train)
            keep_released_trainings(prepared, out, here)
            runner = Runner(prepared.subject, prepared.plan, out, started, device)
            runner.announce()
            plan = prepared.plan
            if not settings.paper_only and is_too_small(plan.instances, len(plan.originals)):
                log.warning("Warning: %s", TOO_SMALL)
            _run(prepared, runner, earlier, on_original)
            study = read_study(out / FILE_NAME, out)
    trainings = {"planned": len(plan.jobs), "reused": runner.reused}
    return replace(study, info=study.info | {"trainings": trainings})


def dry_run(
    settings: StudySettings, out: Path, workers: int | None, scheduler: str | None, device: str | None
) -> dict[str, Any]:
    """What `run_study` would do, and about how long it would take. It writes nothing to `out`."""
    with start_workers(workers, scheduler, device) as started:
        here = device if started.local else None
        prepared = prepare(settings, started.count, here)
        estimate = Estimate(prepared.subject, prepared.plan, prepared.settings, started.count, here)
    plan, store, released = prepared.plan, Store(out / "weights", WEIGHTS), released_keys(prepared, out, here)
    pending = [job for job in plan.jobs if job not in released and store.get(job.key) is None]
    rows = []
    for jobs in (plan.originals, *plan.mutants.values()):
        left = [job for job in jobs if job in pending]
        seconds = estimate.speed["training"] * sum(job.work for job in left)
        rows.append({"name": jobs[0].name, "instances": len(jobs), "pending": len(left), "seconds": seconds})
    return {
        "name": settings.name,
        "train": prepared.train.edition,
        "test": prepared.test.edition,
        "plan": rows,
        "not_applicable": {mutant.name: reason for mutant, reason in plan.not_applicable.items()},
        "trainings": len(plan.jobs),
        "pending": len(pending),
        "workers": estimate.workers,
        "estimated_seconds": estimate.seconds(pending),
    }


def _run(
    prepared: Prepared, runner: Runner, earlier: Study | None, on_original: Callable[[Trace], None] | None
) -> None:
    settings, subject, train, test = prepared.settings, prepared.subject, prepared.train, prepared.test
    # One task for each worker is enough to see whether the recipe works.
    first = runner.plan.originals[: max(1, runner.workers.count)]
    runner.train(first, "Training the first originals")
    original, device = runner.model(runner.plan.originals[0]), runner.device if runner.workers.local else None
    tracer = Tracer(original, device=device, preprocessing=subject.preprocessing)
    if isinstance(subject.network, FineTuning):
        tracer.predictor = tracer.predictor.in_quickest_layout(subject.train)
    train_trace = tracer(subject.train)
    if not np.isfinite(train_trace.logits).all():
        raise InputError(DIVERGES)
    _require_a_trained_model(train_trace)
    prepared = _without_slow_proxies(prepared, train_trace)
    if on_original:
        on_original(tracer(subject.test))
    warnings = warnings_about(test, train)
    for warning in warnings:
        log.warning("Warning: %s", warning.message)
    runner.train(runner.plan.originals, "Training the originals")
    pool, pool_key = _pool(prepared, runner, tracer, train_trace)
    runner.train(runner.plan.jobs, "Training the mutants")
    table = runner.table(inputs := subject.examples_of(pool))
    if (table.originals == table.originals[0]).all():
        log.warning("Warning: %s", NO_TRAINING_NOISE.message)
        warnings.append(NO_TRAINING_NOISE)

    info = _info(prepared, runner, table, pool, pool_key) | {"warnings": [vars(w) for w in warnings]}
    # Equal ground truth and settings give equal results.
    info["key"] = digest(ANALYSIS_VERSION, info, [mutant.status for mutant in table.mutants])
    if earlier and earlier.info["key"] == info["key"] and not _lacks_measurements(earlier):
        return
    jobs = with_centroids(runner, table) if settings.corner_cases else []
    if settings.corner_cases and not jobs:
        raise InputError("No mutant has a centroid for every class. Set corner_cases to 0, or train longer.")
    drawing: dict[str, Any] = {}
    if not settings.paper_only:
        last = runner.model(runner.plan.originals[-1])
        clean, steps = subject.test, subject.preprocessing
        if not subject.is_estimator:
            last, clean, steps = from_the_cut(last, clean, steps, tracer.device)
        last = Tracer(last, layers=[], device=device, preprocessing=steps)
        drawing = {"sets": settings.sets, "resamples": settings.resamples, "seed": settings.seed}
        drawing["confidences"] = drawing_confidences(last, clean)
        drawing["kept"] = partial(_kept, Store(runner.out / "measurements", MEASUREMENTS), info["key"])
    traces = train_trace, tracer(inputs)
    results = analyse(table, pool.metadata, *traces, prepared.proxies, str(tracer.device), **drawing)
    weights = WEIGHTS.encode({} if subject.is_estimator else weights_to_keep(original, subject.network), {})
    study = Study(info, table, pool.metadata, weights, results, confidences=drawing.get("confidences"))
    if jobs and isinstance(pool, ImageSet):
        measured = measure_points(runner, jobs, table, pool, prepared.proxies, settings.seed)
        study = with_paper_results(study, measured)
    save_study(study, runner.out / FILE_NAME)


def _require_a_trained_model(train: Trace) -> None:
    try:
        require_better_than_chance(train)
    except InputError:  # whose advice is for a model that was loaded
        raise InputError(
            f"On its own training set, the original gets {near_chance(train.predictions, train.labels)} "
            "A mutant could hardly be worse. Check the recipe, the preprocessing and the labels."
        ) from None


def _kept(store: Store, study_key: str, name: str, compute: Callable[[], np.ndarray]) -> np.ndarray:
    """A piece of resampling takes minutes, so an interrupted study does not repeat those that it finished."""
    if stored := store.get(key := digest(study_key, name, BASE_SCORES)):
        return stored[0]["values"].numpy()
    values = compute()
    store.put(key, MEASUREMENTS.encode({"values": torch.from_numpy(values)}, {}))
    return values


def _without_slow_proxies(prepared: Prepared, train: Trace) -> Prepared:
    if prepared.settings.proxies:
        return prepared
    for name in (each.name for each in prepared.proxies if not each.suits_many_sets(train)):
        log.info("%s would take long on layers this wide. It is left out unless --proxies names it.", name)
    return replace(prepared, proxies=[each for each in prepared.proxies if each.suits_many_sets(train)])


def _pool(prepared: Prepared, runner: Runner, original: Tracer, train_trace: Trace) -> tuple[InputSet, str]:
    settings, train, test = prepared.settings, prepared.train, prepared.test
    varied = settings.guides, settings.corruptions
    key = digest(
        *(ANALYSIS_VERSION, runner.checksums[runner.plan.originals[0]], test.digest),
        *(settings.corner_cases, settings.seed, code_digest(varied)),
    )
    is_varied = settings.corner_cases or settings.corruptions != ()
    if not (is_varied and isinstance(train, ImageSet) and isinstance(test, ImageSet)):
        return clean_pool(test), key
    path = pool_path(runner.out, key)
    try:
        return load_set(path), key
    except InputError:  # absent or damaged
        pool = build_pool(train, test, original, train_trace, settings.corner_cases, settings.seed, *varied)
        path.unlink(missing_ok=True)
        save_set(pool, path)
        return pool, key


def _lacks_measurements(study: Study) -> bool:
    """A worker that failed on a mutant leaves even that mutant's set sizes empty."""
    return "varied_points" in study.results and bool(study.results["varied_points"]["size"].isna().any())


def _earlier_study(out: Path, name: str, train: InputSet) -> Study | None:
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
    prepared: Prepared, runner: Runner, table: PredictionTable, pool: InputSet, pool_key: str
) -> dict[str, Any]:
    settings, size = prepared.settings, len(prepared.test)
    recipe = vars(settings.recipe) if isinstance(settings.recipe, Recipe) else "the user's own function"
    plain = {
        name: value for name, value in vars(settings).items() if name not in ("train", "test", "network")
    }
    named = {  # a stored study never names code to run
        "mutants": [each.name for each in mutants(settings.mutants)],
        "proxies": settings.proxies and [each.name for each in prepared.proxies],
        "corruptions": settings.corruptions and list(map(name_of, settings.corruptions)),
        "channels": prepared.channels,
        "pretrained": vars(settings.network) if isinstance(settings.network, FineTuning) else None,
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
        "settings": plain | {"recipe": recipe} | named,
        "kind": _kind(prepared),
        "input_kind": prepared.train.kind,
        "shortcuts": runner.shortcuts,
        "preset": preset_of(settings),
        **data,
        "pool": {
            "key": pool_key,
            "parts": pool.metadata["part"].value_counts(sort=False).to_dict(),
            "corrupted_candidates": candidate_count(size, settings.corruptions),
            "digests": pixel_digests(pool),
        },
        "accuracy": (table.originals[:, :size] == table.targets[:size]).mean(axis=1),
        "training_seconds": np.mean([runner.seconds[job] for job in prepared.plan.originals]),
        **describe_proxies(prepared.proxies),
        "versions": {"adequacy": __version__} | {package: version(package) for package in LIBRARIES},
        "jobs": [
            {"name": job.name, "instance": job.instance, "seed": job.seed, "key": job.key}
            for job in prepared.plan.jobs
        ],
    }
    return jsonable(info)


def _kind(prepared: Prepared) -> str:
    if isinstance(prepared.settings.network, FineTuning):
        return f"pretrained {prepared.train.kind} model"
    return "estimator" if prepared.subject.is_estimator else FROM_SCRATCH
