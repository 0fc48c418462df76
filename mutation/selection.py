"""Choose the operators and test inputs that keep the most of the `classes` score within two budgets."""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import Bounds, LinearConstraint, milp

from ..data.errors import InputError
from .kill_rules import InputRule
from .scores import SCORES
from .table import PredictionTable

RANDOM_PICKS = 100
ROUNDS = 10


@dataclass(frozen=True)
class Kills:
    """Which input kills which instance. An input kills (instance, class) pairs of its own class only."""

    killing: np.ndarray  # (instances, inputs)
    labels: np.ndarray  # per input
    classes: int
    operator: np.ndarray  # per instance, an index into the operators
    operator_count: int

    def by_operator(self, inputs: np.ndarray) -> np.ndarray:
        """The share of all pairs that these inputs kill, split by operator."""
        killed = np.zeros((self.classes, len(self.killing)), bool)
        np.logical_or.at(killed, self.labels[inputs], self.killing[:, inputs].T)
        return np.bincount(self.operator, killed.sum(0), self.operator_count) / killed.size

    def kept(self, operators: np.ndarray, inputs: np.ndarray) -> float:
        return float(self.by_operator(inputs)[operators].sum())


@dataclass(frozen=True)
class Selection:
    """`scores` maps "selected", "random" and "everything" to scores on instances that were not selected on.

    In each, `kept` counts the pairs of operators that were left out as not killed. `all_operators` scores
    the same inputs against every mutant, and `control` against the re-seeded originals.
    """

    operators: list[str]
    rows: np.ndarray
    seconds: float
    total_seconds: float
    score_when_selecting: float
    scores: dict[str, dict[str, float]]


def select(
    table: PredictionTable,
    *,
    inputs: int,
    seconds: float | None = None,
    candidates: np.ndarray | None = None,
    seed: int = 0,
) -> Selection:
    """Pick the inputs and the operators that keep most of the `classes` score within a budget.

    It selects on the first half of each mutant's instances, and reports on the rest.

    Parameters
    ----------
    table
        The predictions of the originals and the mutants.
    inputs, seconds
        The most inputs, and the most training time.
    candidates
        The rows of the pool to choose from.
    seed
        It seeds the random picks that the result is set against.

    Examples
    --------
    >>> from adequacy.studies import load_study
    >>> len(select(load_study("digits").table, inputs=5).rows)
    5
    """
    scored = table.with_status("scored")
    if not scored:
        raise InputError("No mutant was scored: all are trivial, failed or not applicable.")
    if table.classes is None or len(table.predictions[scored[0].name]) < 2:
        raise InputError("Selection needs a classification study with mutants of at least two instances.")
    if inputs < 1:
        raise InputError("The input budget must be at least 1.")
    names = list(dict.fromkeys(mutant.operator for mutant in scored))
    costs = np.array([sum(m.seconds for m in table.mutants if m.operator == name) for name in names])
    budget = costs.sum() if seconds is None else seconds
    if not budget >= costs.min():
        raise InputError(f"No operator trains in {budget:g} s. The cheapest takes {costs.min():.3g} s.")
    rows = np.arange(len(table.targets)) if candidates is None else candidates
    half = (len(table.predictions[scored[0].name]) + 1) // 2
    seen, unseen = (_kills(table, names, rows, part) for part in (slice(half), slice(half, None)))

    operators, chosen = greedy(seen, costs, budget, inputs)
    if not len(chosen):
        raise InputError("No input of the pool kills a mutant, so there is nothing to select.")
    rng = np.random.default_rng(seed)
    picks = {
        "selected": [(operators, chosen)],
        "random": [
            (_random_operators(costs, budget, rng), rng.choice(len(rows), len(chosen), replace=False))
            for _ in range(RANDOM_PICKS)
        ],
        "everything": [(np.ones(len(names), bool), np.arange(len(rows)))],
    }
    scores = {
        name: {
            "kept": float(np.mean([unseen.kept(*pick) for pick in some])),
            "control": float(np.mean(SCORES["classes"].control(table, [rows[pick[1]] for pick in some]))),
            "all_operators": float(np.mean([unseen.by_operator(pick[1]).sum() for pick in some])),
        }
        for name, some in picks.items()
    }
    return Selection(
        [name for name, keep in zip(names, operators, strict=True) if keep],
        rows[chosen],
        float(costs[operators].sum()),
        float(costs.sum()),
        seen.kept(operators, chosen),
        scores,
    )


def greedy(kills: Kills, costs: np.ndarray, budget: float, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Alternate between the best operators for the inputs and the best inputs for the operators.

    Returns a mask of operators and a list of inputs.
    """
    best = (-1.0, np.zeros(len(costs), bool), np.empty(0, int))
    every_operator = np.ones(len(costs), bool)
    for inputs in (np.arange(len(kills.labels)), _cover(kills, every_operator, count)):
        previous = None
        for _ in range(ROUNDS):
            operators = _knapsack(kills.by_operator(inputs), costs, budget)
            if np.array_equal(operators, previous):  # pyright: ignore[reportArgumentType]
                break
            previous, inputs = operators, _cover(kills, operators, count)
            if (kept := kills.kept(operators, inputs)) > best[0]:
                best = (kept, operators, inputs)
    return best[1], best[2]


def _cover(kills: Kills, operators: np.ndarray, count: int) -> np.ndarray:
    """Take the input that kills most pairs, again and again.

    A kill is worth a hundredth of the one before it, so that once every pair is killed, the rest of the
    budget buys second kills, which help on instances that were not selected on.
    """
    killing = kills.killing[operators[kills.operator]].T
    gains = killing.sum(1).astype(float)
    killers = [np.flatnonzero((kills.labels == label) & (gains > 0)) for label in range(kills.classes)]
    blocks = [killing[rows].astype(float) for rows in killers]
    worth = np.ones((kills.classes, killing.shape[1]))
    chosen: list[int] = []
    while len(chosen) < count and gains.max() > 0:
        pick = int(gains.argmax())
        label = kills.labels[pick]
        chosen.append(pick)
        worth[label, killing[pick]] = np.maximum(worth[label, killing[pick]] / 100, 1e-300)
        blocks[label][np.searchsorted(killers[label], pick)] = 0
        gains[killers[label]] = blocks[label] @ worth[label]
    return np.array(chosen, int)


def _knapsack(values: np.ndarray, costs: np.ndarray, budget: float) -> np.ndarray:
    if costs.sum() <= budget:
        return np.ones(len(costs), bool)
    limit = LinearConstraint(costs, ub=budget)
    # The small bonus fills spare time with operators that the current inputs happen to miss.
    best = milp(-(1e3 * values + 1e-3), constraints=limit, integrality=1, bounds=Bounds(0, 1))
    return best.x > 0.5


def _random_operators(costs: np.ndarray, budget: float, rng: np.random.Generator) -> np.ndarray:
    taken = np.zeros(len(costs), bool)
    for operator in rng.permutation(len(costs)):
        taken[operator] = True
        taken[operator] = costs[taken].sum() <= budget
    return taken


def _kills(table: PredictionTable, operators: list[str], rows: np.ndarray, instances: slice) -> Kills:
    scored, labels = table.with_status("scored"), table.targets[rows]
    parts = [table.predictions[mutant.name][instances][:, rows] for mutant in scored]
    killing = InputRule().killing(table.originals[0, rows], np.concatenate(parts), labels)
    operator = np.repeat([operators.index(mutant.operator) for mutant in scored], len(parts[0]))
    return Kills(killing, labels, table.classes or 1, operator, len(operators))
