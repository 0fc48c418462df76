"""What the tests need to know of the parts of a test set, for the runs that take part."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any

import numpy as np

from ..data.errors import InputError
from .answers import Answers, Column, read_answers
from .estimates import Estimate, estimate, estimate_column
from .metrics import Function, MetricChoice
from .partitions import Partition, sum_by
from .runs import Runs, screened

FEWEST_POSITIVES = 5  # with fewer, no sign test reaches 5%


@dataclass(frozen=True)
class Tally:
    """Each array has one column per part. Variances are in the metric's units, squared."""

    names: np.ndarray
    sizes: np.ndarray
    values: np.ndarray  # one row per model; NaN where there is a reason
    reasons: np.ndarray
    dof: np.ndarray  # of the paired test
    differing: np.ndarray  # the units on which the judged runs and the references give other answers
    variance: np.ndarray  # of their difference, over draws of the units
    step: np.ndarray  # where inputs pass or fail, the least by which a unit moves that difference; or else 0
    own_variance: np.ndarray  # of a reference's own value
    scatter: np.ndarray  # between harmless runs, if their units flipped independently
    concentration: np.ndarray


class Tallies:
    """Judges the total, leaves out the runs that do not belong, and then judges the classes and slices."""

    def __init__(self, answers: Answers, groups: np.ndarray | None, runs: Runs) -> None:
        self.answers, self.groups = answers, groups
        self._whole = Partition(np.zeros(len(answers.labels), np.intp), groups)
        found = self._undefined_without_positives(estimate(answers, self._whole), self._whole)
        if not np.isfinite(found.values).all():
            reason = found.reasons.get(0, "it is not finite, or the labels have one class")
            raise InputError(
                f"The {answers.metric.title} has no value on this test set: {reason}. "
                "Correct that, or choose another metric."
            )
        self.runs = screened(runs, answers, found, chance(answers) if runs.dof else None)
        self.total = self._tally(["total"], found, self._whole)

    @cached_property
    def passes(self) -> np.ndarray | None:
        """Whether each model passes on each input, if the metric is the share of those."""
        answers = self.answers
        if answers.metric.name == "accuracy" and answers.labelled:
            return answers.answers == answers.labels
        unweighted = answers.metric.needs == "own scores" and np.ptp(answers.labels) == 0
        return answers.answers == 1 if unweighted and np.isin(answers.answers, (0, 1)).all() else None

    def classes(self) -> Tally | None:
        """A mean over classes or labels has a value for each. Other metrics take each class's inputs."""
        answers = self.answers
        if answers.is_averaged:
            tallies = list(self._columns())
            return Tally(
                *(np.hstack([getattr(each, field.name) for each in tallies]) for field in fields(Tally))
            )
        # Between two classes, a proper score is a trade that only the total can judge.
        if answers.metric.classes == "together" and (
            answers.labelled > 2 or answers.metric.needs == "classes"
        ):
            return self.slices(answers.labels, answers.names[: answers.labelled])
        return None

    def slices(self, parts: np.ndarray, names: Sequence[str]) -> Tally:
        partition = Partition(parts, self.groups)
        found = self._undefined_without_positives(estimate(self.answers, partition), partition)
        tally = self._tally(names, found, partition)
        positives = self._positives(partition)
        return tally if positives is None else replace(tally, dof=np.minimum(tally.dof, positives - 1))

    def _columns(self) -> Iterator[Tally]:
        answers = self.answers
        for column in answers.columns():
            found = estimate_column(answers, column, self._whole)
            if answers.metric.classes == "together":
                yield self._tally([column.name], found, self._whole, column)
            elif positives := self._whole.by_part(column.labels, column.rows).astype(int).item():
                tally = self._tally(
                    [column.name], _undefined(found, np.array([positives])), self._whole, column
                )
                yield replace(tally, sizes=np.array([positives]), dof=np.minimum(tally.dof, positives - 1))

    def _positives(self, partition: Partition) -> np.ndarray | None:
        """The inputs that a metric of the positive class rests on. One of ranks needs negatives as much."""
        if self.answers.positive is None:
            return None
        positives = partition.by_part(self.answers.labels == self.answers.positive)
        return (
            np.minimum(positives, partition.sizes - positives)
            if self.answers.metric.needs == "scores"
            else positives
        )

    def _undefined_without_positives(self, found: Estimate, partition: Partition) -> Estimate:
        positives = self._positives(partition)
        return found if positives is None else _undefined(found, positives)

    def _tally(
        self, names: Sequence[str], found: Estimate, partition: Partition, column: Column | None = None
    ) -> Tally:
        runs, count = self.runs, len(partition.sizes)
        references, judged = list(runs.references), list(runs.judged or runs.references)

        def summed(squares: np.ndarray) -> np.ndarray:
            return sum_by(found.owners, squares, count)

        def difference(table: np.ndarray) -> np.ndarray:
            return table[judged].mean(0) - table[references].mean(0)

        step = np.zeros(count)
        if self.passes is None:
            variance = summed(difference(found.contributions) ** 2)
            said, rows = (column.answers, column.rows) if column else (self.answers.answers, slice(None))
            differs = (said[references] != said[judged[-1]]).any(0)
            differs = partition.by_unit(differs.any(tuple(range(1, differs.ndim))), rows) > 0
            differing = sum_by(partition.owners, differs, count)
        else:  # the sign test takes the flips as they are, and not less their mean
            flips = np.abs(partition.by_unit(difference(self.passes)))
            flipped = np.flatnonzero(flips > 1e-9)
            flips, owners = flips[flipped], partition.owners[flipped]
            differing = np.bincount(owners, minlength=count)
            variance = np.bincount(owners, flips**2, count) / partition.sizes**2
            least = partition.concentration * partition.sizes
            np.minimum.at(least, owners, flips)
            step = np.maximum(least, 1) / partition.sizes
        defined = np.isfinite(found.values).all(0)
        metric = self.answers.metric
        units = partition.units.clip(0, metric.resamples) if isinstance(metric, Function) else partition.units
        reasons = [found.reasons.get(part, "it is not finite") for part in range(count)]
        return Tally(
            names=np.array(names, object),
            sizes=partition.sizes,
            values=np.where(defined, found.values, np.nan),
            reasons=np.where(defined, np.array(None), np.array(reasons, object)),
            dof=units - 1,
            differing=differing,
            variance=variance,
            step=step,
            own_variance=summed(found.contributions[references[0]] ** 2),
            scatter=summed(runs.pooled_variance(found.contributions)) if runs.dof else np.zeros(count),
            concentration=partition.concentration,
        )


