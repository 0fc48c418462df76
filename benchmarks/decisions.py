"""How often `compare` fails a harmless retraining, which loss it catches, and how well one model says so.

python benchmarks/decisions.py mnist flowers FOLDER ...

A subject is a recording, or a folder from `retrainings.py` or `estimators.py`.
"""

import sys
import warnings
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.optimize import minimize
from scipy.special import bdtr, log_ndtr, ndtri
from truth import Truth, read_truth

from adequacy import compare
from adequacy.assessment import measure_sensitivity

TRIALS, SMALL, RESEEDS = 400, 500, (0, 1, 4)
LADDER = np.linspace(1.5, 10, TRIALS)  # losses, in noises
LEAST = 3.5  # no test of one model against one catches a smaller loss four times in five


class Trials:
    """Each trial draws its own models and, from whole groups, its own test set of `size` inputs."""

    def __init__(self, truth: Truth, size: int) -> None:
        self.truth, self.size, self.rng = truth, size, np.random.default_rng(1)
        self.units = np.arange(len(truth.labels)) if truth.groups is None else pd.factorize(truth.groups)[0]
        wrong = truth.originals != truth.labels
        self.noise = np.mean([wrong[:, self.rows()].mean(1).var(ddof=1) for _ in range(100)]) ** 0.5
        losses = [
            ((models != truth.labels).mean() - wrong.mean(), models) for models in truth.mutants.values()
        ]
        self.mutants = sorted(losses, key=lambda mutant: mutant[0])

    def rows(self) -> np.ndarray | slice:
        if self.size == len(self.units):
            return slice(None)
        return np.argpartition(self.rng.permutation(self.units.max() + 1)[self.units], self.size)[: self.size]

    def draw(
        self, reseeds: int
    ) -> tuple[np.ndarray, np.ndarray, list[np.ndarray], np.ndarray | None, np.ndarray | slice]:
        """The labels, the old model, its reseeds and one more retraining, the groups, and the rows."""
        rows, truth = self.rows(), self.truth
        old, *others = self.rng.choice(truth.originals, reseeds + 2, replace=False)[:, rows]
        if len({each.tobytes() for each in (old, *others[1:])}) <= reseeds:  # `compare` refuses copies
            return self.draw(reseeds)
        return truth.labels[rows], old, others, None if truth.groups is None else truth.groups[rows], rows

    def alarms(self, reseeds: int, faulty: np.ndarray | None = None, share: float = 0) -> tuple[bool, bool]:
        """Ours and McNemar's. The new model answers as `faulty` on a `share` of the set."""
        labels, old, (new, *others), groups, rows = self.draw(reseeds)
        if faulty is not None:
            taken = self.rng.random(self.units.max() + 1)[self.units[rows]] < share
            new = np.where(taken, faulty[rows], new)
        broken, mended = (np.sum((a == labels) & (b != labels)) for a, b in ((old, new), (new, old)))
        worse = compare(labels, old, new, others, groups).verdict == "worse"
        return worse, bool(bdtr(mended, broken + mended, 0.5) < 0.05)

    def ladder(self) -> Iterator[tuple[float, np.ndarray, float]]:
        """Real mutants seldom lose just the amount in question, so harsher ones are thinned to it."""
        for wanted in LADDER * self.noise:
            harsher = [mutant for mutant in self.mutants if mutant[0] >= wanted][:5] or self.mutants[-1:]
            loss, models = harsher[self.rng.integers(len(harsher))]
            yield min(wanted, loss), self.rng.choice(models), wanted / loss

    def whole_mutants(self) -> Iterator[tuple[float, np.ndarray, float]]:
        for loss, models in self.mutants:
            if 0 < loss < LADDER[-1] * self.noise:
                yield from ((loss, model, 1) for model in self.rng.choice(models, 20))

    def caught_losses(self, reseeds: int, faults: Iterator[tuple[float, np.ndarray, float]]) -> list[float]:
        """For each test, the loss that it catches four times in five, in noises, by a probit fit."""
        losses, alarms = zip(
            *((loss / self.noise, self.alarms(reseeds, *fault)) for loss, *fault in faults), strict=True
        )
        return [four_in_five(np.array(losses), np.array(test)) for test in zip(*alarms, strict=True)]

    def estimates(self, reseeds: int) -> np.ndarray:
        """The noise and the smallest drop that `assess` gives, in measured noises: a median."""
        drawn = (self.draw(reseeds) for _ in range(60))
        found = [measure_sensitivity(labels, old, more[1:], groups) for labels, old, more, groups, _ in drawn]
        return (
            np.nanmedian(np.array([(each.noise, each.smallest_drop) for each in found], float), 0)
            / self.noise
        )

    def collapse_caught(self) -> bool:
        """One class loses half of its right answers, and as many errors elsewhere are mended as there are."""
        labels, old, (new,), groups, _ = self.draw(0)
        victim = labels == self.rng.choice(np.unique(labels))
        lost = np.flatnonzero(victim & (new == labels))[::2]
        mended = self.rng.permutation(np.flatnonzero(~victim & (new != labels)))[: len(lost)]
        new[lost], new[mended] = -1, labels[mended]
        return compare(labels, old, new, groups=groups).verdict == "worse"


def four_in_five(losses: np.ndarray, alarms: np.ndarray) -> float:
    """With no loss, a test is taken to ring 5% of the time, as few mutants cannot fix both ends."""
    losses, signs = np.r_[losses, np.zeros(100)], np.r_[np.where(alarms, 1, -1), [1] * 5, [-1] * 95]
    start, slope = minimize(lambda line: -log_ndtr(signs * (line[0] + line[1] * losses)).sum(), [-1.6, 0.6]).x
    return (ndtri(0.8) - start) / slope


def measure(truth: Truth, size: int) -> dict[str, str]:
    trials = Trials(truth, size)
    false = [np.mean([trials.alarms(count) for _ in range(TRIALS)], axis=0) for count in RESEEDS]
    caught = [trials.caught_losses(count, trials.ladder()) for count in RESEEDS]
    whole = trials.caught_losses(0, trials.whole_mutants())[0]
    noises, drops = np.transpose([trials.estimates(count) for count in RESEEDS])
    return {
        "inputs": f"{size:,}",
        "noise": f"{100 * trials.noise:.2f}",
        "false alarms, %": " / ".join(f"{100 * ours:.1f}" for ours, _ in false),
        "McNemar's, %": f"{100 * np.mean([theirs for _, theirs in false]):.0f}",
        "loss caught": " / ".join(f"{ours / LEAST:.2f}" for ours, _ in caught),
        "whole mutants": f"{whole / LEAST:.2f}",
        "McNemar's": f"{np.mean([theirs for _, theirs in caught]) / LEAST:.2f}",
        "estimated noise": " / ".join(f"{noise:.2f}" for noise in noises),
        "estimated drop": " / ".join(f"{d / ours:.2f}" for d, (ours, _) in zip(drops, caught, strict=True)),
        "collapses, %": f"{100 * np.mean([trials.collapse_caught() for _ in range(100)]):.0f}",
    }


if __name__ == "__main__":
    warnings.filterwarnings("ignore", "Reseed . gives exactly")
    for place, (name, small) in enumerate((name, small) for name in sys.argv[1:] for small in (True, False)):
        truth = read_truth(name)
        row = {"subject": Path(name).name} | measure(truth, SMALL if small else len(truth.labels))
        if not place:
            print("|", " | ".join(row), "|\n" + "|---" * len(row) + "|")
        print("|", " | ".join(row.values()), "|", flush=True)
