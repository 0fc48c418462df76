"""False alarms and the loss caught for the other metrics, on real retrainings, beside a paired bootstrap.

python benchmarks/metrics.py retrainings [FOLDER]
python benchmarks/metrics.py samples FOLDER
python benchmarks/metrics.py speed

FOLDER holds other people's runs, which docs/findings.md names: ecg-multilabel.npz, age-regression.npz,
cruxeval-samples.npz and tau-bench-airline.npz. The other subjects are trained here, on Fashion-MNIST.
"""

import sys
import time
import warnings
from collections.abc import Iterator
from itertools import permutations
from pathlib import Path

import numpy as np
from estimators import components
from scipy.stats import ttest_rel
from sklearn import metrics
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.neural_network import MLPClassifier, MLPRegressor
from trials import LEAST, Trials, four_in_five, print_rows

from adequacy import compare
from adequacy.decisions.metrics import find_metric
from adequacy.decisions.tally import metric_value

SEEDS, TRIALS, ROUNDS, SIZE = range(24), 150, 200, 3000
Rows = Iterator[dict[str, object]]


def matthews(true: np.ndarray, scores: np.ndarray) -> float:
    return np.corrcoef(true, scores > 0.5)[0, 1]


def subjects(folder: Path | None) -> Iterator[tuple[str, Trials]]:
    (x, y), (test, labels) = components("fashion-mnist", 6000, 30)
    test, labels = test[:SIZE], labels[:SIZE]
    trees = (
        HistGradientBoostingClassifier(max_iter=40, max_features=0.3, random_state=seed) for seed in SEEDS
    )
    scores = np.array([each.fit(x, y == 6).predict_proba(test)[:, 1] for each in trees])
    for metric in ("roc_auc", "average_precision", "log_loss", "brier", "f1", matthews):
        yield "trees, a rare class", Trials(labels == 6, scores, {"metric": metric})
    networks = (
        MLPClassifier((64,), max_iter=12, learning_rate_init=0.003, random_state=seed) for seed in SEEDS
    )
    probabilities = np.array([each.fit(x, y).predict_proba(test) for each in networks])
    for metric in ("macro_f1", "balanced_accuracy"):
        yield "a network, ten classes", Trials(labels, probabilities.argmax(2), {"metric": metric})
    yield (
        "the same, each input's probability",
        Trials(None, probabilities[:, range(SIZE), labels], {"metric": "score"}),
    )
    networks = (MLPRegressor(hidden_layer_sizes=(64,), max_iter=25, random_state=seed) for seed in SEEDS)
    values = np.array([each.fit(x[:, 1:], x[:, 0]).predict(test[:, 1:]) for each in networks])
    for metric in ("mae", "rmse"):
        yield "a network, regression", Trials(test[:, 0], values, {"metric": metric})
    if folder:
        ecg = np.load(folder / "ecg-multilabel.npz")
        for options in ({"metric": "average_precision"}, {"metric": "f1", "threshold": ecg["threshold"]}):
            yield "ECG, six labels", Trials(ecg["label"], ecg["prob"][:10], options)


def bootstrapped(trials: Trials, runs: list[np.ndarray]) -> np.ndarray:
    """Each run's gain on the same resamples, so that every pair's bootstrap is a subtraction."""
    size, sign = trials.runs.shape[1], find_metric(trials.options["metric"]).sign
    resamples = np.random.default_rng(0).integers(size, size=(ROUNDS, size))
    labels = np.zeros(size) if trials.labels is None else trials.labels
    return sign * np.array(
        [[metric_value(labels[rows], run[rows], **trials.options) for rows in resamples] for run in runs]
    )


