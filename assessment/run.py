"""Assess test sets with no mutant: what they would notice, what is wrong with them, and what to add."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..cleaning import audits
from ..data import InputError
from ..data.class_lists import class_list
from ..data.json_values import jsonable
from ..data.traced_sets import TracedSet
from ..proxies import Fitted, Proxy, fit_proxies
from ..proxies.registry import ProxyLike, chosen_proxies
from ..studies.recordings import FROM_SCRATCH
from .additions import CAUTION, additions
from .details import SetDetails
from .fragility import against_set
from .reseeds import reseed_answers
from .results import Assessment, SetAssessment
from .scoring import assess_set, at_equal_size, class_names, summary
from .sets import Source, Splits, find_sets, trace_sets
from .wording import track_record

if TYPE_CHECKING:
    from ..models.predictor import Predictor
    from ..studies import Study
    from .model_under_test import ModelUnderTest


def assess(
    model: Any = None,
    train: Source | None = None,
    test: Source | Sequence[Source] = None,
    *,
    reseeds: Sequence[Any] = (),
    groups: str | None = None,
    proxies: Iterable[ProxyLike] | None = None,
    mean: float | Sequence[float] | None = None,
    std: float | Sequence[float] | None = None,
    size: int | tuple[int, int] | None = None,
    channels: int | None = None,
    classes: str | Path | Sequence[str] | None = None,
    transform: Callable[[Any], Any] | None = None,
    label_column: str | None = None,
    text_column: str | None = None,
    latent: str = "logits",
    layers: Sequence[str] | None = None,
    features: str | None = None,
    subsample: int | None = None,
    corruptions: bool | Sequence[Any] = True,
    cleaning: bool = True,
    embedding: str | None = None,
    pool: Source | None = None,
    add: int = 100,
    device: str | None = None,
    batch_size: int | None = None,
    study: Study | str | Path | None = None,
    network: Callable[[], Any] | None = None,
) -> Assessment:
    """Say how small a loss of accuracy each test set would notice, what is wrong with it, and what to add.

    Parameters
    ----------
    model
        A PyTorch module, a saved model's path or name, or anything with `predict_proba`. Leave it out where
        the sets are tables of predictions or traces.
    train
        The training set. It is optional, but the search for leaks and most proxies need it.
    test
        A test set, or a list of several: a path, a built-in name, a DataFrame, a `Dataset` or a `Trace`.
    reseeds
        Harmless retrainings of the model, or their predictions. With them the noise is measured.
    groups
        A column of the metadata, such as the patient. Groups are then counted, and not rows. By
        default they are found, and "" counts rows.
    proxies
        Names, or functions `(train, test) -> float` of two traces. The default is every built-in proxy.
    mean, std, size, channels, transform
        How pictures are prepared for a model that brings no preprocessing of its own. `transform` turns a
        PIL image into the model's input, in the place of `size`.
    classes
        The class names in the order of the model's outputs, or a file that lists them.
    label_column, text_column
        A table's columns, where they have unusual titles.
    latent, layers, features
        The layers that the proxies read: the latent space, the neurons, and the input of the forecast.
    subsample
        The number of training inputs that `dsa`, `dsc`, `lsa` and `lsc` compare with.
    corruptions
        Whether to try the model on corrupted pictures, or a list of the corruptions to try.
    cleaning
        Whether to look for copies, for groups on both sides and for wrong labels.
    embedding
        A pretrained model, or "auto", that judges copies and labels. It is downloaded.
    pool, add
        Further inputs, with or without labels, and how many of them to pick for each test set.
    device, batch_size
        Where the model runs, and on how many inputs at once.
    study, network
        A finished study, on whose mutants each set gets its real mutation scores, and the function that
        builds its network if that is your own.

    Examples
    --------
    >>> import pandas as pd
    >>> table = pd.DataFrame({"label": ["cat", "dog"] * 500})
    >>> table["prediction"] = ["dog"] * 100 + ["cat", "dog"] * 450
    >>> found = assess(test=table).sets[0]
    >>> found.accuracy, round(found.sensitivity.smallest_drop, 2)
    (0.95, 0.02)
    """
    chosen = chosen_proxies([*chosen_proxies(proxies), *(["forecast_classes"] if pool is not None else [])])
    if add < 1:
        raise InputError("There must be at least one input to add.")
    if train is None and (pool is not None or study is not None):
        raise InputError("A pool or a study needs the training set too (--train).")
    if embedding and not cleaning:
        raise InputError("An embedding serves the cleaning, so it does not go with --no-cleaning.")
    steps = {"size": size, "channels": channels, "transform": transform, "mean": mean, "std": std}
    tracing = {"latent": latent, "layers": layers, "features": features}
    running = {"device": device, "batch_size": batch_size}
    columns = {"label_column": label_column, "text_column": text_column}

    loaded = None if model is None else _loaded(model, study, device)
    subject, sets = _traced(loaded, train, test, pool, classes, groups, columns, steps, tracing | running)
    runs = [reseed_answers(reseeds, each, subject.trace_with if subject else None) for each in sets.tests]
    fitted = _fitted(chosen, sets, device, subsample)
    found = audits(sets.tests, sets.train, groups, embedding, device) if cleaning else [None] * len(runs)
    assessed = [
        assess_set(each, sets.train, audit, others, fitted, groups)
        for each, audit, others in zip(sets.tests, found, runs, strict=True)
    ]
    assessed = at_equal_size(assessed, [each.trace for each in sets.tests], fitted)
    notes, kind = _notes_on_reading(sets, subject), subject.kind(sets.tests[0].noun) if subject else None
    if subject and corruptions:
        assessed = _with_corruptions(assessed, sets, subject, corruptions, notes)
    if study is not None:
        from .real_scores import real_scores_of

        named = class_list(classes) if classes else subject.tracer.class_names if subject else None
        scores = real_scores_of(study, train, test, named, network, device)
        assessed = [replace(each, mutation_scores=own) for each, own in zip(assessed, scores, strict=True)]
    if sets.pool:
        assessed = _with_additions(assessed, sets, fitted, add, kind in (None, FROM_SCRATCH), notes)
    names = class_names(sets.train or sets.tests[0])
    settings = {"subsample": subsample, "groups": groups, "embedding": embedding, "cleaning": cleaning}
    return Assessment(
        train=summary(sets.train) if sets.train else None,
        sets=assessed,
        class_names=names,
        settings=settings | (subject.settings if subject else {}),
        trust={name: track_record(name) for name in fitted},
        notes=list(dict.fromkeys(notes)),
        model_kind=kind,
        _training=sets.train,
        _details=[
            SetDetails(each, names, fitted, audit, sets.pool)
            for each, audit in zip(sets.tests, found, strict=True)
        ],
    )


def _loaded(model: Any, study: Study | str | Path | None, device: str | None) -> Predictor:
    from ..models.loading import load_predictor

    loaded = load_predictor(model, device=device)
    if study is None:
        return loaded
    from ..studies import Study, load_study

    return (study if isinstance(study, Study) else load_study(study)).served_alike(loaded)


def _traced(
    loaded: Predictor | None,
    train: Source,
    test: Source,
    pool: Source,
    classes: str | Path | Sequence[str] | None,
    groups: str | None,
    columns: dict[str, Any],
    steps: dict[str, Any],
    tracing: dict[str, Any],
) -> tuple[ModelUnderTest | None, Splits[TracedSet]]:
    """Open every set before the model, if there is one, runs on any."""
    named = None if classes is None else class_list(classes)
    if loaded is None:
        return None, trace_sets(find_sets(train, test, pool, named, groups, columns), None, named)
    from .model_under_test import ModelUnderTest

    named = named or loaded.class_names
    reading = columns | {"has_model": True, "kind": loaded.kind, "text_columns": loaded.text_columns}
    found = find_sets(train, test, pool, named, groups, reading)
    subject = ModelUnderTest(loaded, found.all, named, steps, tracing)
    return subject, trace_sets(found, subject.trace, named)


def _fitted(
    chosen: list[Proxy], sets: Splits[TracedSet], device: str | None, subsample: int | None
) -> dict[str, Fitted]:
    """Only proxies that learn from a training set use torch, and they have no value where it is absent."""
    if sets.train is None:
        return fit_proxies(chosen, sets.tests[0].trace.take(slice(0)), subsample=subsample)
    try:
        from ..models.devices import pick_device
    except ImportError:
        return fit_proxies(chosen, sets.train.trace, subsample=subsample)
    return fit_proxies(chosen, sets.train.trace, str(pick_device(device)), subsample=subsample)


def _notes_on_reading(sets: Splits[TracedSet], subject: ModelUnderTest | None) -> list[str]:
    notes = [note for each in sets.all for note in each.notes]
    if subject is None:
        return notes
    unrun = [each.name for each in sets.tests if each.inputs is None]
    notes += [f"{name} holds a model's outputs, so the model was not run on it." for name in unrun]
    return [*subject.tracer.notes, *notes]


def _with_corruptions(
    assessed: list[SetAssessment],
    sets: Splits[TracedSet],
    subject: ModelUnderTest,
    corruptions: bool | Sequence[Any],
    notes: list[str],
) -> list[SetAssessment]:
    named = corruptions if isinstance(corruptions, Sequence) else ()
    fragility, untried = subject.fragility(sets.train, sets.tests, named)
    notes[:0] = untried
    return [
        replace(each, corruptions=against_set(fragility, test.trace))
        for each, test in zip(assessed, sets.tests, strict=True)
    ]


def _with_additions(
    assessed: list[SetAssessment],
    sets: Splits[TracedSet],
    fitted: dict[str, Fitted],
    count: int,
    from_scratch: bool,
    notes: list[str],
) -> list[SetAssessment]:
    enlarged = []
    for each, test in zip(assessed, sets.tests, strict=True):
        forecast = fitted["forecast_classes"], each.proxies["forecast_classes"]
        picks = additions(
            sets.train, test, sets.pool, count, *forecast, class_names(sets.train), from_scratch
        )
        nothing = (
            f"Nothing to add to {each.name}: the pool's inputs are copies of known ones, or promise nothing."
        )
        notes.append(CAUTION if len(picks) else nothing)
        enlarged.append(replace(each, additions=jsonable(picks)))
    return enlarged
