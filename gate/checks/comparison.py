"""Is the artifact worse than the baseline, by more than noise explains?"""

from typing import Any

import numpy as np

from ...data import InputSet
from ...decisions.comparison import Change
from ...decisions.verdicts import compare
from ...decisions.wording import points
from ..pipeline import Answers
from ..results import ROUNDING, Check
from ..settings import Compare


def check_comparison(
    settings: Compare, test: InputSet, now: Answers, before: Answers | None, groups: Any = None
) -> Check:
    """`groups` count where the file names none."""
    if before is None:
        return Check("compare", False, "There is no baseline to compare with.", blocked=True)
    found = compare(
        test.labels,
        before.classes,
        now.classes,
        groups=test.metadata[settings.groups] if settings.groups else groups,
        retrained=settings.retrained,
        slices=test.metadata[settings.columns],
        class_names=test.class_names,
    )
    passed, sentences = found.verdict != "worse", found.sentences
    if (limit := settings.max_smallest_drop) and (found.smallest_drop or np.inf) > limit + ROUNDING:
        passed = False
        sentences.insert(0, f"This test set could miss a loss of {points(limit)}, and must not.")
    rows = [_row(change, test.kind) for change in (found.total, *found.classes, *found.slices)]
    return Check("compare", passed, " ".join(sentences), rows)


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
