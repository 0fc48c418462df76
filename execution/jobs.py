"""The jobs of a study: what they are, what they are called, and what a worker does for each."""

import time
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import safetensors.torch
import torch

from ..data.errors import InputError, describe
from ..data.examples import Examples
from ..data.hashing import digest
from ..data.tensor_files import checksum
from ..models.devices import pick_device
from ..models.forward import main_output
from ..models.loading import build_model
from ..models.preprocessing import chosen_steps
from ..models.pretrained import FineTuning
from ..models.recipe import Recipe
from ..models.user_code import code_digest, layers_digest
from ..mutation import estimators, instances
from ..mutation.operators import OPERATORS, Mutant, NotApplicableError
from ..mutation.subject import Subject
from .store import WEIGHTS

# Part of every job's key. Raise it when training, an operator or a built-in network changes what it computes.
TRAINING_VERSION = 2


@dataclass(frozen=True)
class Job:
    """One instance. An after-training mutant's instance i starts from its parent, original i."""

    mutant: Mutant | None
    instance: int
    seed: int
    key: str
    work: float  # in trainings of the original
    parent: "Job | None" = None

    @property
    def name(self) -> str:
        return self.mutant.name if self.mutant else "original"

    def __str__(self) -> str:
        return f"instance {self.instance} of {self.name}"


@dataclass(frozen=True)
class Plan:
    originals: list[Job]
    mutants: dict[Mutant, list[Job]]
    not_applicable: dict[Mutant, str]
    classes: int | None

    @property
    def instances(self) -> int:
        return max(map(len, self.mutants.values()), default=0)

    @property
    def jobs(self) -> list[Job]:
        return [*self.originals, *(job for jobs in self.mutants.values() for job in jobs)]


def plan_jobs(
    subject: Subject, mutants: Sequence[Mutant], instance_count: int, originals: int, seed: int
) -> Plan:
    if not 1 <= instance_count <= originals or not 2 <= originals <= 1000:
        raise InputError(
            f"A study needs 2 to 1,000 originals, and from 1 to that many instances of each mutant, "
            f"not {originals} and {instance_count}."
        )
    classes = _check_network(subject)
    subject_key = _subject_key(subject)

    def job(mutant: Mutant | None, instance: int, work: float, parent: Job | None = None) -> Job:
        # No two jobs share a seed. A mutant that started as the original did would agree with it more than
        # the control does, for no better reason.
        name = mutant and mutant.name
        own_seed = int(digest(seed, name, instance)[:7], 16)
        key = digest(TRAINING_VERSION, subject_key, name, own_seed, parent and parent.key, *_own_code(mutant))
        return Job(mutant, instance, own_seed, key, work, parent)

    plan = Plan([job(None, instance, 1) for instance in range(originals)], {}, {}, classes)
    for mutant in mutants:
        try:
            work = instances.rehearse(subject, mutant)
        except NotApplicableError as reason:
            plan.not_applicable[mutant] = str(reason)
            continue
        except Exception:  # someone's own operator raises again in its jobs, which report it
            if OPERATORS[mutant.operator].is_built_in:
                raise
            work = 1
        parents = plan.originals if mutant.acts_after_training else [None] * originals
        plan.mutants[mutant] = [job(mutant, i, work, parents[i]) for i in range(instance_count)]
    return plan


def run_job(subject: Subject, job: Job, parent_weights: bytes | None, device: str | None) -> bytes:
    """Return the content of the job's weights file."""
    torch.optim.SGD([torch.zeros(1)])  # the first optimiser imports for seconds, which is no job's cost
    target = pick_device(device)
    clock = time.thread_time if target.type == "cpu" else time.perf_counter  # a busy machine adds nothing
    start = clock()
    if subject.is_estimator:  # its answers are stored in the place of weights
        fitted, sets = estimators.fit_instance(subject, job.mutant, job.seed), (subject.train, subject.test)
        state = {each.digest: torch.from_numpy(estimators.predict_instance(fitted, each)) for each in sets}
    else:
        if job.mutant and parent_weights:
            original = safetensors.torch.load(parent_weights)
            model = instances.mutate_weights(subject, job.mutant, job.seed, original)
        else:
            model = instances.train_instance(subject, job.mutant, job.seed, target)
        state = instances.weights_to_keep(model, subject.network)
    header = {"mutant": job.name, "instance": job.instance, "seed": job.seed}
    return WEIGHTS.encode(state, header | {"seconds": clock() - start, "training_version": TRAINING_VERSION})


