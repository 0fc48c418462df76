"""A metric's value on each part of a test set, and what each unit contributes to it.

To first order, a metric moves by the sum of these contributions when the units are drawn again. So their
squares add up to its variance, for every metric alike.
"""

import warnings
from collections.abc import Iterable
from dataclasses import dataclass, field, replace

import numpy as np

from ..data.errors import describe
from ..data.progress import progress_bar
from .answers import Answers, Column
from .metrics import Function, Ranked, Summed
from .partitions import Partition

MOST_FAILURES = 0.1  # of the resamples; beyond that, those that remain are no fair sample


@dataclass(frozen=True)
class Estimate:
    """Both tables have one row per model. A part with no value has NaN, and may have a reason."""

    values: np.ndarray  # one column per part
    contributions: np.ndarray  # one column per unit, or per resample
    owners: np.ndarray  # the part of each column of contributions
    reasons: dict[int, str] = field(default_factory=dict)


def estimate(answers: Answers, partition: Partition) -> Estimate:
    estimates = (estimate_column(answers, column, partition) for column in answers.columns())
    return _averaged(estimates) if answers.is_averaged else next(estimates)


def estimate_column(answers: Answers, column: Column, partition: Partition) -> Estimate:
    metric = answers.metric
    with np.errstate(divide="ignore", invalid="ignore"):
        if isinstance(metric, Summed):
            found = _jackknife(metric, column, partition)
        elif isinstance(metric, Ranked):
            found = _part_by_part(metric, column, partition)
        else:
            assert isinstance(metric, Function)
            found = _bootstrap(metric, column, partition)
    if answers.has_several_labels and metric.classes != "together":
        absent = partition.by_part(column.labels) == 0
        return replace(found, values=np.where(absent, np.nan, found.values))
    return found


def _jackknife(metric: Summed, column: Column, partition: Partition) -> Estimate:
    """An input contributes what the value loses without it."""
    terms, parts = metric.terms(column.labels, column.answers), partition.parts[column.rows]
    sums = [partition.by_part(term, column.rows) for term in terms]
    values = metric.formula(*sums)
    own = parts if len(partition.sizes) > 1 else slice(None)  # one part needs no copy for each input
    without = metric.formula(*(total[..., own] - term for total, term in zip(sums, terms, strict=True)))
    contributions = (values[:, own] - without) * (1 - 1 / partition.sizes)[own]
    return _by_unit(values, contributions, column, partition)


def _part_by_part(metric: Ranked, column: Column, partition: Partition) -> Estimate:
    values = np.empty((len(column.answers), len(partition.sizes)))
    contributions = np.empty(column.answers.shape)
    for part, rows in enumerate(partition.rows):
        for model, scores in enumerate(column.answers):
            values[model, part], contributions[model, rows] = metric.linearised(
                column.labels[rows], scores[rows]
            )
    return _by_unit(values, contributions, column, partition)


def _by_unit(values: np.ndarray, contributions: np.ndarray, column: Column, partition: Partition) -> Estimate:
    contributions[~np.isfinite(contributions)] = 0  # the only input of its class shows no spread
    unbiased = np.sqrt(partition.units / np.maximum(partition.units - 1, 1))
    return Estimate(
        values, partition.by_unit(contributions, column.rows) * unbiased[partition.owners], partition.owners
    )


def _bootstrap(metric: Function, column: Column, partition: Partition) -> Estimate:
    """Where nothing is known of a metric's form, resamples of the units stand in for the units."""
    models, parts = len(column.answers), len(partition.sizes)
    found, reasons = np.full((models, parts, 1 + metric.resamples), np.nan), {}
    with (
        progress_bar(f"Resampling the {metric.title}", parts * metric.resamples) as progress,
        warnings.catch_warnings(),
    ):
        warnings.simplefilter("ignore")  # a resample with one class makes scikit-learn warn
        for part, rows in enumerate(partition.rows):
            rng, count = np.random.default_rng(0), partition.units[part]
            units = np.unique(
                rows if partition.unit_of is None else partition.unit_of[rows], return_inverse=True
            )[1]
            for turn in range(1 + metric.resamples):
                drawn = (
                    rows.repeat(np.bincount(rng.integers(count, size=count), None, count)[units])
                    if turn
                    else rows
                )
                try:
                    found[:, part, turn] = [
                        float(metric.function(column.labels[drawn], answers[drawn]))
                        for answers in column.answers
                    ]
                except (Exception, SystemExit) as error:  # the user's code can raise anything
                    reasons[part] = f"it raised {describe(error)}"
                if not np.isfinite(found[:, part, 0]).all():
                    break
                progress.update(bool(turn))
    failed = ~np.isfinite(found[..., 1:]).all(0)
    resamples, kept = np.where(failed, 0, found[..., 1:]), (~failed).sum(1, keepdims=True)
    deviations = np.where(failed, 0, resamples - resamples.sum(-1, keepdims=True) / kept.clip(1))
    deviations /= np.sqrt(np.maximum(kept - 1, 1))
    values = np.where(failed.sum(1) > MOST_FAILURES * metric.resamples, np.nan, found[..., 0])
    return Estimate(
        values, deviations.reshape(models, -1), np.arange(parts).repeat(metric.resamples), reasons
    )


def _averaged(estimates: Iterable[Estimate]) -> Estimate:
    """The mean over the classes or labels that have a value."""
    values = contributions = counts = np.zeros((1, 1))
    owners = np.zeros(1, np.intp)
    for each in estimates:
        defined, owners = np.isfinite(each.values), each.owners
        values, counts = values + np.where(defined, each.values, 0), counts + defined
        contributions = contributions + each.contributions * defined[:, owners]
    shares = np.where(counts, 1 / np.maximum(counts, 1), np.nan)
    return Estimate(values * shares, np.nan_to_num(contributions * shares[:, owners]), owners)
