"""Assess test sets with no mutant: what they would notice, what is wrong with them, and what to add."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..data import InputError
from ..data.class_lists import class_list
from ..proxies import fit_proxies
from ..proxies.registry import ProxyLike, chosen_proxies
from ..studies.recordings import FROM_SCRATCH
from .additions import CAUTION
from .reseeds import reseed_answers
from .results import Assessment
from .scoring import HEADLINE, SetScorer, summary
from .sets import Source, find_sets, trace_sets
from .track_record import track_record

if TYPE_CHECKING:
    from ..studies import Study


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
        A column of the metadata, such as the patient. Groups are then counted, and not rows.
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
    chosen = chosen_proxies([*chosen_proxies(proxies), *[HEADLINE] * (pool is not None)])
    if add < 1:
        raise InputError("There must be at least one input to add.")
    if train is None and (pool is not None or study is not None):
        raise InputError("A pool or a study needs the training set too (--train).")
    named, subject = None if classes is None else class_list(classes), None
    if model is not None:
        from .model_under_test import ModelUnderTest

        subject = ModelUnderTest(
            model,
            {"size": size, "channels": channels, "transform": transform, "mean": mean, "std": std},
            {
                "latent": latent,
                "layers": layers,
                "features": features,
                "device": device,
                "batch_size": batch_size,
            },
        )
        named = named or subject.tracer.class_names
    reading = {
        "label_column": label_column,
        "text_column": text_column,
        "has_model": subject is not None,
        "kind": subject and subject.tracer.kind,
    }
    found = find_sets(train, test, pool, named, groups, reading)
    if subject:
        subject.set_up(found.all)
    training, tests, candidates = sets = trace_sets(found, subject and subject.trace, named)
    real_scores: list[Any] = [[] for _ in tests]
    if study is not None:
        from .real_scores import real_scores_of

        real_scores = real_scores_of(study, train, test, named, network, device)
    tried = corruptions if isinstance(corruptions, Sequence) else ()
    fragility, notes = subject.fragility(training, tests, tried) if subject and corruptions else ([], [])
    learnt_from = training.trace if training else tests[0].trace.take(slice(0))
    fitted = fit_proxies(chosen, learnt_from, _device(device, train), subsample=subsample)
    kind = subject and subject.kind(tests[0].noun)
    from_scratch = kind in (None, FROM_SCRATCH)
    scorer = SetScorer(
        training, tests, fitted, fragility, groups, embedding, candidates, add, device, from_scratch
    )
    scored = [
        scorer(
            each,
            reseed_answers(reseeds, each, subject and subject.trace_with),
            subject.warnings(training, each) if subject else [],
            scores,
        )
        for each, scores in zip(tests, real_scores, strict=True)
    ]
    notes += subject.tracer.notes if subject else []
    notes += [
        f"{each.name} holds a model's outputs, so the model was not run on it."
        for each in tests
        if subject and each.inputs is None
    ]
    notes += [note for each in sets.all for note in each.notes]
    notes += [
        f"Nothing to add to {each.name}: the pool's inputs are copies of known ones, or promise nothing."
        for each, _ in scored
        if pool is not None and not each.additions
    ]
    notes += [CAUTION] * any(each.additions for each, _ in scored)
    return Assessment(
        training and summary(training),
        [each for each, _ in scored],
        scorer.class_names,
        {"subsample": subsample, "groups": groups, "embedding": embedding}
        | (subject.settings if subject else {}),
        {name: track_record(name) for name in fitted},
        list(dict.fromkeys(notes)),
        scorer.training_details(),
        [each for _, each in scored],
        kind,
    )


def _device(name: str | None, train: Source | None) -> str:
    """Without a training set, no proxy needs torch."""
    if train is None:
        return "cpu"
    from ..models.devices import pick_device

    return str(pick_device(name))
