import json

import numpy as np
import pytest
from simulated_models import Recipe

from adequacy import compare
from adequacy.assessment import measure_sensitivity
from adequacy.reports.detection_curve import detection_curve


@pytest.mark.parametrize(
    ("size", "copies", "reseeds"), [(500, 1, 0), (5000, 1, 0), (5000, 1, 4), (500, 8, 0)]
)
def test_it_foretells_what_compare_does(size, copies, reseeds):
    recipe = Recipe(size, copies=copies)
    labels, groups = recipe.labels, recipe.groups if copies > 1 else None
    found = measure_sensitivity(labels, recipe.train(), [recipe.train() for _ in range(reseeds)], groups)
    noise = np.std([np.mean(recipe.train() == labels) for _ in range(200)])
    assert found.noise == pytest.approx(noise, rel=0.25)
    assert found.measured == bool(reseeds)
    verdicts = [
        compare(labels, recipe.train(), recipe.train(found.smallest_drop), others, groups).verdict
        for others in ([recipe.train() for _ in range(reseeds)] for _ in range(120))
    ]
    assert 0.65 < verdicts.count("worse") / 120 < 0.95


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
    assert found.labels_needed(0.95 * found.least_drop) is None


def test_copies_within_groups_multiply_the_labels_needed():
    recipe = Recipe(300, copies=10)
    answers = recipe.train()
    single = measure_sensitivity(recipe.labels[::10], answers[::10])
    grouped = measure_sensitivity(recipe.labels, answers, groups=recipe.groups)
    assert grouped.labels_needed(0.02) == pytest.approx(10 * single.labels_needed(0.02), rel=0.1)


def test_a_class_cannot_lose_more_than_its_accuracy():
    labels = np.repeat([0, 1], [1000, 20])
    weak = measure_sensitivity(labels, np.where(np.arange(1020) < 1016, 0, labels)).classes[1]
    assert (weak.smallest_drop, weak.blind) == (None, True)


def test_it_says_when_only_reseeds_help():
    recipe = Recipe(100_000)
    found = measure_sensitivity(recipe.labels, recipe.train())
    assert found.more_labels is None
    assert found.drop_with_four_reseeds < found.least_drop < found.smallest_drop
    assert "No number of labels" in found.sentences[2]
    assert "Reseeds are the remedy" in found.sentences[2]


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
