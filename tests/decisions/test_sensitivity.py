import json

import numpy as np
import pytest
from scipy.stats import binom
from simulated_models import Recipe

from adequacy import compare
from adequacy.assessment import measure_sensitivity
from adequacy.reports.detection_curve import detection_curve


@pytest.mark.parametrize(("size", "copies"), [(500, 1), (5000, 1), (500, 8)])
def test_with_runs_it_foretells_what_compare_does(size, copies):
    recipe = Recipe(size, copies=copies)
    labels, groups = recipe.labels, recipe.groups if copies > 1 else None
    caught = []
    for _ in range(80):
        old, *reseeds = (recipe.train() for _ in range(5))
        found = measure_sensitivity(labels, old, reseeds, groups)
        caught.append(not compare(labels, old, recipe.train(found.smallest_drop), reseeds, groups).passed)
    assert found.noise_source == "measured"
    assert 0.7 < np.mean(caught) < 0.95


@pytest.mark.parametrize(("size", "errors"), [(100, 0), (300, 30), (5000, 100), (2000, 1200)])
def test_one_model_gives_a_guarantee_and_a_best_case(size, errors):
    """The chances are exact: a binomial number of flips, of which a binomial number are broken."""

    def caught(broken, mended):
        flips = np.arange(1, size + 1)
        fewest = binom.isf(0.05, flips, 0.5) + 1
        return binom.pmf(flips, size, broken + mended) @ binom.sf(
            fewest - 1, flips, broken / (broken + mended)
        )

    found = measure_sensitivity(np.zeros(size, int), 1 * (np.arange(size) < errors))
    assert (found.noise, found.noise_source, found.guaranteed) == (None, "none", True)
    assert "One model cannot tell" in found.reason
    error, drop = errors / size, found.smallest_drop
    most_mended = min(error, 1 - error - drop)
    assert 0.79 < caught(most_mended + drop, most_mended) < 0.87
    assert 0.78 < caught(found.best_case, 0) < 0.87


def test_many_reseeds_measure_a_noise_that_one_model_cannot_show():
    recipe = Recipe(5000)
    models = [recipe.train(loss) for loss in recipe.rng.normal(0, 0.02, 30)]
    measured = np.mean(np.array(models) == recipe.labels, axis=1).std(ddof=1)
    assert measure_sensitivity(recipe.labels, models[0], models[1:]).noise == pytest.approx(measured, rel=0.1)


def test_the_labels_that_it_asks_for_reach_the_target():
    small = Recipe(500)
    found = measure_sensitivity(small.labels, small.train())
    assert f"label about {round(found.more_labels, -2):,} more inputs" in repr(found)
    larger = Recipe(500 + found.more_labels)
    assert measure_sensitivity(larger.labels, larger.train()).smallest_drop == pytest.approx(
        found.target, rel=0.1
    )
    assert found.labels_needed(1.01 * found.smallest_drop) == 0


def test_copies_within_groups_multiply_the_labels_needed():
    recipe = Recipe(300, copies=10)
    answers = recipe.train()
    single = measure_sensitivity(recipe.labels[::10], answers[::10])
    grouped = measure_sensitivity(recipe.labels, answers, groups=recipe.groups)
    assert grouped.labels_needed(0.02) == pytest.approx(10 * single.labels_needed(0.02), rel=0.1)


def test_a_class_cannot_lose_more_than_its_accuracy():
    labels = np.repeat([0, 1], [1000, 20])
    weak = measure_sensitivity(
        labels, np.where(np.arange(1020) < 1016, 0, labels), metric="accuracy"
    ).classes[1]
    assert (weak.smallest_drop, weak.blind) == (None, True)


def test_a_remedy_is_one_that_works():
    recipe = Recipe(50_000)
    old, *reseeds = (recipe.train(loss) for loss in (0, 0.004, -0.004, 0.002, -0.002))
    found = measure_sensitivity(recipe.labels, old, reseeds)
    assert found.more_labels is None
    assert found.labels_needed(0.95 * found.least_drop) is None
    assert "No number of labels" in found.sentences[1]
    assert "Reseeds are the remedy" not in found.sentences[1]


@pytest.mark.parametrize(("size", "blind"), [(8, True), (40, False)])
def test_a_class_is_blind_when_compare_would_miss_its_fall(size, blind):
    labels, rows = np.arange(20 * size) % 20, np.arange(20 * size)
    old = np.where(rows >= 19 * size, (labels + 1) % 20, labels)
    new = np.where((labels == 0) & (rows < 10 * size), 1, old)
    assert measure_sensitivity(labels, old).classes[0].blind == compare(labels, old, new).passed == blind


def test_rare_and_absent_classes_are_blind():
    labels = np.repeat([0, 1, 2], [1000, 1000, 6])
    predictions = np.where(np.arange(2006) % 20, labels, (labels + 1) % 3)
    found = measure_sensitivity(labels, predictions, class_names=["ant", "bee", "cow", "doe"])
    assert found.blind_classes == ["cow", "doe"]
    assert found.classes[2].more_labels > 0
    assert "blind in 2 of 4 classes" in repr(found)
    assert json.loads(json.dumps(found.to_dict(), allow_nan=False))["classes"][3]["smallest_drop"] is None


def test_calibration_does_not_matter():
    recipe = Recipe(1000)
    predictions = recipe.train()
    found = [measure_sensitivity(recipe.labels, scale * np.eye(10)[predictions]) for scale in (0.01, 100)]
    assert found[0] == found[1] == measure_sensitivity(recipe.labels, predictions)


@pytest.mark.parametrize(("labels", "predictions"), [([0, 1] * 4, [0, 1] * 4), ([0, 1] * 40, [1, 0] * 40)])
def test_a_tiny_set_or_a_useless_model_gives_a_reason(labels, predictions):
    found = measure_sensitivity(labels, predictions)
    assert found.smallest_drop is None
    assert found.reason in found.sentences
    assert detection_curve(found) is None


def test_the_curve_rises_through_the_smallest_drop():
    labels = np.arange(1000) % 10
    found = measure_sensitivity(labels, labels)
    losses, chances = detection_curve(found).axes[0].lines[0].get_data()
    assert chances[0] < 0.05
    assert (np.diff(chances) > 0).all()
    assert np.interp(100 * found.smallest_drop, losses, chances) == pytest.approx(0.8, abs=0.01)
