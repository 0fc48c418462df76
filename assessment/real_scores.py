"""The mutation scores of test sets on the mutants of a finished study."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from ..data import ImageSet, InputError
from ..data.classes import ClassNames
from ..data.json_values import jsonable
from ..studies import Study, load_study
from ..studies.reuse import score_on_mutants
from ..studies.sets import read_set


def real_scores_of(
    study: Study | str | Path,
    train: Any,
    test: Any,
    class_names: ClassNames,
    network: Callable[[], Any] | None,
    device: str | None,
) -> list[Any]:
    tests = list(test) if isinstance(test, list | tuple) else [test]
    if not all(isinstance(each, str | Path | ImageSet) for each in [train, *tests]):
        raise InputError("A study's mutants need images: give paths or ImageSets.")
    study = study if isinstance(study, Study) else load_study(study)
    training = study.train_set(train)  # another training set may number its classes differently
    if training.class_names is None:
        training = ImageSet(training.images, training.labels, class_names=class_names)
    images = [read_set(each, study.info["settings"], training) for each in tests]
    return jsonable(score_on_mutants(study, images, network, device=device))
