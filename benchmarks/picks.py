"""The real `detection` score of the sets that `assess --keep` and `--pool` pick, and `compare` on them.

python benchmarks/picks.py digits mnist gtsrb cifar10 flowers banking77 adult

The first original picks, with reseeds drawn from the others. The originals that are left judge. A false alarm
is one of them that `compare` calls worse than the runs that picked, or than others that did not.
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd
from truth import Truth, read_traces, read_truth

from adequacy import compare
from adequacy.data import Trace
from adequacy.mutation.statistics import beyond_prediction_bound
from adequacy.proxies import proxy
from adequacy.proxies.additions import best_inputs
from adequacy.proxies.detection import forecast_or_decline

RESEEDS, START, ADDED, TRIALS, JUDGED = 4, 200, 100, 20, 5
FRESH = {"four reseeds": (1, 3, 5), "no reseed": (3,)}  # how many other runs are the references


def detection(truth: Truth, rows: np.ndarray, judges: np.ndarray) -> float:
    reference = (truth.originals[:, rows] == truth.labels[rows]).mean(1)[judges]
    accuracies = [(mutant[:, rows] == truth.labels[rows]).mean(1) for mutant in truth.mutants.values()]
    return float(np.mean([beyond_prediction_bound(reference, each, True).mean() for each in accuracies]))


def false_alarms(truth: Truth, rows: np.ndarray, references: np.ndarray, judged: np.ndarray) -> float:
    labels, runs = truth.labels[rows], truth.originals[:, rows]
    old, *reseeds = runs[references]
    found = [compare(labels, old, new, reseeds, metric="accuracy").verdict for new in runs[judged]]
    return found.count("worse") / len(found)


def trial(truth: Truth, test: Trace, rng: np.random.Generator) -> dict[tuple[str, str], float]:
    reseeds, judges = np.split(1 + rng.permutation(len(truth.originals) - 1), [RESEEDS])
    every, order, tenth = np.ones(len(test), bool), rng.permutation(len(test)), len(test) // 10
    start, offered = order[:START], ~np.isin(np.arange(len(test)), order[:START])
    picked = {
        "four reseeds": best_inputs(test, test.labels, every, tenth, list(truth.originals[reseeds])),
        "no reseed": best_inputs(test, test.labels, every, tenth),
        "no labels": best_inputs(test, test.predictions, every, tenth),  # which might spare the model
        f"{START} and {ADDED} picked": np.r_[start, best_inputs(test, test.predictions, offered, ADDED)],
    }
    plain = {"whole": order, "random tenth": order[:tenth]}
    plain |= {f"{START} and {count} random": order[: START + count] for count in (ADDED, 5 * ADDED)}
    found = {("detection", name): detection(truth, rows, judges) for name, rows in (plain | picked).items()}
    forecast = proxy("forecast_detection").fit(test.take(slice(0)))
    for name, rows in picked.items():
        choosers = np.r_[0, reseeds] if name == "four reseeds" else np.array([0])
        score = forecast_or_decline(forecast, test.take(rows), list(truth.originals[choosers[1:]][:, rows]))
        found["forecast less real", name] = score.rank_value - found["detection", name]
        references = {"choosers": choosers} | {f"{n} fresh": judges[:n] for n in FRESH.get(name, ())}
        for kind, runs in references.items():
            found[f"false alarms, {kind}", name] = false_alarms(truth, rows, runs, judges[-JUDGED:])
    return found


def measure(truth: Truth, test: Trace) -> pd.Series:
    rng = np.random.default_rng(0)
    return pd.DataFrame([trial(truth, test, rng) for _ in range(TRIALS)]).mean()


if __name__ == "__main__":
    columns = {Path(each).name: measure(read_truth(each), read_traces(each)[1]) for each in sys.argv[1:]}
    print(pd.DataFrame(columns).sort_index().round(3).to_string())
