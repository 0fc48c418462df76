"""The inputs to keep or to add, and the record of the runs that chose them."""

import json

import numpy as np
import pandas as pd
import pytest

from adequacy import assess
from adequacy.data import InputError, Trace
from adequacy.proxies.additions import best_inputs

COUNT, NAMES = 3000, np.array(["ant", "bee", "007"])
LABELS, EASE = np.arange(COUNT) % 3, np.random.default_rng(0).normal(3, 2, COUNT)


def run(seed, fault=0.0, noise=0.3):
    """Every run finds the same inputs easy, and a fault takes from every margin."""
    leads = EASE - fault + np.random.default_rng(seed).normal(0, noise, COUNT)
    logits = np.eye(3)[LABELS] * leads[:, None] - np.eye(3)[(LABELS + 1) % 3]
    return pd.DataFrame(logits, columns=NAMES).add_prefix("logit_").assign(label=NAMES[LABELS])


def saved(**runs):
    for name, table in runs.items():
        table.to_csv(f"{name}.csv", index=False)


def test_the_narrowest_margins_that_every_run_gets_right():
    leads, classes = np.array([-3, 0.01, 0.4, 0.6, 0.9, 8, 9, 30]), np.array([0] * 7 + [1])
    trace, allowed = Trace(np.eye(2)[classes] * leads[:, None], classes), np.ones(8, bool)
    reseed = np.where(np.arange(8) == 3, 1, classes)
    assert best_inputs(trace, classes, allowed, 4, [reseed]).tolist() == [2, 7, 1, 4]
    assert best_inputs(trace, classes, allowed, 1).tolist() == [4]  # alone, it keeps clear of the boundary
    assert best_inputs(trace, classes, leads > 5, 9).tolist() == [5, 7, 6]


def test_a_kept_tenth_catches_a_fault_and_is_never_judged_against_its_choosers(adequacy):
    saved(old=run(1), a=run(2), b=run(3), fresh=run(4), other=run(5), fine=run(6), faulty=run(7, fault=0.5))
    options = ["--test", "old.csv", "--reseed", "a.csv", "--reseed", "b.csv", "--keep", "300", "--out", "out"]
    assert "no longer the accuracy in the field" in adequacy("assess", *options).out
    kept = pd.read_csv("out/kept.csv")
    assert (kept["row"].tolist(), kept["keep"].sum()) == (list(range(COUNT)), 300)

    def compared(new, *reseeds):
        files = [f"{name}.csv" for name in ("old", new, *reseeds)]
        return adequacy("compare", *files[:2], "--cleaned", "out/kept.csv", "--reseed", *files[2:])

    refused = compared("fine", "a", "b")
    assert refused.status == 2
    assert "held back" in refused.err
    assert [compared(new, "a", "fresh", "other").status for new in ("fine", "faulty")] == [0, 1]

    alone, measured = (
        json.loads(adequacy("assess", "--test", "out/kept.csv", *more, "--json").out)["sets"][0]
        for more in ([], ["--reseed", "fresh.csv", "--reseed", "other.csv"])
    )
    assert (alone["size"], alone["sensitivity"]["smallest_drop"]) == (300, None)
    assert (measured["sensitivity"]["reseeds"], measured["sensitivity"]["value"] < 1) == (1, True)


def test_a_fresh_run_that_is_perfect_on_the_kept_rows_is_no_chooser(adequacy):
    saved(old=run(1, noise=0.05), fresh=run(2, noise=0.05), new=run(3, noise=0.05))
    adequacy("assess", "--test", "old.csv", "--keep", "100", "--out", "out")
    statuses = [
        adequacy("compare", name, "new.csv", "--cleaned", "out/kept.csv").status
        for name in ("old.csv", "fresh.csv")
    ]
    assert statuses == [2, 0]


def test_thin_classes_are_named_and_impossible_picks_refused():
    (found,) = assess(test=run(1), keep=60).sets
    sizes = found.kept.table.query("keep")["label"].value_counts().to_dict()
    assert found.kept.thin_classes == {name: size for name, size in sizes.items() if size < 35} != {}
    with pytest.raises(InputError, match="must be less"):
        assess(test=run(1), keep=COUNT)
    with pytest.raises(InputError, match="scores"):
        assess(test=pd.DataFrame({"label": LABELS, "prediction": LABELS}), keep=60)


def test_the_enlarged_list_is_labelled_and_read_back(adequacy):
    whole = run(1)
    saved(test=whole[:200], pool=whole[150:].drop(columns="label"))
    options = ["--test", "test.csv", "--pool", "pool.csv", "--add", "50", "--out", "out", "--json"]
    gain = json.loads(adequacy("assess", *options).out)["sets"][0]["enlarged"]
    assert gain["after"] > gain["before"]
    listed = pd.read_csv("out/enlarged.csv", dtype={"label": str, "prediction": str, "chosen_by_1": str})
    rows = 150 + listed["pool_row"][200:].to_numpy(int)
    assert (len(listed), rows.min() >= 200) == (250, True)  # the pool's first 50 are in the set already
    listed.loc[200:, "label"] = NAMES[LABELS[rows]]
    saved(labelled=listed)
    assert json.loads(adequacy("assess", "--test", "labelled.csv", "--json").out)["sets"][0]["size"] == 250
