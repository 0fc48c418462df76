import numpy as np
import pytest
from scipy.stats import binomtest
from simulated_models import Recipe

from adequacy import compare
from adequacy.data import InputError
from adequacy.decisions.unlabelled import compare_labelled, measure_disagreement, rows_to_label

RECIPE = Recipe(8000, drift=0)
LABELS = RECIPE.labels
OLD, RESEED, NEW = RECIPE.train(), RECIPE.train(), RECIPE.train(0.04)


def test_the_share_that_changed_worked_by_hand():
    old = np.tile([0.8, 0.2], (200, 1))
    new = np.where(np.arange(200)[:, None] < 10, [0.3, 0.7], old)
    found = measure_disagreement(old, new, max_changed=0.04)
    assert (found.changed, found.moved, found.passed) == (0.05, pytest.approx(0.025), False)
    assert found.changed_interval == pytest.approx(tuple(binomtest(10, 200).proportion_ci(0.9)))
    assert measure_disagreement(old[:, 1], new[:, 1], max_changed=0.05).passed
    assert "Failed: more than 4%" in repr(found)


@pytest.mark.parametrize("reseeds", [[], [RESEED]])
def test_the_whole_queue_gives_the_whole_pools_difference(reseeds):
    rows = rows_to_label([OLD, NEW, *reseeds])
    found, whole = compare_labelled(rows, LABELS[rows], OLD, NEW, reseeds), compare(LABELS, OLD, NEW, reseeds)
    assert (found.difference, found.noise) == pytest.approx((whole.difference, whole.noise))
    assert set(found.flipped["row"]) == set(whole.flipped["row"])
    part = compare_labelled(rows[:200], LABELS[rows[:200]], OLD, NEW, reseeds)
    assert part.interval[0] < whole.difference < part.interval[1]
    assert "of which 200 have a label" in repr(part)


def test_looking_again_and_again_keeps_to_the_level():
    rng, alarms = np.random.default_rng(0), 0
    old, new = np.zeros(400, int), np.ones(400, int)
    for _ in range(60):
        labels = rng.integers(0, 2, 400)
        looks = (compare_labelled(np.arange(size), labels[:size], old, new) for size in range(20, 401, 38))
        alarms += any(look.verdict == "worse" for look in looks)
    assert alarms <= 3


def test_the_labels_that_it_asks_for_settle_the_case():
    old, new, labels = np.zeros(3000, int), np.ones(3000, int), 1 * (np.arange(3000) % 5 < 2)
    found = compare_labelled(np.arange(50), labels[:50], old, new)
    size = 50 + found.queue.more_labels
    assert compare_labelled(np.arange(size), labels[:size], old, new).verdict == "worse"
    assert compare_labelled(np.arange(size // 3), labels[: size // 3], old, new).verdict == "within noise"


def test_a_queue_for_other_models_is_refused():
    rows = rows_to_label([OLD, NEW])[:100]
    for models in ((OLD, RESEED), (OLD, NEW, [RESEED])):
        with pytest.raises(InputError, match="queue for other models"):
            compare_labelled(rows, LABELS[rows], *models)
