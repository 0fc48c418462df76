"""The `detection` score of the tenth of each recording's test set that `select` picks.

python benchmarks/selection.py [RECORDING ...]

The last columns are the harmless retrainings that `compare` calls worse on that tenth. Neither they, nor the
old model, nor its reseeds took part in the pick.
"""

import sys

import numpy as np

from adequacy import compare
from adequacy.mutation import select
from adequacy.studies import load_study
from adequacy.studies.recordings import records

TRIALS, RESEEDS = 200, (0, 1, 4)


def false_alarms(labels: np.ndarray, originals: np.ndarray, reseeds: int) -> float:
    rng, alarms = np.random.default_rng(0), 0
    for _ in range(TRIALS):
        old, new, *others = rng.permutation(originals)[: 2 + reseeds]
        alarms += compare(labels, old, new, others).verdict == "worse"
    return alarms / TRIALS


print(
    "| subject | inputs | selected | random | whole | control | compare's false alarms with 0, 1, 4 reseeds |"
)
for name in sys.argv[1:] or records():
    table = (study := load_study(name)).table
    clean = np.arange(study.info["test"]["size"])
    chosen = select(table, inputs=len(clean) // 10, candidates=clean)
    figures = [each["all_operators"] for each in chosen.scores.values()] + [
        chosen.scores["selected"]["control"]
    ]
    judges = np.delete(table.originals, chosen.chosen_by, axis=0)[:, chosen.rows]
    alarms = " / ".join(f"{false_alarms(table.targets[chosen.rows], judges, count):.1%}" for count in RESEEDS)
    print(
        f"| {name} | {len(chosen.rows):,} |", *(f"{each:.2f} |" for each in figures), alarms, "|", flush=True
    )
