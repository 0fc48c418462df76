"""A mutation score is a kill rule and an aggregator."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd

from ..data.errors import InputError, UndefinedError
from .kill_rules import DetectionRule, DisagreementRule, InputRule, KillRule, StatisticalRule
from .quality import Sets
from .table import MutantRecord, PredictionTable

# Kills of shape (sets, mutants), with those mutants' records, to one value per set.
Aggregator = Callable[[np.ndarray, Sequence[MutantRecord]], np.ndarray]


def over_mutants(kills: np.ndarray, mutants: Sequence[MutantRecord]) -> np.ndarray:
    """Return the mean over mutants.

    Parameters
    ----------
    kills
        The share of each mutant that each set kills, of shape (sets, mutants).
    mutants
        Those mutants' records.

    Examples
    --------
    >>> records = [MutantRecord("a=1", "a", "scored"), MutantRecord("a=2", "a", "scored")]
    >>> records.append(MutantRecord("b=1", "b", "scored"))
    >>> over_mutants(np.array([[1, 0.5, 0]]), records).tolist()
    [0.5]
    """
    if not mutants:
        raise UndefinedError("there is no mutant to score")
    return kills.mean(axis=1)


def over_operators(kills: np.ndarray, mutants: Sequence[MutantRecord]) -> np.ndarray:
    """Return the mean over operators, each with only those of its settings that the training set kills.

    Parameters
    ----------
    kills
        The share of each mutant that each set kills, of shape (sets, mutants).
    mutants
        Those mutants' records.

    Examples
    --------
    >>> records = [MutantRecord("a=1", "a", "scored"), MutantRecord("a=2", "a", "scored")]
    >>> records.append(MutantRecord("b=1", "b", "scored"))
    >>> over_operators(np.array([[1, 0.5, 0]]), records).tolist()
    [0.375]
    """
    columns: dict[str, list[int]] = {}
    for column, mutant in enumerate(mutants):
        if not mutant.equivalent:
            columns.setdefault(mutant.operator, []).append(column)
    if not columns:
        raise UndefinedError("the training set kills no mutant")
    return np.mean([kills[:, settings].mean(axis=1) for settings in columns.values()], axis=0)


@dataclass(frozen=True)
class MutationScore:
    rule: KillRule
    aggregator: Aggregator = over_mutants

    def __call__(self, table: PredictionTable, sets: Sequence[np.ndarray]) -> np.ndarray:
        """One value for each set, which is a list of rows of the pool. NaN where it is undefined."""
        test_sets, scored = table.sets(sets), table.with_status("scored")
        return self.values(lambda: self.aggregator(self.kills(table, test_sets, scored), scored), test_sets)

    def control(self, table: PredictionTable, sets: Sequence[np.ndarray]) -> np.ndarray:
        """The score of re-seeded originals: the part that is only training noise."""
        test_sets = table.sets(sets)
        return self.values(lambda: self.rule.control(table.originals, test_sets), test_sets)

    def kills(self, table: PredictionTable, sets: Sets, mutants: Sequence[MutantRecord]) -> np.ndarray:
        """(sets, mutants). A failed mutant has no predictions, and counts as killed."""
        kills = np.ones((len(sets.sizes), len(mutants)))
        for column, mutant in enumerate(mutants):
            if mutant.status != "failed":
                kills[:, column] = self.rule(table.originals, table.predictions[mutant.name], sets)
        return kills

    @staticmethod
    def values(compute: Callable[[], np.ndarray], sets: Sets) -> np.ndarray:
        try:
            return np.where(sets.sizes > 0, compute(), np.nan)
        except UndefinedError:
            return np.full(len(sets.sizes), np.nan)


SCORES = {
    "disagreement": MutationScore(DisagreementRule()),
    "classes": MutationScore(InputRule(per_class=True)),
    "statistical": MutationScore(StatisticalRule()),
    "deepcrime": MutationScore(StatisticalRule(), over_operators),
    "detection": MutationScore(DetectionRule()),
}


def mutation_scores(
    table: PredictionTable, rows: np.ndarray | None = None, scores: Mapping[str, MutationScore] | None = None
) -> pd.DataFrame:
    """Return the mutation scores of one test set, each with its control.

    Further columns show what the score would be if other mutants counted. A value that is undefined is None,
    and `reason` says why.

    Parameters
    ----------
    table
        The predictions of the originals and the mutants.
    rows
        The test set, as rows of the table's pool. The default is the whole pool.
    scores
        The scores by name. The default is all the built-in ones.

    Examples
    --------
    >>> from adequacy.studies import load_study
    >>> mutation_scores(load_study("digits").table, np.arange(100))["score"].tolist()[:2]
    ['disagreement', 'classes']
    """
    rows = np.arange(len(table.targets)) if rows is None else rows
    if not len(rows):
        raise InputError("The test set is empty.")
    sets, scored = table.sets([rows]), table.with_status("scored")
    counted = {
        "value": scored,
        "without_equivalent": [mutant for mutant in scored if not mutant.equivalent],
        "with_trivial": table.with_status("scored", "trivial"),
        "failed_as_killed": table.with_status("scored", "failed"),
    }

    def aggregate(score: MutationScore, mutants: list[MutantRecord]) -> np.ndarray:
        return score.aggregator(score.kills(table, sets, mutants), mutants)

    results = []
    for name, score in (scores or SCORES).items():
        columns = {column: partial(aggregate, score, mutants) for column, mutants in counted.items()}
        columns["control"] = partial(score.rule.control, table.originals, sets)
        result: dict[str, object] = {"score": name, "value": None, "control": None}
        reasons = []
        for column, compute in columns.items():
            try:
                result[column] = float(compute()[0])
            except UndefinedError as reason:
                result[column] = None
                reasons.append(str(reason))
        results.append(result | {"reason": next(iter(reasons), None)})
    return pd.DataFrame(results, dtype=object)