def restore_job(subject: Subject, job: Job, weights: bytes) -> Any:
    if subject.is_estimator:
        return estimators.fit_instance(subject, job.mutant, job.seed)
    return instances.restore(subject, job.mutant, safetensors.torch.load(weights))


def predict_job(
    subject: Subject, job: Job, weights: bytes, pool: Examples | None, device: str | None
) -> np.ndarray:
    """Without a pool, predict the training set, which the worker has already."""
    inputs = pool or subject.train
    if subject.is_estimator and inputs.digest in (answers := safetensors.torch.load(weights)):
        return answers[inputs.digest].numpy()
    model = restore_job(subject, job, weights)
    if subject.is_estimator:
        return estimators.predict_instance(model, inputs)
    with instances.seeded(job.seed):
        return instances.predict_instance(subject, job.mutant, model, inputs, pick_device(device))


def _own_code(mutant: Mutant | None) -> list[str]:
    operator = mutant and OPERATORS[mutant.operator]
    return [code_digest(operator.apply)] if operator and not operator.is_built_in else []


def _subject_key(subject: Subject) -> str:
    """The data, the user's code, the built model's own settings, and how it is trained."""
    if subject.is_estimator:
        with instances.seeded(0):
            return digest(subject.train.digest, code_digest(subject.network), code_digest(subject.network()))
    model = instances.build(subject, None, 0)
    other = instances.build(subject, None, 1).state_dict()
    # Weights that no seed changes were loaded from somewhere, so they are part of the subject. Random ones
    # are left out: their last digits differ between processors.
    loaded = {name: w.contiguous() for name, w in model.state_dict().items() if torch.equal(w, other[name])}
    shapes = [(name, p.shape, p.requires_grad) for name, p in model.named_parameters()]
    if isinstance(subject.network, FineTuning):  # whose name and layers hold the path of its folder
        network = [repr(model)]
    else:
        network = [code_digest(subject.network), layers_digest(model)]
    if isinstance(subject.recipe, Recipe):
        recipe = {name: float(v) if isinstance(v, int) else v for name, v in vars(subject.recipe).items()}
    else:
        recipe = code_digest(subject.recipe)
    steps = chosen_steps(subject.preprocessing) | {"function": subject.preprocessing.identity}
    return digest(subject.train.digest, network, shapes, checksum(loaded), recipe, steps)


def _check_network(subject: Subject) -> int | None:
    """Return the number of classes, or None for regression."""
    if subject.is_estimator:
        if subject.train.is_regression or not hasattr(subject.network(), "predict_proba"):
            raise InputError("An estimator must be a classifier with predict_proba.")
        return int(max(subject.train.targets.max(), subject.test.targets.max(), 1)) + 1
    with instances.seeded(0):
        model = build_model(subject.network, "the network factory")
        if model is subject.network():
            raise InputError("The network factory returns the same model each time. It must build a new one.")
        try:
            output = instances.anatomy(subject, model.cpu()).output
        except Exception as error:  # the user's code can raise anything
            raise InputError(f"The network failed on the training inputs: {describe(error)}") from error
    highest = max(subject.train.targets.max(), subject.test.targets.max())
    classes = None if subject.train.is_regression else int(highest) + 1
    width = main_output(output, min(2, len(subject.train)), classes)[0].numel()
    if not isinstance(subject.network, FineTuning):
        _require_saved_whole(subject, classes)
    if subject.train.is_regression:
        if width != 1:
            raise InputError(
                f"Floating-point targets mean regression, which needs 1 output, and the network has {width}. "
                "For classes, pass integer targets."
            )
        return None
    if highest >= max(width, 2):
        raise InputError(
            f"The network has no output for label {highest}. For regression, pass float targets."
        )
    return max(int(highest) + 1, 2)  # spare outputs are no classes that a test set could cover


def _require_saved_whole(subject: Subject, classes: int | None) -> None:
    """An instance is stored as its weights, so whatever else its seed decided would be lost."""
    model, other = (instances.build(subject, None, seed) for seed in (0, 1))
    other.load_state_dict(model.state_dict())

    def scores(network: torch.nn.Module) -> torch.Tensor:
        with instances.seeded(0):
            output = instances.anatomy(subject, network).output
        return main_output(output, min(2, len(subject.train)), classes)

    if not torch.allclose(scores(model), scores(other), rtol=1e-4, atol=1e-6, equal_nan=True):
        raise InputError(
            "The network has random values that its state_dict leaves out, so its saved weights would give "
            "another model. Keep them in a persistent buffer, or draw them with a seed of their own."
        )
