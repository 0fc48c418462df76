"""Decide whether a new model is really worse than an old one."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ..data.arrays import as_array
from ..data.errors import InputError
from .answers import read_answers, refuse_copies, with_reseeds
from .comparison import Change, Comparison, Kind, Verdict
from .noise import Noise, paired_noise, retraining_noise
from .partitions import number_groups, number_slices, why_too_small
from .power import PARTS_LEVEL, TOTAL_LEVEL, margin, smallest_drops
from .tally import tally

VERDICTS: tuple[Verdict, ...] = ("within noise", "better", "worse")  # by the sign of a real difference


def compare(
    labels: Any,
    old: Any,
    new: Any,
    reseeds: Sequence[Any] | None = (),
    groups: Any = None,
    *,
    retrained: bool = True,
    slices: Any = None,
    class_names: Sequence[Any] | None = None,
    ids: Any = None,
) -> Comparison:
    """Tell whether `new` is "worse" than `old`, "better", or "within noise" of what retraining alone does.

    Parameters
    ----------
    labels
        The true class of each input, as numbers or as text.
    old, new
        Each model's predicted classes, of shape (n,), or its probabilities or logits, of shape (n, classes).
    reseeds
        The answers of the old recipe trained again with other seeds. With them the noise is measured and not
        estimated, and `new` is compared with the mean of the old model and its reseeds.
    groups
        Each input's patient, video track or the like. Groups are then counted, and not rows.
    retrained
        Pass False if `new` is the old model exported or quantised. The stricter paired test then applies.
    slices
        A DataFrame, or a mapping from names to columns. Each value of each column is checked as a class is.
    class_names
        The name of each class number, which is also the class of each column of scores.
    ids
        What to call each input in the list of those that flipped.

    Examples
    --------
    >>> labels = [0, 1] * 100
    >>> compare(labels, old=labels, new=[0] * 80 + labels[80:]).verdict
    'worse'
    """
    models = with_reseeds("the old model", old, reseeds)
    references = len(models)
    if references > 1 and not retrained:
        raise InputError("Reseeds measure the noise of retraining. If nothing was retrained, leave them out.")
    answers = read_answers(labels, models | {"the new model": new}, class_names)
    count = len(answers.labels)
    groups, columns = number_groups(groups, count), number_slices(slices, count)
    if problem := why_too_small(count, groups):
        raise InputError(problem)
    refuse_copies(models, answers)
    if ids is not None and (ids := as_array(ids)).shape != (count,):
        raise InputError(f"There are {count:,} labels, and the ids have the shape {ids.shape}.")

    partitions = (None, answers.labels, *(codes for codes, _ in columns.values()))
    tallies = [tally(answers.wrong, references, parts, groups) for parts in partitions]
    total, classes, *sliced = retraining_noise(*tallies) if retrained else map(paired_noise, tallies)
    slice_names = [[f"{column} = {name}" for name in names] for column, (_, names) in columns.items()]
    return Comparison(
        total=_changes("total", ["total"], total, TOTAL_LEVEL)[0],
        classes=_changes("class", answers.names[: answers.labelled], classes, PARTS_LEVEL / answers.labelled),
        slices=[
            change
            for names, noise in zip(slice_names, sliced, strict=True)
            for change in _changes("slice", names, noise, PARTS_LEVEL / len(columns) / len(names))
        ],
        noise=float(total.deviation[0]) if retrained else None,
        smallest_drop=smallest_drops(total, TOTAL_LEVEL)[0],
        retrained=retrained,
        reseeds=references - 1,
        groups=None if groups is None else int(groups.max()) + 1,
        _answers=answers,
        _ids=ids,
    )


def _changes(kind: Kind, names: Sequence[str], noise: Noise, level: float) -> list[Change]:
    counts = noise.counts
    old, baseline, new = 1 - np.stack([counts.errors[0], counts.baseline, counts.errors[-1]]) / counts.sizes
    difference, reach = 0 - counts.added / counts.sizes, margin(noise, level) / counts.sizes
    # An unlucky old model is not held against a new one that matches it, nor a lucky one for it.
    real = (np.abs(difference) > reach) & ((new - old) * difference > 0)
    low, high = (difference - reach).clip(-baseline), (difference + reach).clip(max=1 - baseline)
    intervals = zip(
        np.where(real, low, low.clip(max=0)).tolist(),
        np.where(real, high, high.clip(0)).tolist(),
        strict=True,
    )
    verdicts = [VERDICTS[sign] for sign in (np.sign(difference) * real).astype(int).tolist()]
    figures = (column.tolist() for column in (counts.sizes, old, baseline, new, difference))
    return [Change(kind, *row) for row in zip(names, *figures, intervals, verdicts, strict=True)]
