"""Assess test sets by every proxy, with no mutant."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from torch import nn

from ..data import ImageSet, InputError, Trace, load_set
from ..models import Tracer
from ..models.tracing import Normalisation
from ..proxies import Fitted, Score, fit_proxies, proxy, proxy_names
from .checks import Finding, require_better_than_chance, warnings_about
from .records import jsonable
from .reuse import score_on_mutants
from .study import Study
from .study_file import load_study

Source = str | Path | ImageSet
SUBSAMPLES = 20


@dataclass(frozen=True)
class SetAssessment:
    name: str
    edition: str
    size: int
    accuracy: float
    warnings: list[Finding]
    proxies: dict[str, Score]
    # For the proxies that grow with size, when sets differ in size: the mean over subsamples of the smallest.
    at_equal_size: dict[str, float | None]
    mutation_scores: list[dict[str, Any]]  # only with a study


@dataclass(frozen=True)
class Assessment:
    train: dict[str, Any]
    sets: list[SetAssessment]
    class_names: list[str]
    settings: dict[str, Any]

    @property
    def table(self) -> pd.DataFrame:
        """One row per test set and proxy."""
        rows = [
            (each.name, name, score.value, *(score.interval or (None, None)), score.reason)
            for each in self.sets
            for name, score in each.proxies.items()
        ]
        return pd.DataFrame(rows, columns=["set", "proxy", "value", "low", "high", "reason"])

    @property
    def per_class(self) -> pd.DataFrame:
        """One row per test set, proxy and class, for the proxies that have a value per class."""
        rows = [
            (each.name, name, self.class_names[label], value)
            for each in self.sets
            for name, score in each.proxies.items()
            for label, value in score.per_class.items()
        ]
        return pd.DataFrame(rows, columns=["set", "proxy", "class", "value"])

    def to_dict(self) -> dict[str, Any]:
        return jsonable(asdict(self))


def assess(
    model: nn.Module,
    train: Source,
    test: Source | Sequence[Source],
    *,
    proxies: Iterable[str] | None = None,
    mean: Normalisation = None,
    std: Normalisation = None,
    latent: str = "logits",
    layers: Sequence[str] | None = None,
    device: str | None = None,
    study: Study | str | Path | None = None,
    network: Callable[[], nn.Module] | None = None,
) -> Assessment:
    """Score one test set or several. Each set is an `ImageSet`, a path or a built-in's name.

    With `study`, a finished study or its folder, each set also gets its real mutation scores on that study's
    mutants. A study of your own needs its `network` factory too.
    """
    names = list(dict.fromkeys(proxy(name.lower()).name for name in proxies or proxy_names()))
    tracer = Tracer(model, mean=mean, std=std, latent=latent, layers=layers, device=device)
    training = load_set(train)
    tests = [load_set(each, like=training) for each in ([test] if isinstance(test, Source) else test)]
    if not tests:
        raise InputError("There is no test set to assess.")
    train_trace = tracer(training)
    require_better_than_chance(train_trace)
    traces = [tracer(each) for each in tests]
    real_scores: list[Any] = [[] for _ in tests]
    if study is not None:
        study = study if isinstance(study, Study) else load_study(study)
        study.train_set(training)  # another training set may number its classes otherwise
        real_scores = jsonable(score_on_mutants(study, tests, network, device=device))
    fitted = fit_proxies(names, train_trace, str(tracer.device))
    sizes = {len(each) for each in tests}
    sets = [
        SetAssessment(
            **_summary(images, trace),
            warnings=warnings_about(images, training),
            proxies={name: each.score(trace) for name, each in fitted.items()},
            at_equal_size=_at_size(fitted, trace, min(sizes)) if len(sizes) > 1 else {},
            mutation_scores=scores,
        )
        for images, trace, scores in zip(tests, traces, real_scores, strict=True)
    ]
    class_names = [training.class_name(label) for label in range(train_trace.class_count)]
    return Assessment(_summary(training, train_trace), sets, class_names, tracer.settings)


def _summary(images: ImageSet, trace: Trace) -> dict[str, Any]:
    accuracy = float((trace.predictions == trace.labels).mean())
    return {"name": images.name, "edition": images.edition, "size": len(images), "accuracy": accuracy}


def _at_size(fitted: Mapping[str, Fitted], trace: Trace, size: int) -> dict[str, float | None]:
    by_content = np.lexsort(trace.logits.T)  # so that the order of the inputs changes nothing
    rng = np.random.default_rng(0)
    subsamples = [rng.choice(by_content, size, replace=False) for _ in range(SUBSAMPLES)]
    growing = {name: each for name, each in fitted.items() if each.proxy.grows_with_size and name != "size"}
    return jsonable({name: each.on(trace)(subsamples).mean() for name, each in growing.items()})
