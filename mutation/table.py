"""Every instance's predictions on a pool, and what became of each mutant."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd

from .quality import Sets

Status = Literal["scored", "trivial", "failed", "not applicable"]


@dataclass(frozen=True)
class MutantRecord:
    name: str
    operator: str
    status: Status
    reason: str | None = None
    equivalent: bool = False  # the training set does not kill it
    quality: float | None = None  # mean accuracy, or MAE, on the clean test data
    seconds: float = 0  # to train all of its instances


@dataclass(frozen=True)
class PredictionTable:
    """Predictions have one row per instance and one column per input of the pool.

    Row 0 of `originals` is "the original". `classes` is None for regression, and `untrained` are the class
    numbers below it that the training set lacks.
    """

    targets: np.ndarray
    classes: int | None
    originals: np.ndarray
    predictions: dict[str, np.ndarray]  # of the scored and the trivial mutants
    mutants: Sequence[MutantRecord]
    untrained: Sequence[int] = ()

    def sets(self, sets: Sequence[np.ndarray]) -> Sets:
        """Return these lists of rows of the pool as the kill rules take them."""
        return Sets(sets, self.targets, self.classes, self.untrained)

    @property
    def accounting(self) -> pd.DataFrame:
        """One row per mutant."""
        return pd.DataFrame([vars(mutant) for mutant in self.mutants])

    def with_status(self, *statuses: Status) -> list[MutantRecord]:
        return [mutant for mutant in self.mutants if mutant.status in statuses]
