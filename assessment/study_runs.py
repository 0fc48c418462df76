"""What the mutants and the originals of a finished study answer on test sets."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ..data import ImageSet, InputError, Trace
from ..data.json_values import jsonable
from ..data.traced_sets import TracedSet
from ..mutation import mutation_scores
from ..studies import Study, load_study
from ..studies.reuse import ROUNDING_SHARE, predict_with_study
from ..studies.sets import read_set


class StudyRuns(NamedTuple):
    """The originals are the model's reseeds if it is one of them. Otherwise they only lend their spread."""

    scores: list[dict[str, Any]]
    reseeds: list[TracedSet]
    lent: list[TracedSet]


def study_runs(
    study: Study | str | Path,
    train: Any,
    sources: list[Any],
    tests: list[TracedSet],
    network: Callable[[], Any] | None,
    device: str | None,
) -> list[StudyRuns]:
    """`sources` are the `tests` as the user gave them, since the study prepares its inputs itself."""
    study = study if isinstance(study, Study) else load_study(study)
    if study.folder is None or not all(each.noun == "image" for each in tests):
        return [_recorded(study, each) for each in tests]
    if not all(isinstance(each, str | Path | ImageSet) for each in [train, *sources]):
        raise InputError("A study's mutants need images: give paths or ImageSets.")
    training = study.train_set(train)  # another training set may number its classes differently
    if training.class_names is None:
        training = ImageSet(training.images, training.labels, class_names=tests[0].class_names)
    images = [read_set(each, study.info["settings"], training) for each in sources]
    tables = predict_with_study(study, images, network, device=device)
    return [
        StudyRuns(jsonable(mutation_scores(table)), *_originals(table.targets, table.originals, test))
        for table, test in zip(tables, tests, strict=True)
    ]


def _recorded(study: Study, test: TracedSet) -> StudyRuns:
    """With no weights to run, the originals' answers are known only on the study's own test set."""
    clean = slice(study.info["test"]["size"])
    return StudyRuns([], _originals(study.table.targets[clean], study.table.originals[:, clean], test)[0], [])


def _originals(
    labels: np.ndarray, originals: np.ndarray, test: TracedSet
) -> tuple[list[TracedSet], list[TracedSet]]:
    trace = test.trace
    if not np.array_equal(labels, trace.labels):  # another set, or the model numbers the classes otherwise
        return [], []
    traces = [Trace.of_predictions(each, trace.labels, trace.class_count) for each in originals]
    runs = [replace(test, name=f"original {n}", trace=each) for n, each in enumerate(traces, start=1)]
    changed = (originals != trace.predictions).mean(axis=1)
    if changed.min() > ROUNDING_SHARE:
        return [], runs if len(runs) > 1 else []
    del runs[changed.argmin()]
    return runs, []
