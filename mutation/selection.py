"""Choose the operators and test inputs that keep the most of a mutation score within two budgets."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy.optimize import Bounds, LinearConstraint, milp

from ..data.errors import InputError, UndefinedError
from ..data.subsets import membership
from .kill_rules import AgainstTheOriginal, DisagreementRule, InputRule, KillRule
from .scores import SCORES, MutationScore
from .table import MutantRecord, PredictionTable

RANDOM_PICKS = 100
LEAST_VARIANCE = 0.02  # an input that a few originals all get right may still fail in the next one


@dataclass(frozen=True)
class Selection:
    """What `select` picked, and how well that does.

    `scores` maps "selected", "random" and "everything" to three figures. `all_operators` is the score over
    every mutant, `kept` counts the mutants of operators that were left out as not killed, and `control` is
    what harmless retrainings reach. `chosen_by` numbers the originals that took part in the pick.
    """

    operators: list[str]
    rows: np.ndarray
    seconds: float
    total_seconds: float
    score_when_selecting: float
    scores: dict[str, dict[str, float]]
    chosen_by: list[int]


def select(
    table: PredictionTable,
    *,
    inputs: int,
    seconds: float | None = None,
    candidates: np.ndarray | None = None,
    score: str | MutationScore = "detection",
    seed: int = 0,
) -> Selection:
    """Pick the inputs and the operators that keep most of a mutation score within two budgets.

    The odd-numbered originals pick, and the others judge. A score that is defined against original 0 is
    picked with that one. Each operator's mutants are scored on the inputs that are picked without them.

    Parameters
    ----------
    table
        The predictions of the originals and the mutants.
    inputs, seconds
        The most inputs, and the most training time.
    candidates
        The rows of the pool to choose from.
    score
        The name of a built-in score, or a `MutationScore` of a kill rule and an aggregator.
    seed
        It seeds the random picks that the result is set against.

    Examples
    --------
    >>> from adequacy.studies import load_study
    >>> len(select(load_study("digits").table, inputs=5).rows)
    5
    """
    if table.classes is None:
        raise InputError("Selection needs a classification study.")
    if inputs < 1:
        raise InputError("The input budget must be at least 1.")
    rows = np.arange(len(table.targets)) if candidates is None else pd.unique(np.asarray(candidates))
    if not membership([rows], len(table.targets)).nnz:  # which also refuses rows outside the pool
        raise InputError("There is no candidate to select from.")
    try:
        return _Selector(table, named_score(score), rows).select(inputs, seconds, np.random.default_rng(seed))
    except UndefinedError as reason:
        raise InputError(
            f"The pick cannot be judged: {reason}. Half of the study's {len(table.originals)} originals pick "
            "and the others judge, so run it with more of them, or choose another score."
        ) from reason


def named_score(score: str | MutationScore) -> MutationScore:
    if isinstance(score, MutationScore):
        return score
    if score not in SCORES:
        raise InputError(f"There is no score {score!r}. Choose from {', '.join(SCORES)}.")
    return SCORES[score]


class _Selector:
    def __init__(self, table: PredictionTable, score: MutationScore, candidates: np.ndarray) -> None:
        self.score, self.candidates, self.mutants = score, candidates, table.with_status("scored")
        self.operators = list(dict.fromkeys(mutant.operator for mutant in self.mutants))
        if len(self.operators) < 2:
            raise InputError(
                "Selection needs scored mutants of two operators, since a pick is judged on an operator that "
                f"it did not see. This study has {len(self.operators)}."
            )
        self.operator_of = np.array([self.operators.index(mutant.operator) for mutant in self.mutants])
        self.costs = np.array(
            [sum(each.seconds for each in table.mutants if each.operator == name) for name in self.operators]
        )
        numbers = range(len(table.originals))
        self.chosen_by = [0] if isinstance(score.rule, AgainstTheOriginal) else list(numbers[1::2])
        if len(numbers) < 2:
            raise UndefinedError("there is no reseeded original")
        self.picking = replace(table, originals=table.originals[self.chosen_by])
        judges = [number for number in numbers if number == 0 or number not in self.chosen_by]
        self.judging = replace(table, originals=table.originals[judges])

    def select(self, count: int, seconds: float | None, rng: np.random.Generator) -> Selection:
        costs, every = self.costs, np.ones(len(self.costs), bool)
        budget = costs.sum() if seconds is None else seconds
        if not budget >= costs.min():
            raise InputError(f"No operator trains in {budget:g} s. The cheapest takes {costs.min():.3g} s.")
        rows = self._pick(self.mutants, count)
        if not len(rows):
            raise InputError("No input tells a mutant from the originals, so there is nothing to select.")
        seen = self._kills(self.picking, [rows], self.mutants)
        worth = np.array([self._value(seen, alone) for alone in np.diag(every)])
        kept = _knapsack(worth, costs, budget)
        random_rows = [rng.choice(self.candidates, len(rows), replace=False) for _ in range(RANDOM_PICKS)]
        random_operators = np.array([_random_operators(costs, budget, rng) for _ in random_rows])
        scores = {
            "selected": self._judge([rows], kept, self._unseen_kills(count)),
            "random": self._judge(random_rows, random_operators),
            "everything": self._judge([self.candidates], every),
        }
        names = [name for name, keep in zip(self.operators, kept, strict=True) if keep]
        spent, total = float(costs[kept].sum()), float(costs.sum())
        return Selection(names, rows, spent, total, self._value(seen, kept), scores, self.chosen_by)

    def _pick(self, mutants: Sequence[MutantRecord], count: int) -> np.ndarray:
        table, rows = self.picking, self.candidates
        instances = np.concatenate([table.predictions[mutant.name][:, rows] for mutant in mutants])
        originals, labels = table.originals[:, rows], table.targets[rows]
        return rows[best_inputs(self.score.rule, originals, instances, labels, count)]

    def _unseen_kills(self, count: int) -> np.ndarray:
        """Each operator's mutants, on the inputs that the other operators pick."""
        kills = np.empty((1, len(self.mutants)))
        for number, name in enumerate(self.operators):
            rows = self._pick([each for each in self.mutants if each.operator != name], count)
            own = [each for each in self.mutants if each.operator == name]
            kills[:, self.operator_of == number] = self._kills(self.judging, [rows], own) if len(rows) else 0
        return kills

    def _judge(
        self, picks: list[np.ndarray], operators: np.ndarray, kills: np.ndarray | None = None
    ) -> dict[str, float]:
        table = self.judging
        kills = self._kills(table, picks, self.mutants) if kills is None else kills
        control = self.score.rule.control(table.originals, table.sets(picks))
        return {
            "kept": self._value(kills, operators),
            "control": float(control.mean()),
            "all_operators": float(self.score.aggregator(kills, self.mutants).mean()),
        }

    def _kills(
        self, table: PredictionTable, picks: list[np.ndarray], mutants: Sequence[MutantRecord]
    ) -> np.ndarray:
        return self.score.kills(table, table.sets(picks), mutants)

    def _value(self, kills: np.ndarray, operators: np.ndarray) -> float:
        """The mean score of the picks, when only these operators are trained."""
        return float(self.score.aggregator(kills * operators[..., self.operator_of], self.mutants).mean())


