"""Other runs beside the baseline's artifact, which measure how far retraining moves a model."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal, cast

import numpy as np
from scipy.special import softmax

from ..assessment.answer_runs import read_answer_file
from ..assessment.same_classes import in_same_classes
from ..assessment.same_rows import in_same_rows
from ..data import InputError, InputSet
from ..data.choosers import chooser_columns, fresh_runs, refuse_judging_a_chooser
from ..data.hashing import digest, file_hash
from ..data.readers.answer_tables import AnswerTable, Reading
from ..data.readers.cleaned_lists import PLACE, is_cleaned, kept
from ..data.readers.table_formats import open_table
from ..models.predictor import Outputs
from .artifact import load_pipeline, load_served
from .identity import code_identity
from .pipeline import Served
from .settings import RUN_KEYS, Settings

# The keys of [compare]. A superseded run is only remembered, so that it never returns as a reseed.
Role = Literal["reseeds", "noise_from", "new_reseeds", "superseded"]
LAST_DIGITS = 1e-4  # of a probability, which another processor may round differently


@dataclass(frozen=True)
class Run:
    name: str
    sha256: str
    role: Role
    answers: Served


def gather_runs(
    settings: Settings, test: InputSet, saved: Sequence[Run], roles: dict[str, Role], *, is_own: bool
) -> list[Run]:
    """The `saved` runs, and those that the file adds. `is_own` says that the artifact is the baseline's.

    A run that the baseline knows keeps its role there. So a file that still lists the reseeds of an earlier
    release does not judge against their mean.
    """
    assert settings.compare is not None
    listed = [(key, each, _hash_of(each)) for key in RUN_KEYS for each in getattr(settings.compare, key)]
    unlisted = [run for run in saved if run.sha256 not in {sha256 for _, _, sha256 in listed}]
    if settings.compare.noise_from:  # the spread is that of one recipe
        saved = [run for run in saved if run.role != "noise_from"]
    runs = {run.sha256: run for run in saved}
    for key, source, sha256 in listed:
        if sha256 in runs and (key, runs[sha256].role) != ("noise_from", "superseded"):
            continue
        answers, name = _answers_of(source, settings, test), Path(source).name
        role = key if key == "noise_from" else roles.get(sha256, key)
        # A hash also changes with other code in the file, so the answers say whether it is the same run.
        namesakes = [run for run in unlisted if run.name.startswith(f"{name} (")]
        same = next((run for run in namesakes if _answer_alike(run.answers, answers)), None)
        if same:
            runs.pop(same.sha256, None)
            role = key if key == "noise_from" else same.role
        elif namesakes and key == "reseeds" and not is_own:
            raise InputError(
                f"The reseed {source} has changed since the baseline was saved. If it is now a run of the "
                "candidate's recipe, list it under compare.new_reseeds. The baseline keeps the earlier one."
            )
        runs[sha256] = Run(f"{name} ({sha256[:6]})", sha256, cast(Role, role), answers)
    return list(runs.values())


def _answer_alike(one: Served, other: Served) -> bool:
    same_classes = np.array_equal(one.classes, other.classes)
    return same_classes and np.allclose(one.confidences, other.confidences, rtol=0, atol=LAST_DIGITS)


def handed_on(runs: Sequence[Run], replaced: Run | None) -> list[Run]:
    """The runs of the next baseline. The recipe of a `replaced` artifact then only lends its spread."""
    roles: dict[Role, Role] = {"new_reseeds": "reseeds"}
    if replaced and any(run.role == "reseeds" for run in runs):
        runs = [replaced, *runs]
        roles.update({"reseeds": "noise_from", "noise_from": "superseded"})
    return [replace(run, role=roles.get(run.role, run.role)) for run in runs]


def without_choosers(own: Run, runs: Sequence[Run], test: InputSet) -> tuple[list[Run], str | None]:
    """The runs that did not pick the test set, a reference first, and a sentence if any did."""
    references = [own, *(run for run in runs if run.role == "reseeds")]
    others = [run for run in runs if run.role in ("noise_from", "new_reseeds")]
    if not chooser_columns(test.metadata):
        return [*references, *others], None

    def named(some: Sequence[Run]) -> dict[str, np.ndarray]:
        return {run.name: test.names_of(run.answers.classes) for run in some}

    note = fresh_runs(named(references), test.metadata)[1]
    fresh = fresh_runs(named([*references, *others]), test.metadata)[0]
    return [run for run in (*references, *others) if run.name in fresh], note


def require_fresh_candidate(candidate: Served, fresh: Sequence[Run], test: InputSet) -> None:
    """A candidate that picked the test set would look better or worse than it is, against any other run."""
    if chooser_columns(test.metadata):
        references = (test.names_of(run.answers.classes) for run in fresh)
        answers, labels = test.names_of(candidate.classes), test.names_of(test.labels)
        refuse_judging_a_chooser("this artifact", answers, references, labels, test.metadata)


def _hash_of(source: str) -> str:
    if not (path := Path(source)).exists():
        return digest(code_identity(source))
    return file_hash(file for file in sorted([path, *path.rglob("*")]) if file.is_file())


def _answers_of(source: str, settings: Settings, test: InputSet) -> Served:
    """A table of predictions, or what stands in the place of the artifact's own file or function."""
    if open_table(source):
        return _read(source, settings, test)
    key = next(key for key in ("onnx", "weights", "model", "function") if getattr(settings.artifact, key))
    other = settings.model_copy(update={"artifact": settings.artifact.model_copy(update={key: source})})
    pipeline = load_pipeline(other, load_served(other)[0], test)
    answers = pipeline.answers(pipeline.outputs(test), test)
    if not answers.usable:
        raise InputError(f"Some outputs of {source} are unusable, so it is no harmless run. Leave it out.")
    return answers.renumbered(pipeline.class_names, test.class_names)


def _read(source: str, settings: Settings, test: InputSet) -> Served:
    if settings.retrieval:
        raise InputError(f"Another run of a search is a function, and {source} is a table.")
    metadata = test.metadata
    if (listed := open_table(settings.test)) and is_cleaned(listed):  # a run's table may hold the whole set
        metadata = metadata.assign(**{PLACE: kept(listed, listed.read())[0][PLACE].to_numpy()})
    names = test.class_names or tuple(map(str, range(test.labels.max() + 1)))
    ours = AnswerTable(test.name, metadata, test.labels, class_names=names)
    tables, _ = in_same_rows(
        [ours, read_answer_file(source, Reading(known=test.class_names), labels_needed=True)]
    )
    if len(table := in_same_classes(tables)[1]) < len(test):
        raise InputError(f"{source} lacks {len(test) - len(table):,} rows of {test.name}.")
    if table.scores is None:
        return Served(table.answers, np.ones(len(table)))
    scores = table.scores if table.scale == "probabilities" else softmax(table.scores.astype(float), axis=1)
    return Served.of(Outputs(scores, table.answers))