def measure(trials: Trials) -> dict[str, object]:
    """A fault gives a random share of the inputs the answer for another input, or a score of 0."""

    def shuffled(answers: np.ndarray, share: float) -> np.ndarray:
        answers, rows = answers.copy(), np.flatnonzero(trials.rng.random(len(answers)) < share)
        others = trials.rng.integers(len(answers), size=len(rows))
        answers[rows] = 0 if trials.labels is None else answers[others]
        return answers

    def loss_at(share: float) -> float:
        return abs(
            np.mean(
                [
                    trials.value(shuffled(run, share)) - trials.value(run)
                    for run in trials.runs
                    for _ in range(4)
                ]
            )
        )

    share = 0.05 * 4 * trials.noise / loss_at(0.05)
    per_share = loss_at(share) / share

    def spoil(answers: np.ndarray, loss: float) -> np.ndarray:
        return shuffled(answers, loss / per_share)

    ladder, few = np.linspace(1, 12, TRIALS), list(trials.runs[:10])
    caught = [trials.verdict(4, 0, spoil, loss * trials.noise) == "worse" for loss in ladder]
    row = {
        "metric": find_metric(trials.options["metric"]).name,
        "alarms, four": 100 * np.mean([trials.verdict(4, 0) == "worse" for _ in range(TRIALS)]),
        "loss caught, four": four_in_five(ladder, np.array(caught)) / LEAST,
    }
    gains, pairs = bootstrapped(trials, few), list(permutations(range(len(few)), 2))
    for title, new in (("alarms", few), ("power", [spoil(run, LEAST * trials.noise) for run in few])):
        new_gains = gains if new is few else bootstrapped(trials, new)
        ours = [compare(trials.labels, few[a], new[b], **trials.options).total.decisive for a, b in pairs]
        theirs = [np.quantile(new_gains[b] - gains[a], 0.95) < 0 for a, b in pairs]
        row |= {f"{title}, none": 100 * np.mean(ours), f"{title}, bootstrap": 100 * np.mean(theirs)}
    return row


def retrainings(folder: Path | None = None) -> Rows:
    for name, trials in subjects(folder):
        yield {"subject": name} | measure(trials)
    ages = np.load(folder / "age-regression.npz") if folder else {}
    for name in ("morph2", "afad", "cacd") if folder else ():  # three runs of a recipe allow for one reseed
        labels, groups = ages[f"{name}_label"], ages.get(f"{name}_group")
        orders = [
            order for recipe in np.split(ages[f"{name}_prediction"], 2) for order in permutations(recipe)
        ]
        worse = [
            sum(
                not compare(labels, old, new, others[:count], groups, metric="mae").passed
                for old, new, *others in orders
            )
            for count in (0, 1)
        ]
        print(
            f"{name}: of {len(orders)} orders, {worse[0]} are worse with no reseed, and {worse[1]} with one.",
            file=sys.stderr,
        )


def samples(folder: Path) -> Rows:
    """Half of a model's samples against the other half, as they are and with 3% of the passes lost."""
    rng = np.random.default_rng(0)
    for name, repeats in (("cruxeval-samples", 5), ("tau-bench-airline", 600)):
        scores = np.load(folder / f"{name}.npz")["score"]
        found = []
        for setting in scores.reshape(-1, *scores.shape[-2:]).repeat(repeats, 0):
            old, new = np.split(rng.permuted(setting.T, axis=1), 2, axis=1)
            for each in (new, new * (rng.random(new.shape) > 0.03)):
                found.append(not compare(None, old, each, metric="score").passed)
                found.append(ttest_rel(each.mean(1), old.mean(1), alternative="less").pvalue < 0.05)
        titles = ("alarms", "alarms, t-test", "power", "power, t-test")
        yield {"subject": name} | dict(zip(titles, 100 * np.reshape(found, (-1, 4)).mean(0), strict=True))


def speed() -> Rows:
    """The bootstrap's 1,000 rounds are timed on 5."""
    rng, size = np.random.default_rng(0), 1_000_000
    labels = rng.random(size) < 0.02
    old, new = labels + rng.normal(size=(2, size))
    for name in ("roc_auc", "average_precision"):
        start = time.process_time()
        compare(labels, old, new, metric=name)
        ours, score = time.process_time() - start, getattr(metrics, f"{name}_score")
        for rows in rng.integers(size, size=(5, size)):
            score(labels[rows], new[rows]), score(labels[rows], old[rows])
        theirs = (time.process_time() - start - ours) * 1000 / 5
        yield {"metric": name, "seconds": ours, "times as fast": theirs / ours}


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    job = {"retrainings": retrainings, "samples": samples, "speed": speed}[sys.argv[1]]
    print_rows(job(*map(Path, sys.argv[2:])))
