"""Assess test sets with no mutant: what they would notice, what is wrong with them, and what to add."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..cleaning import audits
from ..data import InputError
from ..data.class_lists import class_list
from ..data.readers.answer_columns import Columns
from ..data.readers.answer_tables import Reading
from ..data.sources import as_sources
from ..data.traced_sets import TracedSet
from ..decisions.metrics import MetricChoice
from ..proxies import Fitted, Proxy, fit_proxies
from ..proxies.registry import ProxyLike, chosen_proxies
from .details import SetDetails
from .fragility import against_set
from .picks import add_inputs, keep_inputs
from .reseeds import Judging, OtherRuns, SetRuns
from .results import FORECAST, Assessment, SetAssessment
from .scoring import assess_answers, assess_set, at_equal_size, class_names, summary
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
    noise_from: Sequence[Any] = (),
    refit: int = 0,
    groups: str | None = None,
    metric: MetricChoice = None,
    threshold: float | Sequence[float] | None = None,
    positive: str | None = None,
    lower_is_better: bool = False,
    proxies: Iterable[ProxyLike] | None = None,
    mean: float | Sequence[float] | None = None,
    std: float | Sequence[float] | None = None,
    size: int | tuple[int, int] | None = None,
    channels: int | None = None,
    classes: str | Path | Sequence[str] | None = None,
    transform: Callable[[Any], Any] | None = None,
    label_column: str | None = None,
    text_column: str | None = None,
    prediction_column: str | None = None,
    score_column: str | None = None,
    weight_column: str | None = None,
    id_column: str | None = None,
    latent: str = "logits",
    layers: Sequence[str] | None = None,
    features: str | None = None,
    subsample: int | None = None,
    corruptions: bool | Sequence[Any] = True,
    cleaning: bool = True,
    embedding: str | None = None,
    pool: Source | None = None,
    add: int = 100,
    keep: int | None = None,
    device: str | None = None,
    batch_size: int | None = None,
    study: Study | str | Path | None = None,
    network: Callable[[], Any] | None = None,
) -> Assessment:
    """Say how small a loss each test set would notice, what is wrong with it, and what to add.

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
    noise_from
        Runs of an earlier recipe, in the same forms. They lend their spread, and not their mean.
    refit
        How many reseeds to make, by fitting a scikit-learn estimator to `train` again.
    metric, threshold, positive, lower_is_better
        What the sensitivity is measured in, as `compare` takes them.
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
    label_column, text_column, prediction_column, score_column, id_column
        A table's columns, where they have unusual titles.
    weight_column
        What each input's own score counts for.
    latent, layers, features
        The layers that the proxies read: the latent space, the neurons, and the input of the forecast.
    subsample
        The number of training inputs that `dsa`, `dsc`, `lsa` and `lsc` compare with.
    corruptions
        Whether to try the model on corrupted pictures, or a list of the corruptions to try.
    cleaning
        Whether to look for copies, for groups on both sides and for wrong labels.
    embedding
        A pretrained model, or "auto", that judges the labels. It is downloaded.
    pool, add
        Further inputs, with or without labels, and how many of them to pick for each test set.
    keep
        The size of a smaller test set to pick from each.
    device, batch_size
        Where the model runs, and on how many inputs at once.
    study, network
        A finished study, on whose mutants each set gets its real mutation scores, and the function that
        builds its network if that is your own. Its originals measure the noise.

    Examples
    --------
    >>> import pandas as pd
    >>> table = pd.DataFrame({"label": ["cat", "dog"] * 500})
    >>> table["prediction"] = ["dog"] * 100 + ["cat", "dog"] * 450
    >>> found = assess(test=table).sets[0]
    >>> found.accuracy, round(found.sensitivity.smallest_drop, 2)
    (0.95, 0.03)
    """
    sources, picking = [] if test is None else as_sources(test), pool is not None or keep is not None
    chosen = chosen_proxies([*chosen_proxies(proxies), *([FORECAST] if picking else [])])
    columns = Columns(label_column, prediction_column, score_column, id_column, text_column)
    reading = Reading(columns=columns, known=class_list(classes) if classes else None, positive=positive)
    judging = Judging(reading, groups, metric, lower_is_better, threshold, weight_column)
    given = OtherRuns(
        *([runs] if isinstance(runs, str | Path) else list(runs) for runs in (reseeds, noise_from))
    )
    of_classes = model is not None or all(map(judging.is_of_classes, sources))
    for is_wrong, problem in (
        (not sources, "There must be a test set to assess."),
        (add < 1, "There must be at least one input to add."),
        (refit and model is None, "Refitting takes the estimator itself (--model)."),
        (study and train is None, "A study needs the training set too (--train)."),
        ((embedding or picking) and not cleaning, "--embedding, --pool and --keep need the cleaning."),
        (picking and not judging.is_by_accuracy, "--pool and --keep pick for accuracy, with no threshold."),
        (
            not of_classes and (train is not None or embedding),
            "--train and --embedding take one class for each input.",
        ),
        (not of_classes and picking, "--pool and --keep take one class for each input."),
    ):
        if is_wrong:
            raise InputError(problem)
    if not of_classes:
        return _of_answers([SetRuns(each, given, judging) for each in sources])

    steps = {"size": size, "channels": channels, "transform": transform, "mean": mean, "std": std}
    tracing = {"latent": latent, "layers": layers, "features": features, "batch_size": batch_size}
    loaded = None if model is None else _loaded(model, study, device)
    subject, sets = _traced(loaded, train, sources, pool, reading, steps, tracing | {"device": device})
    names, notes = class_names(sets.train or sets.tests[0]), _notes_on_reading(sets, subject)
    judging = replace(judging, reading=replace(reading, known=tuple(names)))
    refits = OtherRuns(subject.refits(sets.train, refit) if subject and refit else ())
    studied = _studied(study, train, sources, sets.tests, network, device)
    fitted = _fitted(chosen, sets, device, subsample)
    found = audits(sets.tests, sets.train, groups, embedding, device) if cleaning else [None] * len(sources)

    assessed, details = [], []
    for source, traced, audit, (scores, originals) in zip(sources, sets.tests, found, studied, strict=True):
        made = refits.answered(traced, subject, "refit")
        if judging.takes_bare_classes:  # a study keeps no scores of its originals
            made = made.joined(originals)
        runs = SetRuns.of_traced(source, traced, given.answered(traced, subject).joined(made), judging)
        kept = (
            keep_inputs(audit, runs.predictions, keep, fitted[FORECAST])
            if audit and keep is not None
            else None
        )
        enlarged = add_inputs(audit, sets.pool, add, fitted[FORECAST]) if audit and sets.pool else None
        each = assess_set(traced, sets.train, audit, runs, fitted)
        if threshold is not None:  # these are of the answers that the model served, at another threshold
            each = replace(each, accuracy=None, classes=())
        assessed.append(replace(each, mutation_scores=scores, kept=kept, enlarged=enlarged))
        details.append(SetDetails(traced, names, fitted, audit, sets.pool, [*made.reseeds, *made.lent]))
        notes += runs.runs.sources
    assessed = at_equal_size(assessed, [each.trace for each in sets.tests], fitted)
    if study and not assessed[0].mutation_scores:
        notes.append("Real mutation scores take images, and a study's folder with its mutants' weights.")
    if subject and corruptions:
        assessed, untried = _with_corruptions(assessed, sets, subject, corruptions)
        notes = [*untried, *notes]
    settings = {"subsample": subsample, "groups": groups, "embedding": embedding, "cleaning": cleaning}
    return Assessment(
        train=summary(sets.train) if sets.train else None,
        sets=assessed,
        class_names=names,
        settings=settings | (subject.settings if subject else {}),
        trust={name: track_record(name) for name in fitted},
        notes=list(dict.fromkeys(notes)),
        model_kind=subject.kind(sets.tests[0].noun) if subject else None,
        _training=sets.train,
        _details=details,
    )


def _of_answers(sets: list[SetRuns]) -> Assessment:
    notes = list(dict.fromkeys(note for each in sets for note in each.runs.sources))
    return Assessment(sets=list(map(assess_answers, sets)), notes=notes)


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
    tests: list[Source],
    pool: Source,
    reading: Reading,
    steps: dict[str, Any],
    tracing: dict[str, Any],
) -> tuple[ModelUnderTest | None, Splits[TracedSet]]:
    """Open every set before the model, if there is one, runs on any."""
    if loaded is None:
        return None, trace_sets(find_sets(train, tests, pool, reading, None), None, reading.known)
    from .model_under_test import ModelUnderTest

    named = reading.known or loaded.class_names
    found = find_sets(train, tests, pool, replace(reading, known=named), loaded)
    subject = ModelUnderTest(loaded, found.all, named, steps, tracing)
    return subject, trace_sets(found, subject.trace, named)


def _studied(
    study: Study | str | Path | None,
    train: Source,
    sources: list[Source],
    tests: list[TracedSet],
    network: Callable[[], Any] | None,
    device: str | None,
) -> list[tuple[list[dict[str, Any]], OtherRuns]]:
    if study is None:
        return [([], OtherRuns())] * len(tests)
    from .study_runs import study_runs  # which imports torch

    return study_runs(study, train, sources, tests, network, device)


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
) -> tuple[list[SetAssessment], list[str]]:
    """Also notes on what could not be tried."""
    named = corruptions if isinstance(corruptions, Sequence) else ()
    fragility, notes = subject.fragility(sets.train, sets.tests, named)
    pairs = zip(assessed, sets.tests, strict=True)
    return [replace(each, corruptions=against_set(fragility, test.trace)) for each, test in pairs], notes
