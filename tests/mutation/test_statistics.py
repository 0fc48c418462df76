import json

import numpy as np
import pytest

from adequacy.data import InputError
from adequacy.mutation import statistical_kill
from adequacy.mutation.statistics import significant_loss


def test_the_published_verdicts_reproduce(shared):
    rows = [
        json.loads(line) for line in (shared / "reference/deepmetis-verdicts.jsonl").read_text().splitlines()
    ]
    assert len(rows) == 300
    for row in rows:
        verdict = statistical_kill(np.float32(row["reference"]), np.float32(row["mutant"]), test="wilcoxon")
        assert verdict.killed == row["killed"]
        assert verdict.p == pytest.approx(row["p"], rel=1e-6)
        assert verdict.d == pytest.approx(row["d"], abs=2e-3)  # theirs is from float32 means


@pytest.mark.parametrize(("test", "p"), [("t", 0.021312), ("glm", 0.000239), ("wilcoxon", 0.083265)])
def test_a_case_worked_by_hand(test, p):
    # Means 5 and 2, both deviations 1: d = 3 and t = 3 / sqrt(2/3) on 4 degrees of freedom.
    # Wilcoxon: three tied differences, so z = 3 / sqrt(3.5 - 0.5).
    verdict = statistical_kill([4, 5, 6], [1, 2, 3], test=test)
    assert (verdict.killed, verdict.p, verdict.d) == (p < 0.05, pytest.approx(p, abs=1e-6), 3)


def test_unsigned_counts_do_not_wrap_around():
    assert not statistical_kill(np.uint8([3, 3]), np.uint8([4, 4])).killed


def test_only_worse_is_killed():
    assert not statistical_kill([1, 2, 3], [4, 5, 6]).killed
    assert statistical_kill([1, 2, 3], [4, 5, 6], higher_is_better=False).killed


@pytest.mark.parametrize("test", ["t", "wilcoxon", "glm"])
@pytest.mark.parametrize(("mutant", "killed"), [(0.1, True), (0.7, False), (0.9, False)])
def test_without_variance_worse_is_killed(test, mutant, killed):
    verdict = statistical_kill([0.7] * 3, [mutant] * 3, test=test)
    assert (verdict.killed, verdict.p, verdict.d) == (killed, None, None)


def test_equal_distributions_are_rarely_killed():
    reference, mutant = np.random.default_rng(0).normal(0.9, 0.01, (2, 20_000, 5))
    assert 0.01 < significant_loss(reference, mutant, "t", True)[0].mean() <= 0.035


@pytest.mark.parametrize(
    ("mutant", "test"), [([1], "t"), ([1, np.nan], "t"), ([1, 2], "wilcoxon"), ([1, 2, 3], "anova")]
)
def test_bad_input_is_refused(mutant, test):
    with pytest.raises(InputError):
        statistical_kill([4, 5, 6], mutant, test=test)
