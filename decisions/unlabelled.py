"""Compare two models with no labels, or with labels only on the inputs where they disagree.

Inputs on which all models agree cancel in every difference of accuracy. So a random sample of the others,
scaled by their share of the pool, gives that difference without bias.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import betaincinv, ndtr, ndtri, softmax, stdtrit

from ..data.arrays import as_array
from ..data.classes import listing, match_classes
from ..data.errors import InputError
from ..data.json_values import jsonable
from . import wording
from .answers import in_order, read_answers, refuse_unpaired, with_name
from .bounds import check_level
from .classes import (
    ModelAnswers,
    distinct_classes,
    finite_numbers,
    headings,
    is_fractional,
    reach_threshold,
)
from .comparison import Comparison, QueueProgress
from .partitions import FEWEST_INPUTS, design_effect, number_groups, why_too_small
from .power import POWER
from .runs import listed_runs
from .tally import Tallies
from .verdicts import Judge


@dataclass(frozen=True, repr=False)
class Disagreement:
    """How far two models' answers differ. Printing it gives that in sentences.

    `changed` is the share of the inputs that get another class, which bounds any loss of accuracy.
    `moved` is the mean share of probability that went to other classes, or None without scores.
    """

    size: int
    changed: float
    changed_interval: tuple[float, float]
    moved: float | None
    moved_interval: tuple[float, float] | None
    confidence: float
    max_changed: float | None

    def __repr__(self) -> str:
        return "\n".join(self.sentences)

    @property
    def passed(self) -> bool:
        return self.max_changed is None or self.changed <= self.max_changed

    @property
    def sentences(self) -> list[str]:
        return wording.about_disagreement(self.to_dict())

    def to_dict(self) -> dict[str, Any]:
        return jsonable(vars(self) | {"passed": self.passed})


def measure_disagreement(
    old: Any,
    new: Any,
    groups: Any = None,
    *,
    max_changed: float | None = None,
    level: float = 0.05,
    class_names: Sequence[Any] | None = None,
    threshold: float | None = None,
) -> Disagreement:
    """The arguments are as `compare` takes them. Over the share `max_changed`, the result has not passed."""
    check_level(level)
    if max_changed is not None and not 0 <= max_changed < 1:
        raise InputError(
            f"--max-changed is a share, such as 0.01 for 1% of the answers, not {max_changed:g}."
        )
    models = [with_name(old, "the old model"), with_name(new, "the new model")]
    predictions, _ = _predicted(models, class_names, threshold)
    changed = predictions[0] != predictions[1]
    count, groups = len(changed), number_groups(groups, len(changed))
    # Clopper and Pearson's interval, at the number of independent inputs that the groups are worth.
    hits, misses = np.array([changed.sum(), count - changed.sum()]) / design_effect(changed * 1.0, groups)
    low = float(betaincinv(hits, misses + 1, level)) if hits else 0.0
    high = float(betaincinv(hits + 1, misses, 1 - level)) if misses else 1.0
    found = Disagreement(count, float(changed.mean()), (low, high), None, None, 1 - 2 * level, max_changed)
    if count < 2 or (moves := _probability_moved(*models)) is None:
        return found
    mean, variance = float(moves.mean()), moves.var(ddof=1) * design_effect(moves, groups) / count
    half_width = float(stdtrit(count - 1, 1 - level) * np.sqrt(variance))
    return replace(found, moved=mean, moved_interval=(max(mean - half_width, 0), min(mean + half_width, 1)))


def rows_to_label(
    models: Sequence[Any], class_names: Sequence[Any] | None = None, threshold: float | None = None
) -> np.ndarray:
    """The rows on which any two of the `models` disagree, in a random order that is the same each time."""
    named = [with_name(answers, f"model {place}") for place, answers in enumerate(models, 1)]
    predictions, _ = _predicted(named, class_names, threshold)
    order = np.random.default_rng(0).permutation(predictions.shape[1])
    return order[_disputed(predictions)[order]]


def compare_labelled(
    rows: np.ndarray,
    labels: Any,
    old: Any,
    new: Any,
    reseeds: Sequence[Any] | None = (),
    groups: Any = None,
    *,
    noise_from: Sequence[Any] | None = (),
    new_reseeds: Sequence[Any] | None = (),
    margin: float = 0.0,
    level: float = 0.05,
    retrained: bool = True,
    class_names: Sequence[Any] | None = None,
    ids: Any = None,
    threshold: float | None = None,
) -> Comparison:
    """The verdict on the whole pool's accuracy, from the `labels` of some `rows` of the queue."""
    check_level(level)
    models, runs = listed_runs(old, reseeds, noise_from, new, new_reseeds)
    named = [with_name(answers, name) for name, answers in models]
    predictions, names = _predicted(named, class_names, threshold)
    disputed, count = _disputed(predictions), predictions.shape[1]
    rows, labels = np.asarray(rows), as_array(labels)
    _refuse_another_queue(rows, disputed, predictions[0] != predictions[-1])
    rows, labels, total = rows[disputed[rows]], labels[disputed[rows]], int(disputed.sum())
    pool_groups = number_groups(groups, count)
    groups = None if pool_groups is None else pd.factorize(pool_groups[rows])[0]
    if len(rows) < total and (problem := why_too_small(len(rows), groups)):
        raise InputError(f"Label more of the queue. {problem}")

    codes, values = distinct_classes(labels, "the labels")
    numbers, known = match_classes([str(value) for value in values], names)
    if np.mean(numbers[codes] >= len(names)) > 0.5:
        raise InputError(
            f"Most labels ({listing(known[len(names) :], 5)}) are none of the models' classes "
            f"({listing(names, 5)}). Spell them alike."
        )
    said = [(str(model.name), each[rows]) for model, each in zip(named, predictions, strict=True)]
    answers = read_answers(numbers[codes], said, class_names=known)
    share, look_level = total / count, _level_of_a_look(level, total)
    judge = Judge(Tallies(answers, groups, runs), min(margin / share, 1 - 1e-9), level, retrained)
    found = judge.comparison(None if ids is None else as_array(ids)[rows], look_level)

    change = found.total
    lead = abs(change.difference) - (judge.margin if change.difference < 0 else 0)
    half_width = max(abs(end - change.difference) for end in change.interval)
    needed = len(rows) * (half_width / lead) ** 2 if lead > 0 else np.inf
    is_open = change.verdict == "within noise" and needed <= total
    needed = min(needed * (1 + ndtri(POWER) / ndtri(1 - look_level)) ** 2, total)  # four times in five
    notes = judge.tallies.runs.notes
    if len(known) > len(names):
        notes += (f"No model gives {listing(known[len(names) :])}, so every model is wrong on those labels.",)
    return replace(
        found,
        total=replace(
            change,
            size=count,
            old=np.nan,
            baseline=np.nan,
            new=np.nan,
            difference=share * change.difference,
            interval=(share * change.interval[0], share * change.interval[1]),
        ),
        noise=None if found.noise is None else share * found.noise,
        smallest_drop=None,
        groups=None if pool_groups is None else int(pool_groups.max()) + 1,
        margin=margin,
        queue=QueueProgress(total, len(rows), max(int(np.ceil(needed)) - len(rows), 1) if is_open else None),
        notes=notes,
        _rows=rows,
    )


