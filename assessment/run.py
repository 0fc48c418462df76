"""Assess test sets with no mutant: warnings, forecasts, every other proxy, and what to add."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from torch import nn

from ..data import ImageSet, InputError, InputSet, load_set
from ..data.checks import require_better_than_chance
from ..data.class_lists import class_list
from ..data.json_values import jsonable
from ..data.traced_sets import TracedSet
from ..models.devices import pick_device
from ..models.preprocessing import Normalisation
from ..proxies import fit_proxies, proxy, proxy_names
from ..studies.reuse import score_on_mutants
from ..studies.study import Study
from ..studies.study_file import load_study
from . import checks
from .fragility import measure_fragility
from .results import Assessment
from .scoring import HEADLINE, SetScorer, summary
from .sets import Found, Source, find, require_alike, require_finite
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
        from ..models import Preprocessing, Tracer

        steps = Preprocessing(
            size=(size, size) if isinstance(size, int) else size,
            channels=channels or (3 if mean is not None and np.size(mean) == 3 else None),
            transform=transform,
            mean=mean,
            std=std,
        )
        tracer = Tracer(
            model, latent=latent, layers=layers, features=features, device=device, preprocessing=steps
        )
    named = class_list(classes) if classes is not None else tracer and tracer.class_names
    found = [find(train, named, "train")]
    known = found[0].class_names or ()
    roles = ["test"] if len(sources) == 1 else [f"test {number + 1}" for number in range(len(sources))]
    found += [find(source, known, role) for source, role in zip(sources, roles, strict=True)]
    found += [] if pool is None else [find(pool, known, "pool", labels_needed=False)]
    from .model_under_test import ModelUnderTest

    subject = tracer and ModelUnderTest(tracer, found)

    def traced(each: Found, cached: bool = False) -> TracedSet:
        if isinstance(each, InputSet):
            if subject is None:
                raise InputError(f"{each.name} is not a saved trace, so it needs a model (--model).")
            each = subject.trace(each, cached=cached)
        require_finite(each)
        return each

    training = traced(found[0], True)
    if named and len(named) != training.trace.class_count:
        raise InputError(
            f"{len(named):,} classes are named, and the model has "
            f"{training.trace.class_count:,} outputs. Name every output, in order, and nothing else."
        )
    require_better_than_chance(training.trace)
    warnings = (subject.warnings if subject else []) + checks.order_warnings(
        training.trace, training.class_name
    )
    others = [traced(each) for each in found[1:]]
    for each in others:
        require_alike(training, each)
    tests, candidates = _named_apart(others[: len(sources)]), None if pool is None else others[-1]
    real_scores = _real_scores(study, train, sources, named, network, device)
    fragility, notes = measure_fragility(tracer, training, tests) if corruptions else ([], [])
    fitted = fit_proxies(names, training.trace, str(pick_device(device)), subsample=subsample)
    scorer, sizes = SetScorer(training, fitted, fragility), {len(each.trace) for each in tests}
    judged = [
        scorer(
            each,
            warnings + (subject.input_warnings(training, each) if subject else []),
            min(sizes) if len(sizes) > 1 else None,
            scores,
            candidates,
            add,
        )
        for each, scores in zip(tests, real_scores, strict=True)
    ]
    notes += [
        f"Nothing to add to {each.name}: the pool's inputs are copies of known ones, or raise no forecast."
        for each, _ in judged
        if pool is not None and not each.additions
    ]
    settings: dict[str, Any] = {"subsample": subsample} | (tracer.settings if tracer else {})
    if tracer and training.inputs is not None:
        settings |= {"size": tracer.preprocessing.size, "channels": tracer.preprocessing.channels}
    return Assessment(
        summary(training),
        [each for each, _ in judged],
        scorer.class_names,
        settings,
        {name: track_record(name) for name in names},
        notes,
        scorer.training_details(),
        [each for _, each in judged],
    )


def _named_apart(sets: list[TracedSet]) -> list[TracedSet]:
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
