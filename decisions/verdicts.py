"""Decide whether a new model is really worse than an old one."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..data.arrays import as_array
from ..data.errors import InputError
from .answers import Answers, read_answers
from .bounds import PARTS_SHARE, SURE_LOSS, check_level, paired_half_width, paired_p_value, retraining_noise
from .chance import refuse_below_chance, why_accuracy_cannot_tell
from .comparison import Change, Comparison, PartKind, Verdict
from .metrics import MetricChoice
from .partitions import number_groups, number_slices, why_too_small
from .power import optional, power_of
from .runs import listed_runs
from .tally import Tallies, Tally, sampling_variance

VERDICTS: tuple[Verdict, ...] = ("within noise", "better", "worse")  # by the sign of a real gain
ROUNDING = 1e-12  # so that floating point never decides a tie


def compare(
    labels: Any,
    old: Any,
    new: Any,
    reseeds: Sequence[Any] | None = (),
    groups: Any = None,
    *,
    metric: MetricChoice = None,
    noise_from: Sequence[Any] | None = (),
    new_reseeds: Sequence[Any] | None = (),
    margin: float = 0.0,
    level: float = 0.05,
    retrained: bool = True,
    slices: Any = None,
    class_names: Sequence[Any] | None = None,
    ids: Any = None,
    threshold: Any = None,
    positive: Any = None,
    weights: Any = None,
    lower_is_better: bool = False,
) -> Comparison:
    """Tell whether `new` is "worse" than `old`, "better", or "within noise".

    A difference must pass a paired test. Where there are other runs, it must also exceed their prediction
    bound, so that only measured retraining noise excuses a loss.

    Parameters
    ----------
    labels
        Each input's true class or value, or a column of 0 and 1 for each of several labels. The metric
        "score" takes None.
    old, new
        Each model's predicted classes or values, of shape (n,), or its probabilities or logits, of shape
        (n, classes). For two classes, floating point numbers of shape (n,) are the scores of the second. The
        metric "score" takes each input's own score, of shape (n,) or (n, samples).
    reseeds
        The answers of the old recipe trained again with other seeds. They measure the noise, and `new` is
        compared with the mean of the old model and its reseeds.
    groups
        Each input's patient, video track or the like. Groups are then counted, and not rows.
    metric
        The name of a metric, a function of the labels and the answers, or FILE.py:NAME. It is accuracy by
        default.
    noise_from
        The answers of two or more runs of an earlier recipe. They lend their spread, and not their mean.
    new_reseeds
        The answers of the new recipe trained again. Their mean with `new` is then what is judged.
    margin
        The loss that you accept, in the metric's own units.
    level
        The rate of false alarms, from 0.01 up.
    retrained
        Pass False if `new` is the old model exported or quantised. Any class that clearly fell then decides.
    slices
        A DataFrame, or a mapping from names to columns. Each value of each column is checked as a class is.
        A column with many numbers is cut at its quantiles.
    class_names
        The name of each class number, which is also the class of each column of scores.
    ids
        What to call each input in the list of those that flipped.
    threshold
        The score from which an input counts as positive, or one for each of several labels.
    positive
        The class that a single score, a precision or the like is for. By default it is the second of two.
    weights
        What each input's own score counts for.
    lower_is_better
        Pass True for a score or a function that is a loss.

    Examples
    --------
    >>> labels = [0, 1] * 100
    >>> compare(labels, old=labels, new=[0] * 80 + labels[80:]).verdict
    'worse'
    >>> compare([1.0, 2.0] * 20, old=[1.5, 2.5] * 20, new=[1.0, 2.5] * 20, metric="mae").difference
    -0.25
    """
    models, runs = listed_runs(old, reseeds, noise_from, new, new_reseeds)
    if runs.dof and not retrained:
        raise InputError("Reseeds measure the noise of retraining. If nothing was retrained, leave them out.")
    answers = read_answers(
        labels,
        models,
        metric,
        class_names=class_names,
        threshold=threshold,
        positive=positive,
        weights=weights,
        lower_is_better=lower_is_better,
    )
    count = len(answers.labels)
    groups, columns = number_groups(groups, count), number_slices(slices, count)
    if problem := why_too_small(count, groups):
        raise InputError(problem)
    if ids is not None and (ids := as_array(ids)).shape != (count,):
        raise InputError(f"There are {count:,} labels, and the ids have the shape {ids.shape}.")

    judge = Judge(Tallies(answers, groups, runs), margin, level, retrained)
    refuse_below_chance(judge.tallies, metric_named=metric is not None)
    found = judge.comparison(ids)
    if (classes := judge.tallies.classes()) is not None:
        found = replace(found, classes=judge.changes("class", classes, PARTS_SHARE * level))
    for column, (parts, names) in columns.items():
        tally = judge.tallies.slices(parts, [f"{column} = {name}" for name in names])
        changes = judge.changes("slice", tally, PARTS_SHARE * level / len(columns))
        found = replace(found, slices=[*found.slices, *changes])
    if found.passed and metric is None and (problem := why_accuracy_cannot_tell(judge.tallies, level)):
        raise InputError(problem)
    return found


@dataclass(frozen=True)
class Judge:
    """Turns tallies into verdicts."""

    tallies: Tallies
    margin: float
    level: float
    retrained: bool

    def __post_init__(self) -> None:
        check_level(self.level)
        if not 0 <= self.margin < (1 if self._answers.metric.is_share else np.inf):
            raise InputError(
                f"The margin is a loss in the metric's own units, such as 0.02 for two points, and not "
                f"{self.margin:g}."
            )

    @property
    def _answers(self) -> Answers:
        return self.tallies.answers

    @property
    def _retrained(self) -> bool:
        """Samples are repeats of one model, so without other runs nothing counts as retrained."""
        return self.retrained and (self._answers.sampling is None or self.tallies.runs.dof > 0)

    def comparison(self, ids: np.ndarray | None, paired_level: float | None = None) -> Comparison:
        """The comparison of the totals."""
        tallies, runs = self.tallies, self.tallies.runs
        (total,) = self.changes("total", tallies.total, self.level, paired_level)
        noise = retraining_noise(tallies.total, runs, self._answers.metric)
        variance = sampling_variance(self._answers) if noise is None else float(noise.variance[0])
        power = power_of(tallies, tallies.total, self.level, noise, self.margin)
        notes = runs.notes
        if self._retrained and total.decisive and not runs.dof and self._answers.labelled and total.old == 1:
            notes += (
                "The old model is right on every input. If the set was chosen with it, any retraining looks "
                "worse here, and only reseeds can tell a fault.",
            )
        return Comparison(
            total=total,
            noise=None if variance is None else variance**0.5,
            smallest_drop=optional(power.smallest_drops())[0],
            retrained=self._retrained,
            reseeds=len(set(runs.references) - {0}),
            lent_runs=len(runs.lent),
            new_reseeds=len(runs.judged) - 1,
            groups=None if tallies.groups is None else int(tallies.groups.max()) + 1,
            margin=self.margin,
            level=self.level,
            notes=notes,
            _answers=self._answers,
            _references=runs.references,
            _ids=ids,
        )

    def changes(
        self, kind: PartKind, tally: Tally, level: float, paired_level: float | None = None
    ) -> list[Change]:
        """The parts that have a value share the level."""
        runs, metric = self.tallies.runs, self._answers.metric
        defined = np.isfinite(tally.values[0])
        level /= max(defined.sum(), 1)
        baseline, new = (tally.values[list(family)].mean(0) for family in (runs.references, runs.judged))
        difference = new - baseline
        gain = metric.sign * difference
        half_width = paired = paired_half_width(tally, paired_level or level, difference)
        if (noise := retraining_noise(tally, runs, metric)) is not None:
            half_width = np.maximum(paired, noise.half_width(level))

        def verdicts(width: np.ndarray) -> list[Verdict | None]:
            signs = (gain - width > ROUNDING) * 1 - (gain + width < -self.margin - ROUNDING)
            return [VERDICTS[sign] if known else None for sign, known in zip(signs, defined, strict=True)]

        excused = self.margin
        if kind != "total" and noise is None and self._retrained:
            excused = np.maximum(self.margin, SURE_LOSS * np.abs(baseline))
        ends = np.stack([difference - half_width, difference + half_width], 1)
        if metric.is_share:
            ends = ends.clip(-baseline[:, None], 1 - baseline[:, None])
        columns = (
            *(
                column.tolist()
                for column in (tally.names, tally.sizes, tally.values[0], baseline, new, difference)
            ),
            map(tuple, ends.tolist()),
            verdicts(half_width),
            [1 - 2 * level] * len(ends),
            verdicts(paired),
            np.where(defined, paired_p_value(tally, gain), np.nan).tolist(),
            (gain + half_width < -excused - ROUNDING).tolist(),
            tally.reasons,
        )
        return [Change(kind, *row) for row in zip(*columns, strict=True)]
