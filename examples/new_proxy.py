"""A proxy of one's own. Rank it with: adequacy benchmark examples/new_proxy.py:near_boundary"""

import numpy as np

from adequacy.data import Trace


def near_boundary(train: Trace, test: Trace) -> float:
    """How many inputs the model only just gets right."""
    second, first = np.sort(test.logits)[:, -2:].T
    return np.exp(second - first)[test.predictions == test.labels].sum()
