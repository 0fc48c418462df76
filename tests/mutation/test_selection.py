from itertools import combinations

import numpy as np
import pytest

from adequacy.data import InputError
from adequacy.mutation import InputRule, MutationScore, PredictionTable, ThresholdRule, over_operators, select
from adequacy.mutation.selection import best_inputs
from adequacy.mutation.table import MutantRecord
from adequacy.studies import load_study

SECONDS = {"cheap": 1, "fair": 4, "dear": 10}


def table(originals=6, **failed):
    """Every label is 0. The originals fail input 0, and each operator's two instances the inputs given."""
    wrong = {name: np.isin(np.arange(6), rows) * np.ones((2, 1), int) for name, rows in failed.items()}
    records = [MutantRecord(name, name, "scored", seconds=SECONDS[name]) for name in failed]
    return PredictionTable(np.zeros(6, int), 2, np.tile([1, 0, 0, 0, 0, 0], (originals, 1)), wrong, records)


def test_an_operator_is_judged_on_a_pick_made_without_it():
    """Input 1 exposes two operators. Only input 2 exposes `dear`, and no other operator would pick it."""
    chosen = select(table(cheap=[0, 1], fair=[0, 1], dear=[0, 2]), inputs=3)
    assert (chosen.rows.tolist(), chosen.score_when_selecting) == ([1, 2], 1)
    assert chosen.scores["selected"] == pytest.approx({"kept": 2 / 3, "all_operators": 2 / 3, "control": 0})
    assert chosen.scores["everything"]["kept"] == 1
    assert chosen.scores["random"]["kept"] == pytest.approx(2 / 6, abs=0.1)


def test_originals_that_judge_have_no_say_and_show_their_false_alarms():
    study = table(8, cheap=[1, 2], dear=[1, 2])
    study.originals[2, 2] = study.originals[1, 1] = 1
    chosen = select(study, inputs=1)
    assert (chosen.rows.tolist(), chosen.chosen_by) == ([2], [1, 3, 5, 7])
    assert chosen.scores["selected"]["control"] == 1 / 4


def test_a_candidate_that_is_listed_twice_is_picked_once():
    study = table(cheap=[1, 2], dear=[1, 2])
    assert select(study, inputs=2, candidates=np.array([1, 1, 2])).rows.tolist() == [1, 2]
    with pytest.raises(InputError, match="outside the pool"):
        select(study, inputs=2, candidates=np.array([1, 6]))


def test_the_time_budget_binds():
    study = table(cheap=[0], fair=[0, 1], dear=[0, 1])
    chosen = select(study, inputs=1, seconds=4)
    assert (chosen.operators, chosen.seconds) == (["fair"], 4)
    assert chosen.scores["selected"] == pytest.approx({"kept": 1 / 3, "all_operators": 2 / 3, "control": 0})
    with pytest.raises(InputError, match="cheapest takes 1 s"):
        select(study, inputs=1, seconds=0.5)


def test_a_named_score_is_the_one_kept():
    study = table(cheap=[1], dear=[1, 2])
    assert select(study, inputs=1, score="disagreement").rows.tolist() == [0]
    assert select(study, inputs=1, score="classes").scores["selected"]["kept"] == 1 / 2
    own = MutationScore(ThresholdRule(0.6), over_operators)
    assert select(study, inputs=2, score=own).score_when_selecting == 1 / 2


@pytest.mark.parametrize(
    ("study", "score", "message"),
    [
        (table(4, cheap=[1], dear=[1]), "detection", "at least three originals"),
        (table(cheap=[1]), "detection", "two operators"),
        (table(cheap=[0], dear=[0]), "detection", "nothing to select"),
        (table(cheap=[1], dear=[1]), "class", "no score 'class'"),
    ],
)
def test_what_cannot_be_judged_is_refused(study, score, message):
    with pytest.raises(InputError, match=message):
        select(study, inputs=1, score=score)


def test_the_greedy_cover_is_close_to_the_exact_optimum():
    labels, ratios = np.arange(12) % 3, []
    for seed in range(10):
        rng = np.random.default_rng(seed)
        wrong = rng.random((15, 12)) < rng.random((15, 1)) * 0.4
        pairs = [{(each, labels[row]) for each in np.flatnonzero(wrong[:, row])} for row in range(12)]
        rows = best_inputs(InputRule(per_class=True), labels[None], labels + wrong, labels, 4)
        best = max(len(set().union(*some)) for some in combinations(pairs, 4))
        ratios.append(len(set().union(*(pairs[row] for row in rows))) / best)
    assert 0.9 <= min(ratios) <= max(ratios) <= 1


def test_a_tenth_of_digits_detects_as_much_as_the_whole():
    scores = select(load_study("digits").table, inputs=71, candidates=np.arange(719)).scores
    assert scores["selected"]["kept"] > scores["everything"]["kept"] > scores["random"]["kept"]
