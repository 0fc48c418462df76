"""How often `compare` fails a harmless retraining, which loss it catches, and how well `assess` says so.

python benchmarks/decisions.py alarms mnist flowers FOLDER ...
python benchmarks/decisions.py losses mnist flowers FOLDER ...
python benchmarks/decisions.py labels mnist flowers FOLDER ...

A subject is a recording, or a folder from `retrainings.py` or `estimators.py`. `alarms` also takes each
corrupted part of a recording. `labels` sets the queue of `compare --to-label` against random labels.
"""

import sys
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from trials import LEAST, RUNS, Trials, four_in_five, print_rows
from truth import Truth, read_truth

from adequacy import compare
from adequacy.assessment import measure_sensitivity
from adequacy.data import InputError
from adequacy.decisions.unlabelled import compare_labelled, rows_to_label
from adequacy.studies import load_study

TRIALS, QUEUE, TIMES = 200, 200, 5
LADDER = np.linspace(1.5, 10, TRIALS)  # losses, in noises


def trials_of(truth: Truth) -> Trials:
    return Trials(truth.labels, truth.originals, {"groups": truth.groups, "metric": "accuracy"})


def corrupted_parts(subject: str) -> dict[str, Truth]:
    """The originals' predictions under each corruption and severity of a recording."""
    if Path(subject).is_dir():
        return {}
    table = (study := load_study(subject)).table
    parts = study.manifest.query("part == 'corrupted'").groupby(["corruption", "severity"]).groups
    return {
        f"{corruption} {severity}": Truth(table.targets[rows], table.originals[:, rows], {})
        for (corruption, severity), rows in parts.items()
    }


def alarms(name: str) -> Iterator[dict[str, object]]:
    for part, truth in {"clean": read_truth(name), **corrupted_parts(name)}.items():
        trials = trials_of(truth)
        verdicts = {title: [trials.verdict(*runs) for _ in range(TRIALS)] for title, runs in RUNS.items()}
        yield (
            {"part": part, "noise": 100 * trials.noise}
            | {title: 100 * each.count("worse") / TRIALS for title, each in verdicts.items()}
            | {"refused": 100 * max(each.count("refused") for each in verdicts.values()) / TRIALS}
        )


class Faults:
    """Real mutants seldom lose just the amount in question, so harsher ones are thinned to it."""

    def __init__(self, truth: Truth, rng: np.random.Generator) -> None:
        self.rng, right = rng, np.mean(truth.originals == truth.labels)
        self.units = np.arange(len(truth.labels)) if truth.groups is None else pd.factorize(truth.groups)[0]
        losses = [(right - np.mean(models == truth.labels), models) for models in truth.mutants.values()]
        self.mutants = sorted(losses, key=lambda mutant: mutant[0])

    def spoil(self, answers: np.ndarray, wanted: float) -> np.ndarray:
        harsher = [mutant for mutant in self.mutants if mutant[0] >= wanted][:5] or self.mutants[-1:]
        loss, models = harsher[self.rng.integers(len(harsher))]
        taken = self.rng.random(self.units.max() + 1)[self.units] < wanted / loss
        return np.where(taken, self.rng.choice(models), answers)


def losses(name: str) -> Iterator[dict[str, object]]:
    """The last two columns are the shares of faults caught at the smallest drop that `assess` states."""
    truth = read_truth(name)
    trials = trials_of(truth)
    faults, row = Faults(truth, trials.rng), {"noise": 100 * trials.noise}
    for title, runs in RUNS.items():
        caught = [trials.verdict(*runs, faults.spoil, loss * trials.noise) == "worse" for loss in LADDER]
        row[title] = four_in_five(LADDER, np.array(caught)) / LEAST
    for title, reseeds in (("stated, none", 0), ("stated, four", 4)):
        caught = []
        for _ in range(TRIALS // 2):
            old, new, others, _ = trials.draw(reseeds, 0)
            drop = measure_sensitivity(truth.labels, old, others, truth.groups).smallest_drop
            caught.append(
                not compare(truth.labels, old, faults.spoil(new, drop), others, truth.groups).passed
            )
        row[title] = 100 * np.mean(caught)
    yield row


def labels(name: str) -> Iterator[dict[str, object]]:
    """Faults lose 1 to 4 points. False alarms count a look after every 50 labels of the queue."""
    truth = replace(read_truth(name), groups=None)
    trials, pool = trials_of(truth), len(truth.labels)
    faults = Faults(truth, trials.rng)

    def directed(old: np.ndarray, new: np.ndarray, others: list[np.ndarray], looks: range) -> bool:
        queue = rows_to_label([old, new, *others])
        try:
            found = (compare_labelled(queue[:n], truth.labels[queue[:n]], old, new, others) for n in looks)
            return not all(each.passed for each in found)
        except InputError:
            return False

    def random(old: np.ndarray, new: np.ndarray, others: list[np.ndarray], size: int) -> bool:
        rows = trials.rng.permutation(pool)[:size]
        return compare(truth.labels[rows], old[rows], new[rows], [run[rows] for run in others]).total.decisive

    for reseeds in (0, 4):
        found = []
        for loss in np.linspace(0.01, 0.04, TRIALS // 2):
            old, new, others, _ = trials.draw(reseeds, 0)
            harmless, faulty = (old, new, others), (old, faults.spoil(new, loss), others)
            caught = directed(*faulty, range(QUEUE, QUEUE + 1)), random(*faulty, TIMES * QUEUE)
            found.append(
                [*caught, directed(*harmless, range(50, 2 * QUEUE + 1, 50)), random(*harmless, pool)]
            )
        titles = ("caught, directed", "caught, random", "alarms, directed", "alarms, whole pool")
        yield {"reseeds": reseeds} | dict(zip(titles, 100 * np.mean(found, 0), strict=True))


if __name__ == "__main__":
    measure = {"alarms": alarms, "losses": losses, "labels": labels}[sys.argv[1]]
    print_rows({"subject": Path(name).name} | row for name in sys.argv[2:] for row in measure(name))