def _undefined(found: Estimate, positives: np.ndarray) -> Estimate:
    few = positives < FEWEST_POSITIVES
    reasons = {
        int(part): f"it takes {FEWEST_POSITIVES} inputs of a class, and there are {positives[part]:.0f}"
        for part in np.flatnonzero(few)
    }
    return replace(found, values=np.where(few, np.nan, found.values), reasons=found.reasons | reasons)


def sampling_variance(answers: Answers) -> float | None:
    """What drawing other samples for the same inputs adds to the variance of a mean score."""
    if answers.sampling is None:
        return None
    return float(answers.labels**2 @ answers.sampling / answers.labels.sum() ** 2)


def measure(answers: Answers) -> np.ndarray:
    """Each model's value on the whole set, or NaN."""
    if isinstance(metric := answers.metric, Function):  # a value alone needs no resamples
        answers = replace(answers, metric=replace(metric, resamples=0))
    return estimate(answers, Partition(np.zeros(len(answers.labels), np.intp), None)).values[:, 0]


def chance(answers: Answers) -> float | None:
    """The best value of a model that ignores its input. For a score or a function, that is not known."""
    labels, metric = answers.labels, answers.metric
    if metric.needs in ("own scores", "anything"):
        return None
    if metric.needs == "values":
        guesses = [labels.mean(0), np.median(labels, axis=0)]
    elif answers.has_several_labels:
        shares = labels.mean(0)
        guesses = [shares > 0.5, shares > 0] if metric.needs == "classes" else [shares]
    else:
        shares = np.bincount(labels, minlength=len(answers.names)) / len(labels)
        guesses = [shares.argmax(), answers.positive or 0] if metric.needs == "classes" else [shares]
    constant = np.stack([np.broadcast_to(guess, answers.answers.shape[1:]) for guess in guesses])
    values = measure(replace(answers, answers=constant))
    return float(values.max() if metric.higher_is_better else values.min())


def metric_value(labels: Any, answers: Any, metric: MetricChoice = None, **options: Any) -> float:
    """One model's value, or NaN. `options` are those of `read_answers`."""
    return float(measure(read_answers(labels, [("the model", answers)], metric, **options))[0])
