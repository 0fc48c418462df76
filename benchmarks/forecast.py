"""The figures of docs/forecast.md: quality, cost, additions and suspected labels, against a study.

python benchmarks/forecast.py mnist
python benchmarks/forecast.py adequacy-out/fashion examples/fashion/net.py:build
"""

import sys

import numpy as np
import torch

from adequacy.assessment.checks import suspect_labels
from adequacy.data import Examples, Trace
from adequacy.models import Recipe, Tracer
from adequacy.models.loading import load_callable
from adequacy.models.training import train
from adequacy.mutation import SCORES
from adequacy.proxies import fit_proxies
from adequacy.proxies.forecast import FORECASTS, best_additions
from adequacy.studies import load_study
from adequacy.studies.costs import one_core_seconds

START, ADDED, TRIALS = 200, 50, 20

study = load_study(sys.argv[1])
network = study.network(load_callable(sys.argv[2]) if sys.argv[2:] else None)
images, tracer, rng = study.train_set(), Tracer(study.original(network)), np.random.default_rng(0)
pool_images = study.pool(images)
clean = np.flatnonzero(study.manifest["part"] == "clean")

points = study.results["points"].query("scope == 'all_sizes'")
for name in FORECASTS:
    score = name.removeprefix("forecast_")
    rows = study.correlations.query(f"scope == 'fixed_size' and score == '{score}'").set_index("proxy")
    rival = rows["spearman"].drop(name).idxmax()
    error, constant = (
        (points[score] - guess).abs().mean() for guess in (points[name], points[score].median())
    )
    print(
        f"{name}: Spearman {rows['spearman'][name]:.3f} {np.round(rows['interval'][name], 2)}, "
        f"next {rival} {rows['spearman'][rival]:.3f}; mean error {error:.3f}, best constant {constant:.3f}"
    )

made = {}


def forecast_from_images() -> None:
    made["train"], made["test"] = tracer(images), tracer(pool_images.take(clean))
    made["fitted"] = fit_proxies(FORECASTS, made["train"])
    for each in made["fitted"].values():
        each.score(made["test"])


recipe, cpu = Recipe(**study.info["settings"]["recipe"]), torch.device("cpu")
training = one_core_seconds(lambda: train(network(), Examples.of(images), recipe, 0, cpu))
seconds = one_core_seconds(forecast_from_images)
print(f"Both forecasts, tracing included: {seconds:.1f} s, or {seconds / training:.1f} trainings")

test, gains = made["test"], []
for _ in range(TRIALS):
    start, offered = np.split(rng.permutation(clean), [START])
    picks = [
        offered[
            best_additions(
                made["fitted"]["forecast_classes"],
                test.take(start),
                test.take(offered),
                np.arange(len(offered)),
                ADDED,
                labelled,
            )[0]
        ]
        for labelled in (True, False)
    ]
    unsure = offered[np.argsort(test.confidences[offered])[:ADDED]]
    sets = [np.r_[start, more] for more in (*picks, unsure, rng.choice(offered, ADDED, replace=False))]
    before, *after = SCORES["classes"](study.table, [start, *sets])
    gains.append(np.array(after) - before)
print(
    f"Real classes score gained by adding {ADDED} to {START}:",
    "labelled {:.3f}, unlabelled {:.3f}, least confident {:.3f}, random {:.3f}".format(
        *np.mean(gains, axis=0)
    ),
)

shifted = (test.labels + rng.integers(1, test.class_count, len(test))) % test.class_count
right, wrong = (
    suspect_labels(Trace(test.logits, labels), made["train"]).mean() for labels in (test.labels, shifted)
)
print(f"Suspected: {right:.2%} of the published labels, and {wrong:.0%} of labels changed at random")
