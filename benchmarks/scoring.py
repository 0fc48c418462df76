"""Score 1,000 test sets against the recorded MNIST study's instances, beside a loop over the sets.

python benchmarks/scoring.py
"""

import numpy as np
from timing import best_times

from adequacy.mutation import SCORES, statistical_kill
from adequacy.studies import load_study

table = load_study("mnist").table
mutants = [table.predictions[mutant.name] for mutant in table.with_status("scored")]
rng = np.random.default_rng(0)
sets = [rng.choice(len(table.targets), 500, replace=False) for _ in range(1000)]
LOOPED = 50


def ours() -> np.ndarray:
    return np.array([score(table, sets) for score in SCORES.values()])


def loop() -> np.ndarray:
    values = []
    for rows in sets[:LOOPED]:
        truth, originals = table.targets[rows], table.originals[:, rows]
        instances = np.concatenate([mutant[:, rows] for mutant in mutants])
        kills = (originals[0] == truth) & (instances != truth)
        classes = np.mean([kills[:, truth == label].any(1) for label in range(table.classes)])
        reference = (originals == truth).mean(1)
        verdicts = [statistical_kill(reference, (mutant[:, rows] == truth).mean(1)) for mutant in mutants]
        values.append([(instances != originals[0]).mean(), classes, np.mean([v.killed for v in verdicts])])
    return np.array(values).T


np.testing.assert_allclose(ours()[:3, :LOOPED], loop())
fast, slow = best_times(ours, loop)
print(
    f"{len(sets):,} sets of 500 × {sum(map(len, mutants))} instances, four scores: {fast:.2f} s (target 10 s)"
)
print(f"{slow * len(sets) / LOOPED / fast:.0f}× a loop over the sets, which was timed on {LOOPED} of them")