def best_inputs(
    rule: KillRule, originals: np.ndarray, instances: np.ndarray, labels: np.ndarray, count: int
) -> np.ndarray:
    """At most `count` columns of the predictions, best first.

    A rule that compares qualities gains most from inputs that mutants fail and originals reliably pass.
    """
    if isinstance(rule, InputRule):
        return _cover(rule.killing(originals[0], instances, labels).T, labels * rule.per_class, count)
    if isinstance(rule, DisagreementRule):
        gains = (instances != originals[0]).mean(0)
    else:
        harmless, faulty = (originals != labels).mean(0), (instances != labels).mean(0)
        gains = (faulty - harmless) / np.sqrt(harmless * (1 - harmless) + LEAST_VARIANCE)
    best = np.argsort(-gains, kind="stable")[:count]
    return best[gains[best] > 0]


def _cover(killing: np.ndarray, classes: np.ndarray, count: int) -> np.ndarray:
    """Take the input that kills most (instance, class) pairs, again and again. `killing` has a row per input.

    A kill is worth a hundredth of the one before it, so that once every pair is killed, the rest of the
    budget buys second kills, which help on mutants that were not selected on.
    """
    gains = killing.sum(1).astype(float)
    killers = [np.flatnonzero((classes == label) & (gains > 0)) for label in range(classes.max() + 1)]
    blocks = [killing[rows].astype(float) for rows in killers]
    worth = np.ones((len(killers), killing.shape[1]))
    chosen: list[int] = []
    while len(chosen) < count and gains.max() > 0:
        pick = int(gains.argmax())
        label = classes[pick]
        chosen.append(pick)
        worth[label, killing[pick]] = np.maximum(worth[label, killing[pick]] / 100, 1e-300)
        blocks[label][np.searchsorted(killers[label], pick)] = 0
        gains[killers[label]] = blocks[label] @ worth[label]
    return np.array(chosen, int)


def _knapsack(values: np.ndarray, costs: np.ndarray, budget: float) -> np.ndarray:
    if costs.sum() <= budget:
        return np.ones(len(costs), bool)
    limit = LinearConstraint(costs, ub=budget)
    # The small bonus fills spare time with operators that the inputs happen to miss.
    best = milp(-(1e3 * values + 1e-3), constraints=limit, integrality=1, bounds=Bounds(0, 1))
    return best.x > 0.5


def _random_operators(costs: np.ndarray, budget: float, rng: np.random.Generator) -> np.ndarray:
    taken = np.zeros(len(costs), bool)
    for operator in rng.permutation(len(costs)):
        taken[operator] = True
        taken[operator] = costs[taken].sum() <= budget
    return taken
