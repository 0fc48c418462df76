"""Keep the trainings of a study that 0e00e0e finished, whose keys were hashed in another way."""

import logging
from contextlib import suppress
from pathlib import Path
from typing import Any

import safetensors.torch
import torch

from ..data.errors import InputError
from ..data.json_values import jsonable
from ..execution.jobs import TRAINING_VERSION, Job, predict_job, run_job
from ..execution.store import WEIGHTS, Store
from ..execution.workers import Failure, call
from ..models import FineTuning, Recipe
from ..mutation.operators import OPERATORS
from .planning import Prepared
from .presets import preset_of
from .reuse import ROUNDING_SHARE
from .study import Study
from .study_file import FILE_NAME, read_study

log = logging.getLogger(__name__)

CHANGED_OPERATORS = {"capacity"}
ROUNDING_DISTANCE = 0.02  # of the distance between the weights of two seeds


def released_keys(prepared: Prepared, out: Path, device: str | None) -> dict[Job, str]:
    """The keys that `study.json` lists for the planned jobs, if the subject is still the one that trained."""
    earlier = _released_study(out)
    if earlier is None or not _is_unchanged(prepared, earlier, out, device):
        return {}
    keys = {(job["name"], job["seed"]): job["key"] for job in earlier.info["jobs"]}
    jobs = [job for job in prepared.plan.jobs if (job.name, job.seed) in keys and _trains_as_released(job)]
    return {job: keys[job.name, job.seed] for job in jobs}


def keep_released_trainings(prepared: Prepared, out: Path, device: str | None) -> None:
    """Copy them to today's keys, which notice any later edit."""
    store = Store(out / "weights", WEIGHTS)
    for job, key in released_keys(prepared, out, device).items():
        if stored := store.get(key):
            store.put(job.key, WEIGHTS.encode(stored[0], stored[1] | {"training_version": TRAINING_VERSION}))


def _trains_as_released(job: Job) -> bool:
    if job.mutant is None:
        return True
    return job.mutant.operator not in CHANGED_OPERATORS and OPERATORS[job.mutant.operator].is_built_in


def _released_study(out: Path) -> Study | None:
    with suppress(InputError, OSError):
        earlier = read_study(out / FILE_NAME)
        stored = [Store(out / "weights", WEIGHTS).get(job["key"]) for job in earlier.info["jobs"][:2]]
        if all(each and "training_version" not in each[1] for each in stored):
            return earlier
    return None


def _is_unchanged(prepared: Prepared, earlier: Study, out: Path, device: str | None) -> bool:
    """The record says nothing of the user's code, so that has to train the first original as it did then."""
    settings, subject, job = prepared.settings, prepared.subject, prepared.plan.originals[0]
    if not _has_the_same_settings(prepared, earlier.info):
        return False
    store = Store(out / "weights", WEIGHTS)
    first, second = (store.path(each["key"]).read_bytes() for each in earlier.info["jobs"][:2])
    if prepared.test.digest == earlier.info["test"]["digest"]:
        answers = call(predict_job, (subject, job, first, subject.test, device))
        recorded = earlier.table.originals[0, : len(subject.test)]
        if isinstance(answers, Failure) or (recorded != answers).mean() > ROUNDING_SHARE:
            return False
    is_preset = earlier.info["preset"] is not None and earlier.info["preset"] == preset_of(settings)
    if isinstance(settings.recipe, Recipe) and (is_preset or isinstance(settings.network, FineTuning)):
        return True
    log.info("Training one original again, to see whether the trainings in %s still hold.", out)
    again = call(run_job, (subject, job, None, device))
    limit = ROUNDING_DISTANCE * _distance(first, second)
    return isinstance(again, bytes) and _distance(again, first) <= limit


def _has_the_same_settings(prepared: Prepared, info: dict[str, Any]) -> bool:
    now, then = prepared.settings, info["settings"]
    recipe = Recipe(**then["recipe"]) if isinstance(then["recipe"], dict) else None
    layers = then.get("pretrained") and then["pretrained"]["layers"]
    return (
        prepared.train.digest == info["train"]["digest"]
        and now.seed == then["seed"]
        and recipe == (now.recipe if isinstance(now.recipe, Recipe) else None)
        and jsonable([now.mean, now.std]) == [then.get("mean"), then.get("std")]
        and layers == (list(now.network.layers) if isinstance(now.network, FineTuning) else None)
    )


def _distance(first: bytes, second: bytes) -> float:
    """Between two files of weights or, for an estimator, of its answers on the sets that both have."""
    ours, theirs = safetensors.torch.load(first), safetensors.torch.load(second)
    pairs = [(ours[name].double(), theirs[name].double()) for name in ours.keys() & theirs.keys()]
    if not pairs or any(one.shape != other.shape for one, other in pairs):
        return float("inf")
    return float(torch.cat([(one - other).flatten() for one, other in pairs]).norm())