def _level_of_a_look(level: float, most: int) -> float:
    """The level at which to test, so that a look after every label up to the `most` keeps to `level`.

    A standardised sum crosses z between two sizes with the chance Φ(-z) + z φ(z) log(their ratio) / 2
    (Siegmund, Sequential Analysis, 1985).
    """
    z = np.linspace(1, 6, 5001)
    crossing = (
        ndtr(-z) + z * np.exp(-(z**2) / 2) / np.sqrt(2 * np.pi) * np.log(max(most / FEWEST_INPUTS, 1)) / 2
    )
    return min(float(ndtr(-z[np.argmax(crossing <= level)])), level)


def _refuse_another_queue(rows: np.ndarray, disputed: np.ndarray, between_two: np.ndarray) -> None:
    """The labels must be a fair sample of the inputs on which these very models disagree."""
    if not disputed.any():
        raise InputError("The models give the same answer on every input, so no label could tell them apart.")
    if disputed[rows].sum() == disputed.sum():
        return
    # By chance, a fair sample would hardly miss all the inputs on which only the other runs differ.
    misses_runs = between_two[rows].all() and (between_two.sum() / disputed.sum()) ** len(rows) < 1e-3
    if misses_runs or not disputed[rows].all():
        raise InputError(
            "These labels come from a queue for other models, and would bias the verdict. Give the same "
            "files as when the queue was written, reseeds included, or write a new queue with --to-label."
        )


def _disputed(predictions: np.ndarray) -> np.ndarray:
    return (predictions != predictions[0]).any(0)


def _predicted(
    models: Sequence[ModelAnswers], class_names: Sequence[Any] | None, threshold: float | None
) -> tuple[np.ndarray, tuple[str, ...]]:
    """Each model's classes in one numbering, and their names."""
    refuse_unpaired(None, models)
    names = () if class_names is None else tuple(map(str, class_names))
    given, rows = names, []
    for model in models:
        column = model.predictions
        if column is None or threshold is not None or is_fractional(column):
            scores = finite_numbers(column if model.scores is None else model.scores, model, True)
            one_score = scores.size == len(scores) or threshold is not None
            last = scores.reshape(len(scores), -1)[:, -1]
            column = reach_threshold(last, threshold, model) if one_score else scores.argmax(1)
            if isinstance(model.scores, pd.DataFrame) and not one_score:
                column = np.array(headings(model.scores))[column]
        codes, values = distinct_classes(column, str(model.name))
        texts = [
            given[each] if isinstance(each, int) and 0 <= each < len(given) else str(each) for each in values
        ]
        numbers, known = match_classes(texts, names)
        if len(names) > 1 and len(texts) > 1 and numbers.min() >= len(names):
            raise InputError(
                f"The classes of {model.name} ({listing(texts, 5)}) are none of {listing(names, 5)}. "
                "Name them alike."
            )
        names = known
        rows.append(numbers[codes])
    return np.stack(rows), names


def _probability_moved(old: ModelAnswers, new: ModelAnswers) -> np.ndarray | None:
    """The total variation distance on each input, where both models have the same columns of scores."""
    old, new = (
        ModelAnswers(None, each.predictions)
        if each.scores is None and is_fractional(each.predictions)
        else each
        for each in (old, new)
    )
    if old.scores is None or new.scores is None or np.shape(old.scores) != np.shape(new.scores):
        return None
    tables = [old.scores, new.scores]
    if isinstance(old.scores, pd.DataFrame):
        tables[1] = in_order(new.scores, headings(old.scores))
    scores = [as_array(table).astype(float).reshape(len(table), -1) for table in tables]
    are_logits = [each.min() < 0 or each.max() > 1 for each in scores]
    if scores[0].shape[1] == 1:
        return None if any(are_logits) else np.abs(scores[0] - scores[1])[:, 0]
    before, after = (
        softmax(each, 1) if logits else each for each, logits in zip(scores, are_logits, strict=True)
    )
    return np.abs(before - after).sum(1) / 2
