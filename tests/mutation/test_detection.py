"""The detection score, by hand and by simulation."""

import numpy as np
import pytest
from scipy import stats

from adequacy.mutation import SCORES, PredictionTable
from adequacy.mutation.statistics import beyond_prediction_bound
from adequacy.mutation.table import MutantRecord


def table(originals, **mutants):
    """Each model errs on its first so many of 40 inputs."""

    def answers(errors):
        return (np.arange(40) < np.array(errors)[:, None]).astype(int)

    records = [MutantRecord(name, name, "scored") for name in mutants]
    return PredictionTable(
        np.zeros(40, int), 2, answers(originals), {n: answers(e) for n, e in mutants.items()}, records
    )


def test_by_hand():
    # On all inputs the bound is 2 + 2.92 × 1 × √(4/3) = 5.37 errors. From the fourth on, it is 0.
    found = table([1, 2, 3], mild=[0, 4, 5, 6], harsh=[6, 30])
    assert SCORES["detection"](found, [np.arange(40), np.arange(3, 40)]).tolist() == [
        (1 / 4 + 1) / 2,
        (3 / 4 + 1) / 2,
    ]


def test_the_control_sets_each_original_against_the_others():
    assert SCORES["detection"].control(table([1, 2, 3, 6], any=[9]), [np.arange(40)]).tolist() == [1 / 4]


@pytest.mark.parametrize("higher_is_better", [True, False])
def test_the_bound_is_students_for_one_more_value(higher_is_better):
    reference, sign = np.random.default_rng(0).normal(size=(3, 7)), -1 if higher_is_better else 1
    reach = stats.t.ppf(0.95, 6) * reference.std(1, ddof=1) * np.sqrt(8 / 7)
    found = reference.mean(1)[:, None] + sign * np.outer(reach, [-2, 0.999, 1.001])
    assert beyond_prediction_bound(reference, found, higher_is_better).tolist() == [[False, False, True]] * 3


def test_too_few_originals_give_no_value():
    rows = [np.arange(40)]
    assert np.isnan(SCORES["detection"](table([1], any=[9]), rows)).all()
    assert SCORES["detection"](table([1, 1], any=[9]), rows).tolist() == [1]
    assert np.isnan(SCORES["detection"].control(table([1, 1], any=[9]), rows)).all()
