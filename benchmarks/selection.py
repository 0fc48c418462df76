"""The `detection` score of the tenth of each recording's test set that `select` picks.

python benchmarks/selection.py [RECORDING ...]

Each figure is a mean over several splits of the originals. The last are the harmless retrainings that
`compare` calls worse on that tenth. Neither they, nor the old model, nor its reseeds took part in the pick.
"""

import sys
import warnings
from dataclasses import replace

import numpy as np

from adequacy import compare
from adequacy.data import InputError
from adequacy.mutation import PredictionTable, select
from adequacy.studies import load_study
from adequacy.studies.recordings import records

SPLITS, TRIALS, RESEEDS = 5, 40, (0, 1, 4)


def verdict(labels: np.ndarray, originals: np.ndarray, reseeds: int) -> str:
    old, new, *others = originals[: 2 + reseeds]
    try:
        return compare(labels, old, new, others).verdict
    except InputError:
        return "refused"


def one_split(table: PredictionTable, clean: np.ndarray, rng: np.random.Generator) -> list[float]:
    table = replace(table, originals=rng.permutation(table.originals))
    chosen = select(table, inputs=len(clean) // 10, candidates=clean)
    labels, judges = (
        table.targets[chosen.rows],
        np.delete(table.originals, chosen.chosen_by, 0)[:, chosen.rows],
    )
    verdicts = np.array(
        [[verdict(labels, rng.permutation(judges), k) for k in RESEEDS] for _ in range(TRIALS)]
    )
    scores = [each["all_operators"] for each in chosen.scores.values()]
    return [
        *scores,
        chosen.scores["selected"]["control"],
        *(verdicts == "worse").mean(0),
        (verdicts == "refused").mean(),
    ]


warnings.simplefilter("ignore", UserWarning)  # on picked inputs, two runs often give the same answers
print("| subject | selected | random | whole | control | false alarms: 0 | 1 | 4 reseeds | refused |")
for name in sys.argv[1:] or records():
    study, rng = load_study(name), np.random.default_rng(0)
    figures = [one_split(study.table, np.arange(study.info["test"]["size"]), rng) for _ in range(SPLITS)]
    print(f"| {name} |", *(f"{each:.3f} |" for each in np.mean(figures, axis=0)), flush=True)
