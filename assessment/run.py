"""Assess test sets with no mutant: warnings, forecasts, every other proxy, and what to add."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from torch import nn

from ..data import ImageSet, InputError, load_set
from ..data.checks import require_better_than_chance
from ..data.class_lists import class_list
from ..data.json_values import jsonable
from ..data.streams import Form
from ..models import Tracer
from ..models.devices import pick_device
from ..models.tracing import Normalisation
from ..models.user_code import code_digest
from ..proxies import fit_proxies, proxy, proxy_names
from ..studies.reuse import score_on_mutants
from ..studies.study import Study
from ..studies.study_file import load_study
from . import checks
from .fragility import FEWEST_IMAGES, Fragility, measure_fragility
from .results import Assessment
from .scoring import HEADLINE, SetScorer, summary
from .sets import Opened, Opener, Source
from .track_record import track_record


def assess(
    model: nn.Module | None,
    train: Source,
    test: Source | Sequence[Source],
    *,
    proxies: Iterable[str] | None = None,
    mean: Normalisation = None,
    std: Normalisation = None,
    size: int | tuple[int, int] | None = None,
    channels: int | None = None,
    classes: str | Path | Sequence[str] | None = None,
    transform: Callable[[Any], Any] | None = None,
    latent: str = "logits",
    layers: Sequence[str] | None = None,
    features: str | None = None,
    subsample: int | None = None,
    corruptions: bool = True,
    pool: Source | None = None,
    add: int = 100,
    device: str | None = None,
    study: Study | str | Path | None = None,
    network: Callable[[], nn.Module] | None = None,
) -> Assessment:
    """Score one test set or several: paths, built-ins' names, `ImageSet`s, Datasets, DataLoaders or traces.

    With traces alone, `model` is None. With `pool`, each set gets the `add` inputs of it that raise its
    forecast most. With `study`, a finished study or its folder, each set also gets its real mutation scores
    on that study's mutants; a study of your own needs its `network` factory too. docs/assess.md has the rest.
    """
    wanted = [proxies] if isinstance(proxies, str) else proxies or proxy_names()
    names = list(
        dict.fromkeys(proxy(name.lower()).name for name in [*wanted, *[HEADLINE] * (pool is not None)])
    )
    sources: list[Any] = list(test) if isinstance(test, list | tuple) else [test]
    if not sources or add < 1:
        raise InputError("There must be a test set to assess, and at least one input to add.")
    tracer = None
    if model is not None:
        tracer = Tracer(
            model, mean=mean, std=std, latent=latent, layers=layers, features=features, device=device
        )
    form = Form(
        (size, size) if isinstance(size, int) else size,
        channels or (3 if mean is not None and np.size(mean) == 3 else None),
        None if classes is None else class_list(classes),
        transform,
        code_digest(transform),
    )
    opener = Opener(tracer, form, train)
    roles = ["test"] if len(sources) == 1 else [f"test {number + 1}" for number in range(len(sources))]
    found = [opener.find(source, role) for source, role in zip(sources, roles, strict=True)]
    offered = None if pool is None else opener.find(pool, "pool", labels_needed=False)
    model_warnings = [checks.RANDOM_MODEL] if opener.check_model() else []
    training = opener.trace_training()
    require_better_than_chance(training.trace)
    model_warnings += checks.order_warnings(training.trace, training.traced.class_name)
    tests = [opener.trace(each, training) for each in _named_apart(found)]
    real_scores = _real_scores(study, train, sources, form.class_names, network, device)
    fragility, notes = _fragility(tracer, training, tests) if corruptions else ([], [])
    fitted = fit_proxies(names, training.trace, str(pick_device(device)), subsample=subsample)
    judge, sizes = SetScorer(training, fitted, fragility, model_warnings), {len(each.trace) for each in tests}
    candidates = None if offered is None else opener.trace(offered, training)
    judged = [
        judge(each, min(sizes) if len(sizes) > 1 else None, scores, candidates, add)
        for each, scores in zip(tests, real_scores, strict=True)
    ]
    notes += [
        f"Nothing to add to {each.name}: the pool's inputs are copies of known ones, or raise no forecast."
        for each, _ in judged
        if pool is not None and not each.additions
    ]
    settings: dict[str, Any] = {"subsample": subsample} | (tracer.settings if tracer else {})
    if training.stream:
        settings |= {"size": training.stream.form.size, "channels": training.stream.form.channels}
    return Assessment(
        summary(training),
        [each for each, _ in judged],
        judge.class_names,
        settings,
        {name: track_record(name) for name in names},
        notes,
        judge.training_details(),
        [each for _, each in judged],
    )


def _named_apart(sets: list[Any]) -> list[Any]:
    names = [each.name for each in sets]
    return [
        replace(each, name=f"{each.name} {place + 1}") if names.count(each.name) > 1 else each
        for place, each in enumerate(sets)
    ]


def _real_scores(
    study: Study | str | Path | None,
    train: Any,
    tests: list[Any],
    class_names: tuple[str, ...] | None,
    network: Callable[[], nn.Module] | None,
    device: str | None,
) -> list[Any]:
    if study is None:
        return [[] for _ in tests]
    if not all(isinstance(each, str | Path | ImageSet) for each in [train, *tests]):
        raise InputError("A study's mutants need images: give paths or ImageSets.")
    study = study if isinstance(study, Study) else load_study(study)
    training = study.train_set(train)  # another training set may number its classes differently
    if training.class_names is None:
        training = ImageSet(training.images, training.labels, class_names=class_names)
    images = [load_set(each, like=training) for each in tests]
    return jsonable(score_on_mutants(study, images, network, device=device))


def _fragility(
    tracer: Tracer | None, train: Opened, tests: list[Opened]
) -> tuple[list[Fragility], list[str]]:
    """Or a note on why there is none."""
    stream = train.stream
    if tracer is None or stream is None or stream.count is None or not stream.has_pictures:
        return [], ["Corruptions were not tried: that takes the model, and the training set as pictures."]
    if any(list(each.trace.neurons) != list(train.trace.neurons) for each in tests):
        return [], ["Corruptions were not tried: that takes the model's neurons in every test trace."]
    found = measure_fragility(tracer, stream, train.traced)
    too_few = (
        f"Corruptions were not tried: that takes {FEWEST_IMAGES} training images that the model gets right."
    )
    return found, [] if found else [too_few]
