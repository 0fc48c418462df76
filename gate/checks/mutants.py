"""Plant the usual serving mistakes, and count those that the other checks catch."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from ...data import InputError
from ...data.errors import NotApplicableError
from ...decisions.partitions import FEWEST_INPUTS
from ..pipeline import Served
from ..pipeline_mutants import SHUFFLED_SHARE, USUAL, fine_tuned, mutated_pipeline
from ..results import ROUNDING, Check, Row
from ..trial import Trial, Yardstick
from . import shared_checks

NO_CHANGE = 1e-6  # in total variation


def check_mutants(trial: Trial, *, is_sound: bool) -> Iterator[Check]:
    """`is_sound` says that the artifact itself passed the shared checks."""
    if not (settings := trial.settings.mutants):
        return
    check = Check(
        "mutants", f"The other checks catch {settings.min_score:.0%} of planted mistakes.", settings.owner
    )
    if not is_sound:
        yield check.blocked_by("The unmutated artifact does not pass, so every mutant would count as caught.")
        return
    alone = f"{trial.judged_by.metric.title} alone"
    names = dict.fromkeys(
        [*USUAL["search" if trial.settings.retrieval else trial.test.kind], *settings.require]
    )
    rows = [_tried(name, trial, alone) for name in names]
    faults = [
        f"The mutant {row['mutant']} cannot run: {row['detail'].rstrip('.')}."
        for row in rows
        if row["status"] == "broke off"
        or (row["status"] == "not applicable" and row["mutant"] in settings.require)
    ]
    caught = [row for row in rows if row["status"] == "caught"]
    survivors = [row["mutant"] for row in rows if row["status"] == "survived"]
    count = len(caught) + len(survivors)
    score = len(caught) / max(count, 1)
    summary = f"{len(caught)} of {count} are caught ({score:.0%}), and {settings.min_score:.0%} must be."
    if not count:
        summary = "No mutant applies, so there is no score."
    if survivors:
        summary += f" Survivors: {', '.join(survivors)}."
    if missed := [row["mutant"] for row in caught if row[alone] == "misses it"]:
        summary += f" {alone[0].upper()}{alone[1:]} would have missed {', '.join(missed)}."
    if score < settings.min_score - ROUNDING:
        faults.append(summary)
    yield check.judged(faults, summary, rows)


def _tried(name: str, control: Trial, alone: str) -> Row:
    row = {"mutant": name, "status": "", "share reclassified": None, "detail": "", alone: None}
    settings, pipeline = control.settings, control.pipeline
    try:
        if name == "shuffle_labels":  # its control is the same fine-tuning on the true labels
            control = control.with_pipeline(fine_tuned(pipeline, control.sets.training, settings, 0))
            if failed := _first_failure(control):
                raise InputError(f"fine-tuning on the true labels fails {failed} too")
            mutant = control.with_pipeline(
                fine_tuned(pipeline, control.sets.training, settings, SHUFFLED_SHARE)
            )
        else:
            mutant = control.with_pipeline(mutated_pipeline(name, pipeline, control.test, settings))
        if pipeline.distance(control.outputs, mutant.outputs).max() <= NO_CHANGE:
            raise NotApplicableError("it changes no output")
        catcher = _first_failure(mutant)
    except NotApplicableError as error:
        return row | {"status": "not applicable", "detail": str(error)}
    except InputError as error:  # a crash is not a catch
        return row | {"status": "broke off", "detail": str(error)}
    return row | {
        "status": "caught" if catcher else "survived",
        "share reclassified": (control.answers.classes != mutant.answers.classes).mean(),
        "detail": f"by {catcher}" if catcher else "",
        alone: "catches it" if _falls(control.judged_by, control.answers, mutant.answers) else "misses it",
    }


def _first_failure(trial: Trial) -> str | None:
    return next((check.name for check in shared_checks(trial) if not check.passed), None)


def _falls(stick: Yardstick, before: Served, after: Served) -> bool:
    """By the paired test, since nothing was retrained."""
    if not after.usable or not np.isin(after.classes, before.classes).any():
        return True
    if len(after.classes) < FEWEST_INPUTS:
        return False
    found = replace(stick, named=True).compare(stick.given(before), stick.given(after), retrained=False)
    return found.total.verdict == "worse"
