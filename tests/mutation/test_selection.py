import numpy as np
import pytest
from scipy.optimize import Bounds, LinearConstraint, milp

from adequacy.data import InputError
from adequacy.mutation import PredictionTable, select
from adequacy.mutation.selection import Kills, greedy
from adequacy.mutation.table import MutantRecord


def optimum(kills, costs, budget, count):
    """Variables: inputs, operators, pairs. A pair needs its operator and one input that kills it."""
    inputs, operators = len(kills.labels), len(costs)
    pairs = [(i, c) for i in range(len(kills.killing)) for c in range(kills.classes)]
    killers = np.array([kills.killing[i] & (kills.labels == c) for i, c in pairs], float)
    owners = np.eye(operators)[[kills.operator[i] for i, _ in pairs]]
    matrix = np.block(
        [
            [-killers, 0 * owners, np.eye(len(pairs))],
            [0 * killers, -owners, np.eye(len(pairs))],
            [np.ones((1, inputs)), np.zeros((1, operators + len(pairs)))],
            [np.zeros((1, inputs)), costs[None], np.zeros((1, len(pairs)))],
        ]
    )
    limits = LinearConstraint(matrix, ub=[0] * 2 * len(pairs) + [count, budget])
    gain = np.r_[np.zeros(inputs + operators), -np.ones(len(pairs))]
    return -milp(gain, constraints=limits, integrality=1, bounds=Bounds(0, 1)).fun / len(pairs)


def test_greedy_is_close_to_the_exact_optimum():
    ratios = []
    for seed in range(20):
        rng = np.random.default_rng(seed)
        kills = Kills(
            rng.random((15, 24)) < rng.random((15, 1)) * 0.4, np.arange(24) % 3, 3, np.arange(15) % 5, 5
        )
        costs = rng.uniform(1, 5, 5)
        operators, inputs = greedy(kills, costs, 8, 4)
        assert costs[operators].sum() <= 8
        assert len(set(inputs)) == len(inputs) <= 4
        ratios.append(kills.kept(operators, inputs) / optimum(kills, costs, 8, 4))
    assert 0.8 <= min(ratios) <= max(ratios) <= 1 + 1e-9
    assert np.mean(ratios) >= 0.95


def table():
    """Input 0 kills the first instances, which are selected on; only input 1 kills `dear`'s second."""
    wrong = {"cheap": [[1, 0, 0, 0], [1, 0, 0, 0]], "dear": [[1, 0, 0, 0], [0, 1, 0, 0]]}
    records = [MutantRecord(name, name, "scored", seconds=s) for name, s in (("cheap", 1), ("dear", 10))]
    return PredictionTable(
        np.zeros(4, int), 2, np.zeros((2, 4), int), {k: np.array(v) for k, v in wrong.items()}, records
    )


def test_the_score_is_reported_on_unseen_instances():
    chosen = select(table(), inputs=1)
    assert (chosen.operators, chosen.rows.tolist(), chosen.score_when_selecting) == (
        ["cheap", "dear"],
        [0],
        0.5,
    )
    assert chosen.scores["selected"]["kept"] == 0.25
    assert chosen.scores["everything"]["kept"] == 0.5
    assert chosen.scores["random"]["kept"] == pytest.approx(0.125, abs=0.04)


def test_the_time_budget_binds():
    assert select(table(), inputs=1, seconds=5).operators == ["cheap"]
    with pytest.raises(InputError, match="cheapest takes 1 s"):
        select(table(), inputs=1, seconds=0.5)
