"""Hold the outputs on the two sides of a relation to its bound, and the relations to the baseline's."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from ...data import InputError, InputSet
from ...models.predictor import Outputs
from ..pipeline import total_variation
from ..relations import Sides, about_change, built_in_change
from ..results import ROUNDING, Check, Row
from ..retrieval import Search
from ..settings import BOUNDS, Relations, Settings
from ..trial import Trial

WORST_SHOWN = 5
WORDING = {  # of each bound
    "max_distance": "move by at most {max_distance:g}",
    "same_class": "keep their class",
    "max_fall": "lose at most {max_fall:g} of their score for {of_class}",
    "max_rise": "gain at most {max_rise:g} in their score for {of_class}",
    "max_rank_shift": "have no document of the first {k} move by more than {max_rank_shift} ranks",
    "min_overlap": "keep {min_overlap:.0%} of their first {k} documents",
}


def check_relations(trial: Trial) -> Iterator[Check]:
    for name, relation in trial.settings.relations.items():
        yield _check_relation(f"relation {name}", relation, trial.sides[name], trial)


def _check_relation(name: str, relation: Relations, sides: Sides, trial: Trial) -> Check:
    pipeline, test, k = trial.pipeline, trial.test, getattr(trial.pipeline, "k", 0)
    what, bound = about_change(relation), WORDING[relation.bound].format(k=k, **dict(relation))
    claim = f"Under {what}, {relation.min_share:.1%} of the changed inputs {bound}."
    if relation.why_valid:
        claim += f" It is valid because: {relation.why_valid}"

    first = trial.outputs if sides.before is test else pipeline.outputs(sides.before)
    if isinstance(pipeline, Search) and sides.after is None:
        pipeline = replace(pipeline, documents=built_in_change(relation, pipeline.documents, pipeline.seed))
    second = pipeline.outputs(sides.after or test)
    if relation.max_rank_shift is not None:
        _require_breakable(name, relation.max_rank_shift, [*first.scores, *second.scores])
    title, values, holds = _compared(relation, first, second, sides.label, k)
    share, failing = holds[sides.differs].mean(), np.flatnonzero(sides.differs & ~holds)
    message = (
        f"Under {what}, {share:.1%} of the {test.kind}s {bound}, "
        f"and {relation.min_share:.1%} must (version {relation.version}). "
        f"That counts the {sides.differs.sum():,} of {len(sides.differs):,} that the change reached."
    )
    places = trial.sets.rows if sides.before is test else range(len(first))
    rows = [
        {test.kind: places[row], **_example(row, sides, first[row], second[row], test, k), title: values[row]}
        for row in failing[np.argsort(-values[failing], kind="stable")[:WORST_SHOWN]]
    ]
    check = Check(name, claim, relation.owner, relation.version)
    return check.found(share >= relation.min_share - ROUNDING, message, rows)


def _compared(
    relation: Relations, first: Outputs, second: Outputs, label: int | None, k: int
) -> tuple[str, np.ndarray, np.ndarray]:
    """What is measured, its value for each input (the higher, the worse), and whether that is in bounds."""
    bound = getattr(relation, relation.bound)
    match relation.bound:
        case "same_class":
            before, after = first.answers, second.answers
            return "moved", total_variation(first.scores, second.scores), (before == after) & (before >= 0)
        case "max_fall" | "max_rise":
            title, sign = ("fell", -1) if relation.bound == "max_fall" else ("rose", 1)
            values = np.nan_to_num(sign * (second.scores - first.scores)[:, label], nan=1)
        case "max_rank_shift":
            rankings = zip(first.scores, second.scores, strict=True)
            title, values = "ranks moved", np.array([_rank_shift(a, b, k) for a, b in rankings])
        case "min_overlap":
            pairs = [(set(a[:k]), set(b[:k])) for a, b in zip(first.scores, second.scores, strict=True)]
            overlaps = np.array([len(a & b) / max(len(a), len(b), 1) for a, b in pairs])
            title, values, bound = "share not in common", 1 - overlaps, 1 - bound
        case _:
            title, values = "moved", total_variation(first.scores, second.scores)
    return title, values, values <= bound + ROUNDING


def _require_breakable(name: str, bound: int, rankings: list[tuple[str, ...]]) -> None:
    longest, documents = max(map(len, rankings)), len(set().union(*rankings))
    if 0 < (furthest := min(longest, documents - 1)) <= bound:
        raise InputError(
            f"The {name} could not fail: in lists of {longest} documents, none can move by more than "
            f"{furthest} ranks. Lower max_rank_shift, or return longer lists."
        )


def _rank_shift(first: tuple[str, ...], second: tuple[str, ...], k: int) -> int:
    """Over the first k of either. A document that is not returned counts as just behind the last that is."""
    end = max(len(first), len(second))
    ranks = [{name: rank for rank, name in enumerate(each)} for each in (first, second)]
    return max(
        (abs(ranks[0].get(n, end) - ranks[1].get(n, end)) for n in (*first[:k], *second[:k])), default=0
    )


def _example(row: int, sides: Sides, first: Any, second: Any, test: InputSet, k: int) -> Row:
    before, after = sides.before, sides.after or sides.before
    found: Row = {}
    if "path" in before.metadata:
        found["path"] = before.metadata["path"][row]
    if before.labelled and not k:
        found["class"] = test.class_name(int(before.labels[row]))
    if test.kind == "text":
        found |= {"before": before.inputs[row], "after": after.inputs[row]}
    elif test.kind == "row":
        cells = zip(before.inputs, before.inputs.iloc[row], after.inputs.iloc[row], strict=True)
        found["change"] = ", ".join(
            f"{name}: {_cell(a)} to {_cell(b)}" for name, a, b in cells if str(a) != str(b)
        )
    answers = [
        ", ".join(each.scores[:k]) if k else test.class_name(int(each.answers)) for each in (first, second)
    ]
    return found | {"answer before": answers[0], "answer after": answers[1]}


def _cell(value: Any) -> str:
    return f"{value:.6g}" if isinstance(value, float) else str(value)


def check_history(before: Mapping[str, Relations], settings: Settings) -> Check:
    check = Check(
        "relation history", "No relation was dropped without a reason, or loosened without a new version."
    )
    faults, warnings = [], []
    for name, old in before.items():
        new = settings.relations.get(name)
        if new is None and name in settings.retired:
            warnings.append(f"The relation {name} is retired: {settings.retired[name]}")
        elif new is None:
            faults.append(f"The baseline's relation {name} is gone. Restore it, or say why under [retired].")
        elif new.version < old.version:
            faults.append(f"The relation {name} went back from version {old.version} to {new.version}.")
        elif looser := _loosened(old, new):
            if new.version == old.version:
                faults.append(f"The relation {name} is looser ({looser}) and is still version {new.version}.")
            else:
                warnings.append(f"Version {new.version} of the relation {name} is looser ({looser}).")
    summary = f"The baseline's relations ({len(before)}) are all accounted for."
    return check.judged(faults, summary, notes=warnings)


def _loosened(old: Relations, new: Relations) -> str:
    def falls(key: str, sign: int = 1) -> bool:
        before, now = getattr(old, key), getattr(new, key)
        return before != now and (before is None or now is None or sign * now < sign * before)

    same = ("corruption", "change", "content", "columns", "range", "equivalent", "of_class")
    looser = {key: getattr(old, key) != getattr(new, key) for key in same}
    looser |= {key: falls(key) for key in ("severity", "amount")}
    looser |= {key: falls(key, -1 if key.startswith("max_") else 1) for key in (*BOUNDS, "min_share")}
    if looser.pop("content"):
        return "its function or its pairs changed"
    return ", ".join(f"{key} {getattr(old, key)} to {getattr(new, key)}" for key in looser if looser[key])
