"""Is the artifact worse than the baseline, by more than noise explains?"""

import re
from collections.abc import Sequence

import numpy as np

from ...cleaning.groups import choose_groups
from ...data import InputError, InputSet
from ...data.copies import fingerprints
from ...decisions import ModelAnswers
from ...decisions.comparison import Change, Comparison
from ...decisions.partitions import FEWEST_INPUTS
from ..pipeline import Served
from ..results import ROUNDING, Check
from ..runs import Run
from ..settings import RUN_KEYS, Compare
from ..yardsticks import Yardstick


def check_comparison(
    settings: Compare,
    stick: Yardstick,
    test: InputSet,
    now: Served,
    before: Served | None,
    runs: Sequence[Run],
) -> Check:
    """`runs` are those beside the baseline's own."""
    if before is None or not now.usable:
        cause = "There is no baseline to compare with." if before is None else "Some outputs are unusable."
        return Check("compare", False, cause, blocked=True)
    if len(test) < FEWEST_INPUTS and not stick.needs_scores and np.array_equal(now.classes, before.classes):
        return Check(
            "compare", True, "Every answer is the baseline's. A change would take more inputs to judge."
        )
    first_copies = None
    if test.kind != "row":  # two people can have the same features
        _, firsts, places = np.unique(fingerprints(test.inputs), return_index=True, return_inverse=True)
        first_copies = firsts[places]
    wrong = np.column_stack([each.classes != test.labels for each in (before, now)])
    grouping = choose_groups(
        test.metadata, settings.groups, wrong, [test.labels, before.classes], first_copies
    )
    given = {key: [stick.given(run.answers, run.name) for run in runs if run.role == key] for key in RUN_KEYS}

    def compared(others: dict[str, list[ModelAnswers]]) -> Comparison:
        try:
            return stick.compare(
                stick.given(before, "the baseline"),
                stick.given(now),
                **others,
                groups=grouping.numbers,
                margin=settings.margin,
                level=settings.level,
                retrained=settings.retrained,
                slices=test.metadata[settings.columns],
            )
        except InputError as error:
            raise InputError(_with_keys(str(error))) from error

    found = compared(given)
    if found.passed and (siblings := given["new_reseeds"]):
        # Only the artifact ships. Its own loss would be averaged away, and would count as its recipe's noise.
        lent = given["noise_from"] or (siblings if len(siblings) > 1 else [])
        if not (alone := compared({"reseeds": given["reseeds"], "noise_from": lent})).passed:
            found = alone
    passed, sentences = found.passed, [*found.sentences, *filter(None, [grouping.note])]
    if (limit := settings.max_smallest_drop) and (found.smallest_drop or np.inf) > limit + ROUNDING:
        passed = False
        sentences.insert(0, f"This test set could miss a loss of {found.metric.amount(limit)}, and must not.")
    rows = [_row(change, test.kind) for change in (found.total, *found.classes, *found.slices)]
    return Check("compare", passed, _with_keys(" ".join(sentences)), rows, list(found.notes))


def _with_keys(text: str) -> str:
    """The sentences name the options of `adequacy compare`, which are keys here."""
    text = re.sub(r"--reseed\b", "--reseeds", text)
    return re.sub(r"(?<![\w-])--([a-z-]+)", lambda option: f"compare.{option[1].replace('-', '_')}", text)


def _row(change: Change, noun: str) -> dict[str, object]:
    return {
        "group": f"class {change.name}" if change.kind == "class" else change.name,
        f"{noun}s": change.size,
        "baseline": change.old,
        "now": change.new,
        "change from": change.interval[0],
        "change to": change.interval[1],
        "verdict": change.verdict,
    }
