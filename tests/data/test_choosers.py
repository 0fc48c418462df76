import numpy as np
import pandas as pd
import pytest

from adequacy.data import InputError
from adequacy.data.choosers import chooser_record, fresh_runs, refuse_judging_a_chooser


def run(seed):
    """Right on all but a few of 2,000 inputs."""
    wrong = np.random.default_rng(seed).random(2000) < 0.02
    return np.array(["cat", "dog", "007"])[(np.arange(2000) + wrong) % 3]


def test_a_run_is_known_after_sorting_thinning_respelling_and_one_changed_tie():
    rows = np.random.default_rng(0).permutation(2000)[:1500]
    record = chooser_record([run(0), run(1)]).iloc[rows].replace({"007": "7"})
    again = run(0)[rows]
    again[0] = "cat" if again[0] != "cat" else "dog"
    fresh, note = fresh_runs({"old": again, "a": run(2)[rows], "b": run(1)[rows]}, record)
    assert fresh == ["a"]
    assert "old, b" in note


def test_the_choosers_alone_are_refused_with_the_way_out():
    with pytest.raises(InputError, match="held back"):
        fresh_runs({"old": run(0)}, chooser_record([run(0), run(1)]))


def test_a_recipe_without_noise_has_a_way_out():
    assert fresh_runs({"old": run(0), "again": run(0)}, chooser_record([run(0)]))[0] == ["again"]


def test_a_new_model_that_chose_the_set_is_known_by_its_mistakes():
    labels, record = np.array(["cat", "dog", "007"])[np.arange(2000) % 3], chooser_record([run(0)])
    with pytest.raises(InputError, match="answers of new"):
        refuse_judging_a_chooser("new", run(0), [run(1)], labels, record)
    refuse_judging_a_chooser("fresh", run(2), [run(1)], labels, record)
    refuse_judging_a_chooser("without noise", run(0), [run(0)], labels, record)
    refuse_judging_a_chooser("only as right", labels, [run(1)], labels, chooser_record([labels]))


def test_an_ordinary_set_keeps_every_run():
    assert fresh_runs({"old": run(0)}, pd.DataFrame(index=range(2000))) == (["old"], None)


def test_a_chooser_with_few_mistakes_is_known_by_repeating_all_of_them():
    labels = np.array(["cat", "dog"])[np.arange(5000) % 2]
    chooser, fresh = labels.copy(), labels.copy()
    chooser[[0, 2, 4]], fresh[[0, 2, 6]] = "dog", "dog"
    with pytest.raises(InputError, match="answers of new"):
        refuse_judging_a_chooser("new", chooser, [fresh], labels, chooser_record([chooser]))
    refuse_judging_a_chooser("fresh", fresh, [labels], labels, chooser_record([chooser]))
