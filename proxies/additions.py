"""Which inputs of a pool to label, so that a test set detects more faults.

A good pick is one that faulty models get wrong and harmless retrainings get right. Inputs right on a
boundary add as much noise as signal. Labels play no part: picking what the model in hand gets right would
make it look better than its own retrainings. Its margins still do that, so the picks also hold some
toss-ups, on which it does worse than they do.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from scipy.special import expit

from ..data import Trace
from .detection import BLUR, BLUR_BY_FAULT, LEAST_VARIANCE, LOSS, SEVERITIES, margin_unit, margins
from .projections import first_copies

if TYPE_CHECKING:
    from .heads import Heads

TOSS_UP, MOST_TOSS_UPS = 0.25, 0.25  # a lead, and a share of the picks
RARE = 0.03  # where more of the pool are toss-ups, no retraining knows better, and they only add noise


def best_additions(
    train: Trace, pool: Trace, allowed: np.ndarray, count: int, heads: Heads | None, from_scratch: bool = True
) -> np.ndarray:
    """Return the most promising of the `allowed` rows. The predicted classes take turns.

    Retrainings of a pretrained model or an estimator are so alike that they need no toss-ups.
    """
    leads = margins(pool.logits, pool.predictions)[0] / margin_unit(train)
    promise = promises(leads, pool, heads)
    rows = np.intersect1d(allowed, first_copies(pool))
    tossed = rows[np.argsort(leads[rows], kind="stable")][: int(MOST_TOSS_UPS * count) * from_scratch]
    tossed = tossed[(leads[tossed] < TOSS_UP) & (np.mean(leads < TOSS_UP) < RARE)]
    rows = np.setdiff1d(rows[promise[rows] > 0], tossed)
    rows = rows[np.argsort(-promise[rows], kind="stable")]
    turns = pd.Series(rows).groupby(pool.predictions[rows]).cumcount().to_numpy()
    rows = rows[np.argsort(turns, kind="stable")[: count - len(tossed)]]
    # Spread evenly, so that any first part of the list is balanced too.
    return np.insert(rows, np.arange(1, len(tossed) + 1) * len(rows) // max(1, len(tossed)), tossed)


def promises(leads: np.ndarray, pool: Trace, heads: Heads | None) -> np.ndarray:
    """Each input's signal over its noise, judged by the model's margin and by the heads, if any."""
    harmless = expit(-leads / BLUR)
    faulty = expit((LOSS * SEVERITIES - leads[:, None]) / (BLUR + BLUR_BY_FAULT * SEVERITIES)).mean(axis=1)
    if heads is not None:
        flips = heads.flips(pool)
        harmless = (harmless + flips[:, heads.faultless].mean(axis=1)) / 2
        faulty = (faulty + flips.mean(axis=1)) / 2
    # Where the model is wrong, a flip mends its answer, and counts against the fault.
    right_less_wrong = 1 - 2 * expit(-leads)
    return right_less_wrong * (faulty - harmless) / np.sqrt(harmless * (1 - harmless) + LEAST_VARIANCE)
