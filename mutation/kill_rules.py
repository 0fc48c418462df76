"""Kill rules. Each says, for every test set, how much of one mutant it kills: a share from 0 to 1."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np

from ..data.errors import UndefinedError
from .quality import Sets, metric
from .statistics import beyond_prediction_bound, significant_loss


class KillRule(ABC):
    """Decides how far a test set kills a mutant."""

    @abstractmethod
    def __call__(self, originals: np.ndarray, mutant: np.ndarray, sets: Sets) -> np.ndarray:
        """Predictions of shape (instances, pool) in; one share per set out."""

    def control(self, originals: np.ndarray, sets: Sets) -> np.ndarray:
        """The rule with re-seeded originals as the mutant. By default, one half against the other."""
        half = len(originals) // 2
        return self(originals[:half], originals[half : 2 * half], sets)


@dataclass(frozen=True)
class ThresholdRule(KillRule):
    """Killed when its mean quality is worse than the originals' by more than `amount`."""

    amount: float
    metric: str | None = None

    def __call__(self, originals: np.ndarray, mutant: np.ndarray, sets: Sets) -> np.ndarray:
        quality = metric(self.metric, sets)
        loss = sets.reference(quality, originals).mean(1) - sets.measure(quality, mutant).mean(1)
        loss = loss if quality.higher_is_better else -loss
        return (loss > self.amount) & ~np.isclose(loss, self.amount, rtol=1e-9, atol=1e-15)


@dataclass(frozen=True)
class StatisticalRule(KillRule):
    """Killed when `statistical_kill` says so. The Wilcoxon test pairs instance i with original i."""

    test: str = "t"
    metric: str | None = None

    def __call__(self, originals: np.ndarray, mutant: np.ndarray, sets: Sets) -> np.ndarray:
        if min(len(originals), len(mutant)) < 2:
            raise UndefinedError("a statistical test needs at least two instances on each side")
        quality = metric(self.metric, sets)
        reference = sets.reference(quality, originals)[:, : len(mutant) if self.test == "wilcoxon" else None]
        return significant_loss(
            reference, sets.measure(quality, mutant), self.test, quality.higher_is_better
        )[0]


@dataclass(frozen=True)
class DetectionRule(KillRule):
    """An instance is killed when it is worse than the one-sided 95% prediction bound of the originals."""

    metric: str | None = None

    def __call__(self, originals: np.ndarray, mutant: np.ndarray, sets: Sets) -> np.ndarray:
        if len(originals) < 2:
            raise UndefinedError("a prediction bound needs at least two originals")
        quality = metric(self.metric, sets)
        reference, found = sets.reference(quality, originals), sets.measure(quality, mutant)
        return beyond_prediction_bound(reference, found, quality.higher_is_better).mean(1)

    def control(self, originals: np.ndarray, sets: Sets) -> np.ndarray:
        """Each original against the others."""
        if len(originals) < 3:
            raise UndefinedError("the control needs at least three originals")
        quality = metric(self.metric, sets)
        every = sets.reference(quality, originals)
        alarms = [
            beyond_prediction_bound(np.delete(every, one, axis=1), every[:, [one]], quality.higher_is_better)
            for one in range(len(originals))
        ]
        return np.hstack(alarms).mean(1)


@dataclass(frozen=True)
class AgainstTheOriginal(KillRule):
    """Compares each instance with original 0. In regression, values within `tolerance` count as the same."""

    tolerance: float | None = None

    def control(self, originals: np.ndarray, sets: Sets) -> np.ndarray:
        return self(originals[:1], originals[1:], sets)

    def same(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        if first.dtype.kind != "f":
            return first == second
        if self.tolerance is None:
            raise UndefinedError("regression needs a tolerance")
        return np.abs(first - second) <= self.tolerance


@dataclass(frozen=True)
class InputRule(AgainstTheOriginal):
    """An instance is killed by an input that the original gets right and it gets wrong.

    With `per_class`, each instance counts once for each class of the training set. Classes that the test set
    lacks stay unkilled.
    """

    per_class: bool = False

    def __call__(self, originals: np.ndarray, mutant: np.ndarray, sets: Sets) -> np.ndarray:
        if self.per_class and sets.classes is None:
            raise UndefinedError("a regression has no classes")
        killed = sets.sum_by_class(self.killing(originals[0], mutant, sets.targets)) > 0
        if self.per_class:
            return np.delete(killed, sets.untrained, axis=1).mean((1, 2))
        return killed.any(1).mean(1)

    def killing(self, original: np.ndarray, mutant: np.ndarray, targets: np.ndarray) -> np.ndarray:
        """(instances, pool): which input kills which instance."""
        return self.same(original, targets) & ~self.same(mutant, targets)


@dataclass(frozen=True)
class DisagreementRule(AgainstTheOriginal):
    """The share of inputs on which an instance predicts differently from the original."""

    def __call__(self, originals: np.ndarray, mutant: np.ndarray, sets: Sets) -> np.ndarray:
        return sets.mean((~self.same(mutant, originals[0])).mean(0, keepdims=True))[:, 0]
