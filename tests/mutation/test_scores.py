import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics

from adequacy.decisions.metrics import METRICS
from adequacy.mutation import (
    SCORES,
    DisagreementRule,
    InputRule,
    MutationScore,
    PredictionTable,
    StatisticalRule,
    ThresholdRule,
    accounting,
    mutation_scores,
    statistical_kill,
)
from adequacy.mutation.quality import Sets
from adequacy.mutation.table import MutantRecord

# Four inputs of classes 0, 0, 1, 1, and a class 2 that has none. The original is wrong on the last.
BY_HAND = PredictionTable(
    np.array([0, 0, 1, 1]),
    3,
    np.array([[0, 0, 1, 0], [0, 0, 1, 0], [0, 0, 1, 0], [0, 0, 0, 1]]),
    {
        "a=1": np.array([[1, 1, 1, 0], [1, 0, 0, 0]]),
        "a=2": np.array([[0, 0, 1, 1], [0, 0, 1, 2]]),
        "b=1": np.array([[0, 0, 1, 0], [0, 0, 1, 0]]),
        "c=1": np.array([[2, 2, 2, 2], [2, 2, 2, 2]]),
    },
    [
        MutantRecord("a=1", "a", "scored"),
        MutantRecord("a=2", "a", "scored", equivalent=True),
        MutantRecord("b=1", "b", "scored"),
        MutantRecord("c=1", "c", "trivial"),
        MutantRecord("d=1", "d", "failed"),
        MutantRecord("e=1", "e", "not applicable"),
    ],
)


def test_the_named_scores_worked_by_hand():
    found = mutation_scores(BY_HAND).set_index("score").drop(columns="reason")
    # Columns: value, control, without equivalent, with trivial, failed as killed.
    assert found.loc["disagreement"].tolist() == pytest.approx([6 / 24, 2 / 12, 4 / 16, 14 / 32, 14 / 32])
    assert found.loc["classes"].tolist() == pytest.approx([3 / 18, 1 / 9, 3 / 12, 7 / 24, 9 / 24])
    assert found.loc["statistical"].tolist() == pytest.approx([1 / 3, 0, 1 / 2, 2 / 4, 2 / 4])
    assert found.loc["deepcrime"].tolist() == pytest.approx([1 / 2, 0, 1 / 2, 2 / 3, 2 / 3])


def test_other_rules_worked_by_hand():
    everything = [np.arange(4)]
    assert MutationScore(InputRule())(BY_HAND, everything) == pytest.approx([2 / 6])
    assert MutationScore(ThresholdRule(0.49))(BY_HAND, everything) == pytest.approx([1 / 3])
    assert MutationScore(ThresholdRule(0.5))(BY_HAND, everything) == [0]


def test_regression_worked_by_hand():
    originals, mutant = np.array([[1.0, 5.0], [1.1, 5.0]]), np.array([[1.2, 9.0], [3.0, 9.0]])
    table = PredictionTable(
        np.array([1.0, 2.0]), None, originals, {"m": mutant}, [MutantRecord("m", "m", "scored")]
    )
    scores = {
        "input": MutationScore(InputRule(tolerance=0.5)),
        "apart": MutationScore(DisagreementRule(tolerance=0.5)),
        "mae": MutationScore(ThresholdRule(2.5, "mae")),  # 4.05 against 1.525
        "mse": MutationScore(ThresholdRule(22, "mse")),  # 25.51 against 4.5025
    }
    assert mutation_scores(table, scores=scores)["value"].tolist() == [0.5, 0.75, 1, 0]
    named = mutation_scores(table).set_index("score")
    assert named.loc["classes", ["value", "reason"]].tolist() == [None, "a regression has no classes"]
    assert named.loc["disagreement", "reason"] == "regression needs a tolerance"


def test_undefined_scores_say_why():
    table = PredictionTable(BY_HAND.targets, 3, BY_HAND.originals, {}, [])
    assert mutation_scores(table).iloc[0][["value", "reason"]].tolist() == [
        None,
        "there is no mutant to score",
    ]
    assert np.isnan(SCORES["classes"](BY_HAND, [np.array([], int)])).all()


@given(st.integers(0, 10**6))
def test_many_sets_at_once_equal_naive_loops(seed):
    rng = np.random.default_rng(seed)
    targets = rng.integers(0, 3, 30)

    def instances(count, error):
        return np.where(rng.random((count, 30)) < error, rng.integers(0, 4, (count, 30)), targets)

    originals, predictions = (
        instances(4, 0.1),
        {name: instances(3, e) for name, e in (("x", 0.2), ("y", 0.7))},
    )
    table = PredictionTable(
        targets, 4, originals, predictions, [MutantRecord(n, n, "scored") for n in predictions]
    )
    sets = [rng.integers(0, 30, size) for size in (1, 8, 25)]
    every = np.concatenate(list(predictions.values()))
    for index, rows in enumerate(sets):
        truth, original = targets[rows], originals[0, rows]
        kills = {
            (i, truth[j])
            for i, p in enumerate(every[:, rows])
            for j in range(len(rows))
            if original[j] == truth[j] != p[j]
        }
        accuracies = [(p[:, rows] == truth).mean(1) for p in (originals, *predictions.values())]
        paired = [statistical_kill(accuracies[0][:3], a, "wilcoxon").killed for a in accuracies[1:]]
        expected = {
            SCORES["disagreement"]: (every[:, rows] != original).mean(),
            SCORES["classes"]: len(kills) / (6 * 4),
            SCORES["statistical"]: np.mean(
                [statistical_kill(accuracies[0], a).killed for a in accuracies[1:]]
            ),
            MutationScore(StatisticalRule("wilcoxon")): np.mean(paired),
        }
        for score, value in expected.items():
            assert score(table, sets)[index] == pytest.approx(value)
        f1 = Sets(sets, targets, 4).measure(METRICS["macro_f1"], every)[index, 0]
        assert f1 == pytest.approx(metrics.f1_score(truth, every[0, rows], average="macro", zero_division=0))


def test_macro_f1_counts_a_predicted_spare_output():
    targets, predictions = np.array([0, 0, 1, 1]), np.array([[0, 7, 1, 1]])
    f1 = Sets([np.arange(4)], targets, 2).measure(METRICS["macro_f1"], predictions)
    assert f1.item() == pytest.approx((2 / 3 + 1 + 0) / 3)


def test_trivial_and_equivalent_mutants():
    test, originals = accounting.whole(np.zeros(10, int), 2), np.zeros((3, 10), int)

    def wrong_on(count, prediction=1):
        return np.where(np.arange(10) < count, prediction, originals)

    assert accounting.why_trivial(originals, wrong_on(2), test) is None
    assert "under 80%" in accounting.why_trivial(originals, wrong_on(3), test)
    assert accounting.why_trivial(originals, wrong_on(1, prediction=-1), test) == "it diverged"
    assert accounting.is_equivalent(originals, wrong_on(0), test)
    assert not accounting.is_equivalent(originals, wrong_on(1), test)
