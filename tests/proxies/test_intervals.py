import numpy as np
import pytest

from adequacy.data import Trace
from adequacy.proxies import proxy
from adequacy.proxies.intervals import design_effect, hits_interval, share_interval

# Both centroids are 0, so an input's distance is its latent value.
ORIGIN = proxy("lscd").fit(Trace(np.eye(2), [0, 1], np.zeros((2, 1))))


def dispersion(*classes):
    labels = np.repeat(range(len(classes)), [len(distances) for distances in classes])
    return ORIGIN.score(Trace(np.eye(2)[labels], labels, np.concatenate(classes)[:, None]))


@pytest.mark.parametrize("sizes", [(300,), (50_000,), (60, 20_000)])
def test_the_width_is_that_of_the_normal_approximation(sizes):
    classes = [np.random.default_rng(c).gamma(4, 1 + c, size) for c, size in enumerate(sizes)]
    standard_error = np.sqrt(sum(each.var(ddof=1) / len(each) for each in classes)) / len(classes)
    low, high = dispersion(*classes).interval
    assert high - low == pytest.approx(2 * 1.96 * standard_error, rel=0.12)


@pytest.mark.parametrize("sizes", [(40, 60), (200, 3000)])
def test_it_holds_the_true_value_about_95_times_in_100(sizes):
    rng = np.random.default_rng(0)
    intervals = [
        dispersion(rng.gamma(4, 1, sizes[0]), rng.gamma(4, 2, sizes[1])).interval for _ in range(200)
    ]
    assert 0.9 <= np.mean([low < (4 + 8) / 2 < high for low, high in intervals]) <= 0.99


def test_classes_of_one_input_are_not_taken_as_certain():
    low, high = dispersion([1.0], [3.0]).interval
    assert low < 2 < high


def test_equal_numbers_give_no_interval():
    assert dispersion([0.1] * 7, [0.3] * 3).interval is None


def test_ten_right_answers_leave_room_for_errors():
    right = Trace(np.eye(2)[[0] * 10], [0] * 10)
    assert proxy("error_rate").fit(right).score(right).interval == pytest.approx(
        (0, 1.96**2 / (10 + 1.96**2)), abs=1e-4
    )


def test_the_design_effect_worked_by_hand():
    # Forty pairs, of which 30 agree: the totals' variance is 30/39, and the inputs' is 20/79.
    hits = np.array([1, 1] * 15 + [0, 0] * 15 + [0, 1] * 10)
    expected = 40 * (30 / 39) / (80 * 20 / 79) * (2.0227 / 1.96) ** 2
    assert design_effect(hits, np.arange(80) // 2) == pytest.approx(expected, rel=1e-4)
    assert design_effect(hits, np.arange(80)) == 1


def test_a_class_that_is_always_right_is_worth_its_groups():
    assert hits_interval(np.ones(90, bool), np.arange(90) // 30) == share_interval(3, 3)
    assert hits_interval(np.arange(30) < 20, np.zeros(30, int)) == share_interval(1, 1)


@pytest.mark.parametrize("group_count", [6, 40])
def test_the_interval_of_a_share_covers_the_truth(group_count):
    rng, groups = np.random.default_rng(0), np.arange(group_count * 20) // 20
    sets = [rng.random(len(groups)) < rng.beta(1.6, 0.4, group_count)[groups] for _ in range(200)]
    by_group, by_row = (
        np.mean([low <= 0.8 <= high for low, high in (hits_interval(hits, each) for hits in sets)])
        for each in (groups, None)
    )
    assert by_group > 0.88
    assert by_row < 0.7
