"""Intervals where the inputs come in groups."""

import numpy as np
import pytest

from adequacy.proxies.intervals import design_effect, hits_interval, share_interval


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
