"""Which inputs of a pool to label, so that a test set detects more faults.

A good pick is one that faulty models get wrong and harmless retrainings get right. Inputs right on a
boundary add as much noise as signal. Labels play no part: picking what the model in hand gets right would
make it look better than its own retrainings.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from scipy.special import expit

from ..data import Trace
from .detection import BLUR, BLUR_BY_FAULT, LEAST_VARIANCE, LOSS, SEVERITIES, margin_unit, margins
from .samples import first_copies

if TYPE_CHECKING:
    from .heads import Heads


def best_additions(
    train: Trace, pool: Trace, allowed: np.ndarray, count: int, heads: Heads | None
) -> np.ndarray:
    """Return the most promising of the `allowed` rows. The predicted classes take turns."""
    promise = promises(train, pool, heads)
    rows = np.intersect1d(allowed, first_copies(pool))
    rows = rows[np.argsort(-promise[rows], kind="stable")]
    rows = rows[promise[rows] > 0]
    turns = pd.Series(rows).groupby(pool.predictions[rows]).cumcount().to_numpy()
    return rows[np.argsort(turns, kind="stable")[:count]]


def promises(train: Trace, pool: Trace, heads: Heads | None) -> np.ndarray:
    """Each input's signal over its noise, judged by the model's margin and by the heads, if any."""
    leads = margins(pool.logits, pool.predictions)[0] / margin_unit(train)
    harmless = expit(-leads / BLUR)
    faulty = expit((LOSS * SEVERITIES - leads[:, None]) / (BLUR + BLUR_BY_FAULT * SEVERITIES)).mean(axis=1)
    if heads is not None:
        flips = heads.flips(pool)
        harmless = (harmless + flips[:, heads.faultless].mean(axis=1)) / 2
        faulty = (faulty + flips.mean(axis=1)) / 2
    # Where the model is wrong, a flip mends its answer, and counts against the fault.
    right_less_wrong = 1 - 2 * expit(-leads)
    return right_less_wrong * (faulty - harmless) / np.sqrt(harmless * (1 - harmless) + LEAST_VARIANCE)
