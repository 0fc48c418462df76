"""What the mutants and the originals of a finished study answer on test sets."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any, cast

import numpy as np

from ..data import ImageSet, InputError, Trace
from ..data.json_values import jsonable
from ..data.traced_sets import TracedSet
from ..mutation import mutation_scores
from ..studies import Study, load_study
from ..studies.reuse import ROUNDING_SHARE, predict_with_study
from ..studies.sets import read_set
from .reseeds import OtherRuns


def study_runs(
    study: Study | str | Path,
    train: Any,
    sources: list[Any],
    tests: list[TracedSet],
    network: Callable[[], Any] | None,
    device: str | None,
) -> list[tuple[list[dict[str, Any]], OtherRuns]]:
    """Each set's real mutation scores, and the originals' answers. `sources` are the sets as they came."""
    study = study if isinstance(study, Study) else load_study(study)
    if study.folder is None or not all(each.noun == "image" for each in tests):
        # With no weights to run, the originals' answers are known only on the study's own test set.
        table, clean = study.table, slice(study.info["test"]["size"])
        return [([], _originals(table.targets[clean], table.originals[:, clean], each)) for each in tests]
    if not all(isinstance(each, str | Path | ImageSet) for each in [train, *sources]):
        raise InputError("A study's mutants need images: give paths or ImageSets.")
    training = study.train_set(train)  # another training set may number its classes differently
    if training.class_names is None:
        training = ImageSet(training.images, training.labels, class_names=tests[0].class_names)
    images = [cast(ImageSet, read_set(each, study.info["settings"], training)) for each in sources]
    tables = predict_with_study(study, images, network, device=device)
    return [
        (jsonable(mutation_scores(table)), _originals(table.targets, table.originals, test))
        for table, test in zip(tables, tests, strict=True)
    ]


def _originals(labels: np.ndarray, originals: np.ndarray, test: TracedSet) -> OtherRuns:
    """They are the model's reseeds if it is one of them. Otherwise they only lend their spread."""
    trace = test.trace
    if not np.array_equal(labels, trace.labels):  # another set, or the model numbers the classes otherwise
        return OtherRuns()
    traces = [Trace.of_predictions(each, trace.labels, trace.class_count) for each in originals]
    runs = [replace(test, name=f"original {n}", trace=each) for n, each in enumerate(traces, start=1)]
    changed = (originals != trace.predictions).mean(axis=1)
    if changed.min() > ROUNDING_SHARE:
        return OtherRuns(lent=runs if len(runs) > 1 else ())
    del runs[changed.argmin()]
    return OtherRuns(runs)
