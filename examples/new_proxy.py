"""Score a new proxy against the recorded MNIST study, training nothing: python examples/new_proxy.py"""

import numpy as np

from adequacy.models import Tracer
from adequacy.studies import load_study

study = load_study("mnist")
pool = study.pool()  # downloads MNIST if need be, and checks the pixels against the recorded hashes
top_two = np.sort(Tracer(study.original())(pool).logits)[:, -2:]
closeness = np.exp(top_two[:, 0] - top_two[:, 1])  # 1 on a decision boundary


def near_boundary(sets: list[np.ndarray]) -> list[float]:
    return [closeness[rows].mean() for rows in sets]


found = study.correlate(pool, {"near_boundary": near_boundary})
print(found.query("scope == 'fixed_size'")[["score", "spearman", "interval"]].to_string(index=False))
