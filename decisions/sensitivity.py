"""How small a loss a test set can see, and what it would take to see a smaller one."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal

import numpy as np

from ..data.errors import InputError
from ..data.json_values import jsonable
from . import wording
from .answers import read_answers
from .bounds import PARTS_SHARE, SURE_LOSS, check_level, retraining_noise
from .chance import why_accuracy_cannot_tell
from .metrics import METRICS, Metric, MetricChoice
from .partitions import number_groups, why_too_small
from .power import GROWTHS, Power, optional, power_of
from .runs import listed_runs
from .tally import Tallies, sampling_variance

BLIND = 0.5  # the share of a class's value that it could lose unnoticed
ADVISED_RESEEDS = 4
CURVE_POINTS = 41


@dataclass(frozen=True)
class ClassSensitivity:
    """The figures of `Sensitivity` for a loss in one class alone. `accuracy` is its value of the metric."""

    name: str
    size: int
    accuracy: float | None = None
    noise: float | None = None
    smallest_drop: float | None = None
    best_case: float | None = None
    target: float | None = None
    more_labels: int | None = None
    blind: bool = True  # it could lose half of its value unnoticed, even in the best case


@dataclass(frozen=True, repr=False, kw_only=True)
class Sensitivity:
    """Figures are in the metric's own units: 0.02 is two points. Printing it gives the findings in sentences.

    `noise` is the standard deviation of the metric between harmless runs, or between draws of the samples.
    `smallest_drop` is the loss that `compare` calls worse four times in five. Where either is None, `reason`
    says why. Without runs the drop is `guaranteed`, whatever the new model's other answers are, and
    `best_case` is that of a model which changes nothing else. `more_labels` would catch the smaller loss
    `target`. It is None if no number would: labels only lead to `least_drop`. `curve` pairs losses with their
    chance of detection.
    """

    size: int
    groups: int | None
    reseeds: int = 0
    lent_runs: int = 0
    metric: Metric = METRICS["accuracy"]
    level: float = 0.05
    value: float | None = None
    noise: float | None = None
    smallest_drop: float | None = None
    guaranteed: bool = False
    best_case: float | None = None
    reason: str | None = None
    target: float | None = None
    more_labels: int | None = None
    least_drop: float | None = None
    drop_with_four_reseeds: float | None = None
    drop_with_twice_the_inputs: float | None = None
    drop_with_twice_the_samples: float | None = None
    classes: Sequence[ClassSensitivity] = ()
    curve: Sequence[tuple[float, float]] = ()
    notes: tuple[str, ...] = ()
    _power: Power | None = field(default=None, compare=False)

    def __repr__(self) -> str:
        return "\n".join(self.sentences)

    @property
    def sentences(self) -> list[str]:
        return wording.about_sensitivity(self.to_dict(), self.metric)

    @property
    def measured(self) -> bool:
        """Whether runs or samples measured the noise. One model cannot tell it."""
        return self.noise is not None

    @property
    def noise_source(self) -> Literal["measured", "none"]:
        return "measured" if self.measured else "none"

    @property
    def blind_classes(self) -> list[str]:
        return [each.name for each in self.classes if each.blind]

    def labels_needed(self, loss: float) -> int | None:
        """How many more inputs it takes to catch `loss` four times in five, or None if no number would do."""
        if not 0 < loss < (1 if self.metric.in_points else np.inf):
            raise InputError(f"A loss is in the metric's own units, such as 0.02 for two points, not {loss}.")
        return None if self._power is None else _counts(self._power.inputs_needed(np.array([loss])))[0]

    def to_dict(self) -> dict[str, Any]:
        return jsonable(
            {key: value for key, value in vars(self).items() if key != "_power"}
            | {"metric": self.metric.name, "measured": self.measured, "noise_source": self.noise_source}
            | {"blind_classes": self.blind_classes, "classes": [vars(each) for each in self.classes]}
            | {"curve": [{"loss": loss, "chance": chance} for loss, chance in self.curve]}
        )


def measure_sensitivity(
    labels: Any,
    answers: Any,
    reseeds: Sequence[Any] | None = (),
    groups: Any = None,
    *,
    metric: MetricChoice = None,
    noise_from: Sequence[Any] | None = (),
    level: float = 0.05,
    class_names: Sequence[Any] | None = None,
    threshold: Any = None,
    positive: Any = None,
    weights: Any = None,
    lower_is_better: bool = False,
) -> Sensitivity:
    """Tell what loss `compare` could see on this test set, and what it would take to see a smaller one.

    Parameters
    ----------
    labels, answers
        The labels and one model's answers, in any form that `compare` takes.
    reseeds, groups, metric, noise_from, level, class_names, threshold, positive, weights, lower_is_better
        These are as `compare` takes them.

    Examples
    --------
    >>> labels = [0, 1] * 500
    >>> found = measure_sensitivity(labels, [1] * 100 + labels[100:])
    >>> round(found.smallest_drop, 2), round(found.best_case, 3), found.noise
    (0.03, 0.007, None)
    """
    check_level(level)
    models, runs = listed_runs(answers, reseeds, noise_from)
    read = read_answers(
        labels,
        models,
        metric,
        class_names=class_names,
        threshold=threshold,
        positive=positive,
        weights=weights,
        lower_is_better=lower_is_better,
    )
    count = len(read.labels)
    groups = number_groups(groups, count)
    known = Sensitivity(
        size=count, groups=None if groups is None else int(groups.max()) + 1, metric=read.metric, level=level
    )
    if problem := why_too_small(count, groups):
        return replace(known, reason=problem)

    tallies = Tallies(read, groups, runs)
    known = _with_noise(known, tallies)
    if metric is None and (problem := why_accuracy_cannot_tell(tallies, level)):
        return replace(known, reason=problem)
    known = _with_drops(known, tallies)
    present = _of_classes(tallies, known)
    absent = dict.fromkeys(
        [*read.names, *map(str, () if class_names is None else class_names)] if present else ()
    )
    for each in present:
        absent.pop(each.name, None)
    return replace(known, classes=[*present, *(ClassSensitivity(name, 0) for name in absent)])


def _with_noise(known: Sensitivity, tallies: Tallies) -> Sensitivity:
    runs, total = tallies.runs, tallies.total
    noise, sampling = retraining_noise(total, runs, known.metric), sampling_variance(tallies.answers)
    variance = sampling if noise is None else float(noise.variance[0])
    return replace(
        known,
        reseeds=len(set(runs.references) - {0}),
        lent_runs=len(runs.lent),
        value=float(total.values[list(runs.references)].mean()),
        noise=None if variance is None else variance**0.5,
        guaranteed=not total.scatter.any(),
        reason=wording.NOISE_UNKNOWN if variance is None else None,
        notes=runs.notes,
    )


def _with_drops(known: Sensitivity, tallies: Tallies) -> Sensitivity:
    total, sampling = tallies.total, sampling_variance(tallies.answers)
    noise = retraining_noise(total, tallies.runs, known.metric)
    power = power_of(tallies, total, known.level, noise)
    if sampling is not None and known.guaranteed:
        # Two models' samples are independent, so only the spread between the inputs can add up fully.
        between = 4 * np.maximum(total.own_variance - sampling, 0)
        power = replace(power, variance=between + 2 * sampling)
        known = replace(
            known,
            best_case=_drop(replace(power, variance=np.array([2 * sampling]))),
            drop_with_twice_the_inputs=_drop(power.grown(np.array(2))),
            drop_with_twice_the_samples=_drop(replace(power, variance=between + sampling)),
        )
    elif tallies.passes is not None and known.guaranteed:
        known = replace(known, best_case=_drop(_best_case(power)))
    if (drop := _drop(power)) is None:
        return replace(
            known, reason="The set is too small, or the model too extreme on it, to be sure of any loss."
        )

    losses = np.linspace(0, min(2 * drop, power.room[0]), CURVE_POINTS)
    known = replace(
        known,
        smallest_drop=drop,
        target=(target := float(_round_loss(np.array(drop)))),
        more_labels=_counts(power.inputs_needed(np.array([target])))[0],
        curve=list(zip(losses.tolist(), power.chance(losses).tolist(), strict=True)),
        _power=power,
    )
    if noise is None:
        return known
    known = replace(known, least_drop=_drop(power.grown(GROWTHS[-1])))
    if noise.references > ADVISED_RESEEDS:
        return known
    more = replace(
        noise, references=ADVISED_RESEEDS + 1, dof=noise.dof + ADVISED_RESEEDS + 1 - noise.references
    )
    variance = power.variance * (1 + 1 / more.references) / (1 + 1 / noise.references)
    return replace(known, drop_with_four_reseeds=_drop(replace(power, noise=more, variance=variance)))


def _of_classes(tallies: Tallies, total: Sensitivity) -> list[ClassSensitivity]:
    """A loss in one class shows in that class or, if the class weighs much, sooner in the total."""
    if (tally := tallies.classes()) is None:
        return []
    values = tally.values[list(tallies.runs.references)].mean(0)
    noise, half = retraining_noise(tally, tallies.runs, total.metric), BLIND * np.abs(values)
    level = PARTS_SHARE * total.level / max(np.isfinite(values).sum(), 1)
    power = power_of(tallies, tally, level, noise, SURE_LOSS * np.abs(values) if noise is None else 0)
    dilution = len(values) if tallies.answers.is_averaged else total.size / tally.sizes

    def drops_of(own: Power, in_total: float | None) -> np.ndarray:
        drops = np.fmin(own.smallest_drops(), (in_total or np.nan) * dilution)
        return np.where(drops <= own.room, drops, np.nan)

    drops = drops_of(power, total.smallest_drop)
    best = np.full(len(values), np.nan)
    if total.best_case is not None:
        best = drops_of(_best_case(power), total.best_case)
    blind = ~(np.fmin(drops, best) <= half)
    targets = np.where(blind, half, _round_loss(np.fmin(drops, half / 0.75)))
    deviations = np.full(len(values), np.nan) if noise is None else np.sqrt(noise.variance)
    figures = (optional(column) for column in (values, deviations, drops, best, targets))
    rows = zip(
        tally.names,
        tally.sizes.tolist(),
        *figures,
        _counts(power.inputs_needed(targets)),
        blind.tolist(),
        strict=True,
    )
    return [ClassSensitivity(*row) for row in rows]


def _best_case(power: Power) -> Power:
    """The new model breaks single inputs, and mends none."""
    return replace(power, variance=0 * power.variance, per_loss=1 / power.tally.sizes)


def _drop(power: Power) -> float | None:
    return optional(power.smallest_drops())[0]


def _counts(values: np.ndarray) -> list[int | None]:
    return [None if value is None else int(value) for value in optional(values)]


def _round_loss(drops: np.ndarray) -> np.ndarray:
    """A loss that is clearly smaller, and is 1, 2 or 5 times a power of ten."""
    rounds = np.array([float(f"{digit}e{exponent}") for exponent in range(-15, 15) for digit in (1, 2, 5)])
    return rounds[(np.searchsorted(rounds, 0.75 * drops) - 1).clip(0)]
