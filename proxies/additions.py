"""Which inputs best tell faulty models from harmless retrainings.

Faulty models get a good pick wrong, and harmless retrainings get it right. So every run at hand must get it
right, by a narrow margin. Inputs right on a boundary add as much noise as signal, and the fewer reseeds there
are to weed them out, the farther the picks stay from it.
"""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from ..data import Trace
from .detection import margin_unit, margins


def best_inputs(
    trace: Trace, classes: np.ndarray, allowed: np.ndarray, count: int, reseeds: Sequence[np.ndarray] = ()
) -> np.ndarray:
    """Return up to `count` of the rows that are `allowed`, the best first.

    `classes` are the labels or, where there are none, the model's answers. For the first half of the picks
    they take turns, so that none is left out. `reseeds` are predicted classes.
    """
    leads = margins(trace.logits, classes)[0] / margin_unit(trace)
    misses = np.sum([each != classes for each in (trace.predictions, *reseeds)], axis=0)
    rows = np.lexsort([np.abs(leads - 1 / (1 + len(reseeds))), misses])
    rows = rows[allowed[rows]]
    right = rows[misses[rows] == 0]
    turns = pd.Series(right).groupby(classes[right]).cumcount().to_numpy()
    first = right[np.argsort(turns, kind="stable")[: count // 2]]
    return pd.unique(np.r_[first, rows])[:count]
