"""Faults in preprocessing, in training only or in serving only."""

from collections.abc import Callable
from functools import wraps

from ...data.input_set import InputSet
from ...models import faults
from ...models.preprocessing import Preprocessing
from .registry import operator


def _register(fault: Callable[[Preprocessing, InputSet], Preprocessing]) -> None:
    @operator("preprocessing", "training", "serving")
    @wraps(fault)
    def apply(steps: Preprocessing, when: str, train: InputSet) -> Preprocessing:
        return fault(steps, train)


for each in ("skip_normalisation", "swap_channels", "other_resize", "other_crop", "truncate_texts"):
    _register(getattr(faults, each))
