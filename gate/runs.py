"""The runs to judge against: the baseline's artifact, and those that measure how far retraining moves it."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from scipy.special import softmax

from ..assessment.answer_runs import read_answer_file
from ..assessment.same_classes import in_same_classes
from ..assessment.same_rows import in_same_rows
from ..data import InputError, InputSet
from ..data.choosers import chooser_columns, fresh_runs, refuse_judging_a_chooser
from ..data.hashing import digest, file_hash
from ..data.readers.answer_tables import AnswerTable, Reading
from ..data.readers.table_formats import open_table
from ..models.predictor import Outputs
from .artifact import load_pipeline, load_served
from .baseline import Baseline
from .identity import code_identity, files_at
from .pipeline import Served
from .results import Check
from .settings import RUN_KEYS, Settings
from .trial import Role, Run, Trial

LAST_DIGITS = 1e-4  # of a probability, which another processor may round differently


def against_baseline(
    trial: Trial, baseline: Baseline | None, artifact: dict[str, Any], *, saving: bool
) -> tuple[Check, Trial, list[Run]]:
    """Whether there is a fitting baseline, the trial with its runs, and the runs for the next baseline."""
    check = Check("baseline", "There is a baseline, and it was saved on this test set.")
    listed, file, stick = trial.sets.listed, trial.settings.baseline, trial.compared_by
    saved = baseline.runs_on(listed) if baseline else []
    cause = f"was saved on other {listed.kind}s or labels" if baseline else "does not exist"
    if saved and stick.needs_scores and saved[0].answers.scores is None:
        saved, cause = [], f"lacks the scores that the {stick.metric.title} takes"
    is_own = baseline is None or baseline.is_of(artifact, trial)
    if saved:
        message = f"It was saved on these {listed.kind}s, from artifact {saved[0].sha256[:12]}."
    elif saving and is_own:
        saved = [Run("the baseline", artifact["sha256"], "reseeds", trial.listed_answers)]
        message = f"{file} {cause}, so this artifact is compared with itself."
    else:
        advice = "Run the gate on the production artifact, with its preprocessing, and --save-baseline."
        return check.found(False, f"{file} {cause}. {advice}"), trial, []

    production, *others = saved
    roles: dict[str, Role] = {run.sha256: run.role for run in baseline.runs} if baseline else {}
    others = _with_listed_runs(others, roles, trial.settings, listed, is_own=is_own)
    fresh, note = _without_choosers([production, *others], listed)
    if not is_own and chooser_columns(listed.metadata):
        references = (listed.names_of(run.answers.classes) for run in fresh)
        answers, labels = listed.names_of(trial.listed_answers.classes), listed.names_of(listed.labels)
        refuse_judging_a_chooser("this artifact", answers, references, labels, listed.metadata)
    runs = [replace(run, answers=run.answers[trial.sets.rows]) for run in fresh]
    trial = replace(trial, runs=runs, chose_the_set=is_own and fresh[0] is not production)
    next_runs = others if is_own else _handed_on(production, others)
    return check.found(True, f"{message} {note}" if note else message), trial, next_runs


def _with_listed_runs(
    saved: Sequence[Run], roles: dict[str, Role], settings: Settings, test: InputSet, *, is_own: bool
) -> list[Run]:
    """The `saved` runs, and those that the file adds. `is_own` says that the artifact is the baseline's.

    A run keeps the role that the baseline gave it. So a file that still lists the reseeds of an earlier
    release does not judge against their mean.
    """
    assert settings.compare is not None
    listed = {
        _hash_of(source): (key, source) for key in RUN_KEYS for source in getattr(settings.compare, key)
    }
    runs = {run.sha256: run for run in saved}
    if settings.compare.noise_from:  # the spread is that of one recipe
        runs |= {run.sha256: replace(run, role="superseded") for run in saved if run.role == "noise_from"}
    for sha256, (key, source) in listed.items():
        name, role = Path(source).name, roles.get(sha256, "reseeds")
        answers = runs[sha256].answers if sha256 in runs else _answers_of(source, settings, test)
        namesakes = [run for run in saved if run.sha256 not in listed and run.name.startswith(f"{name} (")]
        # A hash also changes with other code in the file, so the answers say whether it is the same run.
        if same := next((run for run in namesakes if _answer_alike(run.answers, answers)), None):
            role = runs.pop(same.sha256, same).role
        elif namesakes and key == "reseeds" and sha256 not in runs and not is_own:
            raise InputError(
                f"The reseed {source} has changed since the baseline was saved, and may now be of the "
                "candidate's recipe. Take it off the list: the baseline keeps the earlier one."
            )
        role = role if key == "reseeds" else "noise_from"
        runs[sha256] = Run(f"{name} ({sha256[:6]})", sha256, role, answers)
    return list(runs.values())


def _answer_alike(one: Served, other: Served) -> bool:
    same_classes = np.array_equal(one.classes, other.classes)
    return same_classes and np.allclose(one.confidences, other.confidences, rtol=0, atol=LAST_DIGITS)


def _handed_on(replaced: Run, others: list[Run]) -> list[Run]:
    """For the baseline of a new artifact, the earlier recipe only lends its spread."""
    if not any(run.role == "reseeds" for run in others):
        return others
    runs = [replace(replaced, name="the earlier baseline"), *others]
    return [replace(run, role="noise_from" if run.role == "reseeds" else "superseded") for run in runs]


def _without_choosers(runs: Sequence[Run], test: InputSet) -> tuple[list[Run], str | None]:
    """The runs that did not choose the test set, the references first, and a sentence if any did."""
    references, lent = ([run for run in runs if run.role == role] for role in RUN_KEYS)
    if chooser_columns(test.metadata):
        said = [{run.name: test.names_of(run.answers.classes) for run in each} for each in (references, lent)]
        note = fresh_runs(said[0], test.metadata)[1]  # it refuses if no reference is fresh
        fresh = fresh_runs(said[0] | said[1], test.metadata)[0]
        return [run for run in (*references, *lent) if run.name in fresh], note
    if references[1:] and (references[0].answers.classes != test.labels).all():
        note = (
            "Every answer of the baseline is wrong, as on a set of its mistakes, so only the reseeds count."
        )
        return [*references[1:], *lent], note
    return [*references, *lent], None


def _hash_of(source: str) -> str:
    return file_hash(files_at(Path(source))) if Path(source).exists() else digest(code_identity(source))


def _answers_of(source: str, settings: Settings, test: InputSet) -> Served:
    """A table of predictions, or what stands in the place of the artifact's own file or function."""
    if open_table(source):
        if settings.retrieval:
            raise InputError(f"Another run of a search is a function, and {source} is a table.")
        return _read(source, test)
    key = next(key for key in ("onnx", "weights", "model", "function") if getattr(settings.artifact, key))
    other = settings.model_copy(update={"artifact": settings.artifact.model_copy(update={key: source})})
    pipeline = load_pipeline(other, load_served(other), test)
    if not (answers := pipeline.served(test)).usable:
        raise InputError(f"Some outputs of {source} are unusable, so it is no harmless run. Leave it out.")
    return answers.renumbered(pipeline.class_names, test.class_names)


def _read(source: str, test: InputSet) -> Served:
    names = test.class_names or tuple(map(str, range(test.labels.max() + 1)))
    ours = AnswerTable(test.name, test.metadata, test.labels, class_names=names)
    theirs = read_answer_file(source, Reading(known=test.class_names), labels_needed=True)
    if len(table := in_same_classes(in_same_rows([ours, theirs])[0])[1]) < len(test):
        raise InputError(f"{source} lacks {len(test) - len(table):,} rows of {test.name}.")
    if table.scores is None:
        return Served(table.answers, np.ones(len(table)))
    scores = table.scores if table.scale == "probabilities" else softmax(table.scores.astype(float), axis=1)
    return Served.of(Outputs(scores, table.answers))
