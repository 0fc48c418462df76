"""Is the artifact worse than the baseline, by more than noise explains? The verdict is that of `compare`."""

import re
from collections.abc import Iterator

import numpy as np

from ...cleaning.groups import choose_groups
from ...data import InputError
from ...data.copies import fingerprints
from ...decisions.comparison import Change
from ...decisions.partitions import FEWEST_INPUTS
from ..pipeline import Served
from ..results import ROUNDING, Check, Row
from ..settings import RUN_KEYS, Compare
from ..trial import Trial


def check_comparison(trial: Trial) -> Iterator[Check]:
    if not (settings := trial.settings.compare):
        return
    check = Check("compare", "It is no worse than the baseline beyond noise, in any slice.", settings.owner)
    now, before = trial.answers, trial.before
    if before is None:
        yield check.blocked_by("There is no baseline to compare with.")
    elif not now.usable:
        yield check.blocked_by("Some outputs are unusable.")
    elif trial.chose_the_set:
        yield check.found(
            True, "This is the baseline's own artifact. It chose the set, so it is not compared."
        )
    elif (
        len(trial.test) < FEWEST_INPUTS
        and not trial.compared_by.needs_scores
        and (now.classes == before.classes).all()
    ):
        yield check.found(True, "Every answer is the baseline's. A change would take more inputs to judge.")
    else:
        try:
            yield _compared(check, settings, trial, before)
        except InputError as error:
            raise InputError(_with_keys(str(error))) from error


def _compared(check: Check, settings: Compare, trial: Trial, before: Served) -> Check:
    test, stick, first_copies = trial.test, trial.compared_by, None
    if test.kind != "row":  # two people can have the same features
        _, firsts, places = np.unique(fingerprints(test.inputs), return_index=True, return_inverse=True)
        first_copies = firsts[places]
    wrong = np.column_stack([each.classes != test.labels for each in (before, trial.answers)])
    grouping = choose_groups(
        test.metadata, settings.groups, wrong, [test.labels, before.classes], first_copies
    )
    others = trial.runs[1:] if settings.retrained else ()
    found = stick.compare(
        stick.given(before, trial.runs[0].name),
        stick.given(trial.answers),
        **{
            key: [stick.given(run.answers, run.name) for run in others if run.role == key] for key in RUN_KEYS
        },
        **settings.model_dump(include={"margin", "level", "retrained"}),
        groups=grouping.numbers,
        slices=test.metadata[settings.columns],
    )
    passed, sentences = found.passed, [*found.sentences, *filter(None, [grouping.note])]
    if (limit := settings.max_smallest_drop) and (found.smallest_drop or np.inf) > limit + ROUNDING:
        passed = False
        sentences.insert(0, f"This test set could miss a loss of {found.metric.amount(limit)}, and must not.")
    rows = [_row(change, test.kind) for change in (found.total, *found.classes, *found.slices)]
    return check.found(passed, _with_keys(" ".join(sentences)), rows, found.notes)


def _with_keys(text: str) -> str:
    """The sentences name the options of `adequacy compare`, which are keys here."""
    text = re.sub(r"--reseed\b", "--reseeds", text)
    return re.sub(r"(?<![\w-])--([a-z-]+)", lambda option: f"compare.{option[1].replace('-', '_')}", text)


def _row(change: Change, noun: str) -> Row:
    return {
        "group": f"class {change.name}" if change.kind == "class" else change.name,
        f"{noun}s": change.size,
        "baseline": change.old,
        "now": change.new,
        "change from": change.interval[0],
        "change to": change.interval[1],
        "verdict": change.verdict,
    }
