"""What harmless retrainings answer on a test set."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ..data import InputError, InputSet
from ..data.traced_sets import TracedSet
from .prediction_files import aligned
from .sets import find, is_traced


def reseed_answers(
    reseeds: Sequence[Any], test: TracedSet, trace_with: Callable[[Any, InputSet], TracedSet] | None
) -> list[Any]:
    """Each reseed is an array of answers, a table of predictions, a trace, or a model to run on the set."""

    def answers(reseed: Any) -> Any:
        if is_traced(reseed):
            found: Any = find(reseed, test.class_names or (), "a reseed")
            return aligned(test, found)
        if isinstance(reseed, np.ndarray | pd.Series | list) or hasattr(reseed, "__array__"):
            return reseed
        if trace_with is None or test.inputs is None:
            name = reseed if isinstance(reseed, str | Path) else type(reseed).__name__
            raise InputError(
                f"The reseed {name} is no table of predictions. "
                "A model can be a reseed only where the test set holds inputs to run it on."
            )
        return aligned(test, trace_with(reseed, test.inputs))

    return [answers(each) for each in ([reseeds] if isinstance(reseeds, str | Path) else reseeds)]
