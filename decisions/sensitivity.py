"""How small a loss of accuracy a test set can see, and what it would take to see a smaller one."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from ..data.errors import InputError
from ..data.json_values import jsonable
from . import wording
from .answers import read_answers, refuse_copies, with_reseeds
from .noise import Noise, retraining_noise
from .partitions import number_groups, why_too_small
from .power import PARTS_LEVEL, TOTAL_LEVEL, detection_chance, inputs_needed, least_drop, smallest_drops
from .tally import tally

BLIND = 0.5  # the share of a class's accuracy that it could lose unnoticed
ROUND_LOSSES = np.outer(10.0 ** np.arange(-6, 0), [1, 2, 5]).ravel().round(6)
ADVISED_RESEEDS = 4
CURVE_POINTS = 41


@dataclass(frozen=True)
class ClassSensitivity:
    """The figures of `Sensitivity` for a loss in one class alone. A class with no inputs has none of them."""

    name: str
    size: int
    accuracy: float | None = None
    noise: float | None = None
    smallest_drop: float | None = None
    target: float | None = None
    more_labels: int | None = None
    blind: bool = True  # it could lose half of its accuracy unnoticed


@dataclass(frozen=True, repr=False, kw_only=True)
class Sensitivity:
    """Losses and noise are shares: 0.02 is two points. Printing it gives the findings in sentences.

    `noise` is the standard deviation of the accuracy over harmless retrainings. `smallest_drop` is the loss
    that `compare` calls worse four times in five. Where either is None, `reason` says why. `more_labels`
    would catch the smaller loss `target`. It is None if no number would: labels only lead to `least_drop`.
    `curve` pairs losses with their chance of detection.
    """

    size: int
    groups: int | None
    reseeds: int
    noise: float | None = None
    smallest_drop: float | None = None
    reason: str | None = None
    target: float | None = None
    more_labels: int | None = None
    least_drop: float | None = None
    drop_with_four_reseeds: float | None = None
    classes: Sequence[ClassSensitivity] = ()
    curve: Sequence[tuple[float, float]] = ()
    _total: Noise | None = field(default=None, compare=False)

    def __repr__(self) -> str:
        return "\n".join(self.sentences)

    @property
    def sentences(self) -> list[str]:
        return wording.about_sensitivity(self.to_dict())

    @property
    def measured(self) -> bool:
        """Whether reseeds measured the noise. Otherwise it is estimated from one model."""
        return self.reseeds > 0

    @property
    def blind_classes(self) -> list[str]:
        return [each.name for each in self.classes if each.blind]

    def labels_needed(self, loss: float) -> int | None:
        """How many more inputs it takes to catch `loss` four times in five, or None if no number would do."""
        if not 0 < loss < 1:
            raise InputError(f"A loss is a share between 0 and 1, such as 0.02 for two points, not {loss}.")
        return self._total and inputs_needed(self._total, TOTAL_LEVEL, np.array(loss))[0]

    def to_dict(self) -> dict[str, Any]:
        return jsonable(
            {key: value for key, value in vars(self).items() if key != "_total"}
            | {"measured": self.measured, "blind_classes": self.blind_classes}
            | {"classes": [vars(each) for each in self.classes]}
            | {"curve": [{"loss": loss, "chance": chance} for loss, chance in self.curve]}
        )


def measure_sensitivity(
    labels: Any,
    answers: Any,
    reseeds: Sequence[Any] | None = (),
    groups: Any = None,
    *,
    class_names: Sequence[Any] | None = None,
) -> Sensitivity:
    """Tell what loss `compare` could see on this test set, and what it would take to see a smaller one.

    Only the predicted classes are used, so it does not matter how well the scores are calibrated.

    Parameters
    ----------
    labels, answers
        The true classes, and one model's predicted classes or scores.
    reseeds, groups, class_names
        These are as `compare` takes them.

    Examples
    --------
    >>> labels = [0, 1] * 500
    >>> round(measure_sensitivity(labels, [1] * 100 + labels[100:]).smallest_drop, 2)
    0.02
    """
    models = with_reseeds("the model", answers, reseeds)
    read = read_answers(labels, models, class_names)
    count = len(read.labels)
    groups = number_groups(groups, count)
    known = Sensitivity(
        size=count,
        groups=None if groups is None else int(groups.max(initial=-1)) + 1,
        reseeds=len(models) - 1,
    )
    if problem := why_too_small(count, groups):
        return replace(known, reason=problem)
    refuse_copies(models, read)

    total, classes = retraining_noise(
        *(tally(read.wrong, len(models), parts, groups) for parts in (None, read.labels))
    )
    drop = smallest_drops(total, TOTAL_LEVEL)[0]
    absent = dict.fromkeys(
        [*read.names[read.labelled :], *map(str, () if class_names is None else class_names)]
    )
    present = _classes(read.names[: read.labelled], classes, drop)
    for each in present:
        absent.pop(each.name, None)
    known = replace(
        known,
        noise=float(total.deviation[0]),
        classes=[*present, *(ClassSensitivity(name, 0) for name in absent)],
        _total=total,
    )
    if drop is None:
        return replace(
            known, reason="The set is too small, or the model too often wrong, to be sure of any loss."
        )
    target, accuracy = float(_round_loss(np.array(drop))), 1 - total.counts.baseline[0] / count
    losses = np.linspace(0, min(2 * drop, accuracy), CURVE_POINTS)
    chances = detection_chance(total, TOTAL_LEVEL, losses)
    return replace(
        known,
        smallest_drop=drop,
        target=target,
        more_labels=known.labels_needed(target),
        least_drop=least_drop(total, TOTAL_LEVEL),
        drop_with_four_reseeds=_with_more_reseeds(total),
        curve=list(zip(losses.tolist(), chances.tolist(), strict=True)),
    )


def _classes(names: Sequence[str], noise: Noise, total_drop: float | None) -> list[ClassSensitivity]:
    """A loss in one class shows in that class or, if the class is large, sooner in the total."""
    sizes, level = noise.counts.sizes, PARTS_LEVEL / len(names)
    accuracies = 1 - noise.counts.baseline / sizes
    drops = np.fmin(
        np.array(smallest_drops(noise, level), float), (total_drop or np.inf) * sizes.sum() / sizes
    )
    blind = drops > BLIND * accuracies
    targets = np.where(blind, BLIND * accuracies, _round_loss(drops))
    found = [
        drop if drop <= accuracy else None for drop, accuracy in zip(drops.tolist(), accuracies, strict=True)
    ]
    columns = (sizes.tolist(), accuracies.tolist(), noise.deviation.tolist(), found, targets.tolist())
    rows = zip(names, *columns, inputs_needed(noise, level, targets), blind.tolist(), strict=True)
    return [ClassSensitivity(*row) for row in rows]


def _round_loss(drops: np.ndarray) -> np.ndarray:
    """A round loss that is clearly smaller."""
    return ROUND_LOSSES[(np.searchsorted(ROUND_LOSSES, 0.75 * drops) - 1).clip(0)]


def _with_more_reseeds(total: Noise) -> float | None:
    counts, references = total.counts, ADVISED_RESEEDS + 1
    if counts.references >= references:
        return None
    more = replace(counts, errors=np.tile(counts.baseline, (references, 1)), references=references)
    return smallest_drops(replace(total, counts=more), TOTAL_LEVEL)[0]
