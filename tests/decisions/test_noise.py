"""The noise that is read from a few models, against simulations and a case worked by hand."""

import numpy as np
import pytest
from simulated_models import Recipe

from adequacy.decisions.noise import TOTAL_DRIFT, Noise, retraining_noise
from adequacy.decisions.power import margin
from adequacy.decisions.tally import tally


def noise_of(recipe, models, references):
    wrong = np.array([recipe.train() for _ in range(models)]) != recipe.labels
    return retraining_noise(*(tally(wrong, references, parts, None) for parts in (None, recipe.labels)))


@pytest.mark.parametrize("drift", [0.04, 0.08])
def test_two_models_show_how_far_the_classes_drift(drift):
    _, classes = noise_of(Recipe(200_000, classes=100, drift=drift), 2, references=1)
    assert classes.drift == pytest.approx(drift, rel=0.25)


def test_the_margin_by_hand():
    # 1.6449 × √25 × √(1 + 1/4) for the mean of four, and (1.6449² − 1) / 6 × (1 − 1/4) for the skew.
    counts = tally(np.arange(1000) < np.full((5, 1), 100), 4, None, None)
    noise = Noise(counts, scatter=np.array([25.0]), drift=np.zeros(1), dof=4)
    assert margin(noise, 0.05) == pytest.approx(9.1950 + 0.2132, abs=1e-3)


def test_only_a_large_set_lets_reseeds_rule_out_drift():
    small, large = (noise_of(Recipe(size, drift=0), 9, references=9)[0].drift[0] for size in (100, 100_000))
    assert large < 0.4 * TOTAL_DRIFT < 0.6 * TOTAL_DRIFT < small
