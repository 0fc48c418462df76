"""The real `detection` score after 100 picked inputs join a random 200, against random additions.

python benchmarks/additions.py mnist flowers FOLDER ...

The bias is by how many points more than on the whole test set a retraining then trails the model in hand.
"""

import sys
from pathlib import Path

import numpy as np
from truth import Truth, read_traces, read_truth

from adequacy import compare
from adequacy.mutation.statistics import beyond_prediction_bound
from adequacy.proxies import proxy
from adequacy.proxies.additions import best_additions
from adequacy.studies.recordings import FROM_SCRATCH, records

START, PICKED, RANDOM, TRIALS = 200, 100, (100, 500, 1000), 40


def detection(truth: Truth, rows: np.ndarray) -> float:
    """The model that picked is left out."""
    models = truth.originals[1:], np.vstack(list(truth.mutants.values()))
    return beyond_prediction_bound(*((m[:, rows] == truth.labels[rows]).mean(1) for m in models), True).mean()


def lead(truth: Truth, rows: np.ndarray) -> float:
    first, *others = (truth.originals[:, rows] == truth.labels[rows]).mean(1)
    return 100 * (first - np.mean(others))


def false_alarms(truth: Truth, rows: np.ndarray) -> float:
    old, *others = truth.originals[:, rows]
    return np.mean([compare(truth.labels[rows], old, new).verdict == "worse" for new in others])


print(
    "| subject | picked 100 |", " | ".join(f"random {count:,}" for count in RANDOM), "| bias | false alarms |"
)
for subject in sys.argv[1:]:
    truth, (train, test), rng, found = read_truth(subject), read_traces(subject), np.random.default_rng(0), []
    kind = records().get(subject, {}).get("kind", FROM_SCRATCH)
    fitted = proxy("forecast_classes").fit(train)
    heads = None if fitted.score(test).value is None else fitted._learnt
    for _ in range(TRIALS):
        start, pool = np.split(whole := rng.permutation(len(test)), [START])
        picked = np.r_[start, best_additions(train, test, pool, PICKED, heads, kind == FROM_SCRATCH)]
        random = [detection(truth, np.r_[start, pool[:n]]) if n <= len(pool) else np.nan for n in RANDOM]
        bias = lead(truth, picked) - lead(truth, whole)
        found.append([detection(truth, picked), *random, bias, false_alarms(truth, picked)])
    print(f"| {Path(subject).name} |", " | ".join(f"{x:.2f}" for x in np.mean(found, 0)), "|", flush=True)
