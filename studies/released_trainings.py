"""Keep the trainings of a study that 0e00e0e finished, whose keys were hashed in another way."""

import json
import logging
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import safetensors.torch
import torch

from ..data.errors import InputError
from ..data.files import write_atomically
from ..data.json_values import jsonable
from ..execution.jobs import Job, Plan, predict_job, run_job
from ..execution.store import WEIGHTS, Store
from ..execution.workers import Failure, call
from ..models import FineTuning, Recipe
from ..mutation.operators import OPERATORS
from .planning import Prepared
from .presets import preset_of
from .study import Study
from .study_file import FILE_NAME, read_study

log = logging.getLogger(__name__)

RECORD = "released-jobs.json"
CHANGED_OPERATORS = {"capacity"}
ROUNDING_SHARE = 0.005  # of the answers: another device may decide a near tie differently
ROUNDING_DISTANCE = 0.02  # of the distance between the weights of two seeds


def with_released_trainings(prepared: Prepared, out: Path, device: str | None, *, remember: bool) -> Prepared:
    """Give the jobs the keys that `study.json` lists, if the subject is still the one that was trained.

    To `remember` that in the folder spares later runs the check, and lets them notice any later edit.
    """
    subject_key = prepared.plan.originals[0].key
    if (out / RECORD).exists():
        record = json.loads((out / RECORD).read_bytes())
    elif (earlier := _released_study(out)) and _is_unchanged(prepared, earlier, out, device):
        record = {"subject": subject_key, "jobs": earlier.info["jobs"]}
        if remember:
            write_atomically(out / RECORD, json.dumps(record))
    else:
        return prepared
    if record["subject"] != subject_key:
        return prepared
    return replace(prepared, plan=_with_keys(prepared.plan, record["jobs"]))


def _released_study(out: Path) -> Study | None:
    with suppress(InputError, OSError):
        earlier = read_study(out / FILE_NAME)
        stored = [Store(out / "weights", WEIGHTS).get(job["key"]) for job in earlier.info["jobs"][:2]]
        if all(each and "training_version" not in each[1] for each in stored):
            return earlier
    return None


def _with_keys(plan: Plan, listed: list[dict[str, Any]]) -> Plan:
    keys = {(job["name"], job["seed"]): job["key"] for job in listed}

    def keyed(job: Job) -> Job:
        if job.mutant and (
            job.mutant.operator in CHANGED_OPERATORS or not OPERATORS[job.mutant.operator].is_built_in
        ):
            return replace(job, parent=job.parent and keyed(job.parent))
        return replace(
            job, key=keys.get((job.name, job.seed), job.key), parent=job.parent and keyed(job.parent)
        )

    mutants = {mutant: list(map(keyed, jobs)) for mutant, jobs in plan.mutants.items()}
    return replace(plan, originals=list(map(keyed, plan.originals)), mutants=mutants)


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
    return isinstance(again, bytes) and _distance(again, first) <= ROUNDING_DISTANCE * _distance(
        first, second
    )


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
