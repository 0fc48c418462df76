"""`compare` on the tables of teams that gate on something else than accuracy, or have no labels."""

import json
import re
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics

SIZE = 600


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def run(adequacy):
    def compare(old, new, *options):
        for name, columns in (("old.csv", old), ("new.csv", new)):
            pd.DataFrame(columns).to_csv(name, index=False)
        result = adequacy("compare", "old.csv", "new.csv", "--json", *options)
        result.data = json.loads(result.out or "{}")
        return result

    return compare


@pytest.fixture
def fraud(rng):
    """The labels, and a good and a poor model's probabilities."""
    true = rng.random(SIZE) < 0.15
    return true, *(1 / (1 + np.exp(2 - rng.normal(lead * true))) for lead in (3, 1))


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        (("--metric", "roc_auc"), metrics.roc_auc_score),
        (("--metric", "log_loss"), metrics.log_loss),
        (("--metric", "f1", "--threshold", "0.3"), lambda true, score: metrics.f1_score(true, score >= 0.3)),
    ],
)
def test_one_score_for_two_classes(run, fraud, options, expected):
    true, old, new = fraud
    names = np.where(true, "fraud", "honest")
    for tables, more in (
        ([{"y_true": true, "score": each} for each in (old, new)], ()),
        ([{"label": names, "score": each} for each in (old, new)], ("--positive", "fraud")),
        ([{"label": names, "prob_fraud": old}, {"score": new}], ()),
        ([{"label": names, "prob_fraud": old}, {"prob_honest": 1 - new, "prob_fraud": new}], ()),
    ):
        found = run(*tables, *options, *more).data
        assert found["verdict"] == "worse"
        assert (found["old"], found["new"]) == pytest.approx((expected(true, old), expected(true, new)))


def test_a_regression_by_name_and_by_the_users_function(run, rng):
    true = rng.normal(50, 10, SIZE)
    old, new = ({"target": true, "prediction": rng.normal(true, error)} for error in (2, 3))
    Path("own.py").write_text("def loss(true, said):\n    return abs(true - said).mean()\n")
    for options in (("mae",), ("own.py:loss", "--lower-is-better")):
        found = run(old, new, "--metric", *options).data
        assert found["verdict"] == "worse"
        assert found["new"] == pytest.approx(metrics.mean_absolute_error(true, new["prediction"]))
    assert "--metric mae" in run(old, new).err
    assert "differ in 600 of their labels" in run(old, new | {"target": true + 1}, "--metric", "mae").err


def test_several_labels_meet_by_name(run, rng):
    true = rng.random((SIZE, 3)) < 0.3
    old, new = (rng.random((SIZE, 3)) * noise + true * (1 - noise) for noise in (0.6, 0.9))
    tables = [
        pd.DataFrame(np.c_[true, each], columns=[f"{a}_{b}" for a in ("label", "prob") for b in "abc"])
        for each in (old, new)
    ]
    found = run(tables[0], tables[1].iloc[:, ::-1], "--metric", "average_precision").data
    assert found["new"] == pytest.approx(metrics.average_precision_score(true, new))


def test_own_scores_with_weights(run, rng):
    words = rng.integers(3, 30, SIZE)
    old, new = ({"score": rng.binomial(words, rate) / words, "words": words} for rate in (0.1, 0.15))
    found = run(old, new, "--metric", "score", "--weights", "words", "--lower-is-better").data
    assert (found["verdict"], found["new"]) == ("worse", pytest.approx(new["score"] @ words / words.sum()))
    assert "--metric score" in run(old, new).err


def test_samples_are_repeats_of_a_question(run, rng):
    keys = {"id": np.repeat(range(100), 6), "sample": np.tile(range(6), 100)}
    old, new = (pd.DataFrame(keys | {"score": rng.random(SIZE) < rate}) for rate in (0.7, 0.5))
    new = new.sample(frac=0.95, random_state=0)
    found = run(old, new, "--metric", "score").data
    assert (found["size"], found["retrained"], found["noise_source"]) == (100, False, "measured")
    assert found["new"] == pytest.approx(new.groupby("id")["score"].mean().mean())
    assert "the id '0' is also that of" in run(old.drop(columns="sample"), new, "--metric", "score").err


@pytest.fixture
def pool(rng):
    """The labels, and the tables without them of a model and of one that lost 10 points."""
    true, names = rng.integers(0, 3, 2000), np.array(["ant", "bee", "cow"])
    keys = {"id": [f"{row:05}" for row in range(2000)], "text": [f"={row}" for row in range(2000)]}
    answers = ((true + (rng.random(2000) < rate)) % 3 for rate in (0.05, 0.15))
    return names[true], *(pd.DataFrame(keys | {"prediction": names[each]}) for each in answers)


def test_a_set_that_changed_is_compared_on_request(run, pool):
    labels, old, new = pool
    tables = old.assign(label=labels)[100:], new[:-50]
    assert "--shared" in run(*tables).err
    found = run(*tables, "--shared").data
    assert found["size"] == 1850
    assert "left out 50 of old.csv, 100 of new.csv" in " ".join(found["sources"])


def test_the_share_of_changed_answers(run, pool):
    labels, old, new = pool
    share = (old["prediction"] != new["prediction"]).mean()
    assert run(old, new).data["changed"] == pytest.approx(share)
    assert [run(old, new, "--max-changed", most).status for most in (0.1, 0.3)] == [1, 0]
    better = run(new.assign(label=labels), old, "--max-changed", 0.1)
    assert (better.status, better.data["changed"]) == (1, share)
    assert better.data["comparison"]["verdict"] == "better"
    assert "the label is missing" in run(old.assign(label=None), new).err
    assert "new.csv, line 2: the label is missing" in run(old, new.assign(label=[None, *labels[1:]])).err
    assert "--label-column" in run(old.assign(species=labels), new).err


def test_a_queue_is_read_back_half_done_as_a_spreadsheet_saves_it(run, pool):
    labels, old, new = pool
    assert run(old, new, "--to-label", 300, "--out", "out").status == 0
    queue = pd.read_csv("out/to_label.csv")
    assert list(queue) == ["id", "text", "label"]
    assert (old["prediction"] != new["prediction"])[queue["id"]].all()
    queue["label"] = pd.Series(np.char.title(labels[queue["id"]]))[:150]
    queue.sort_values("id").to_csv("done.csv", sep=";", index=False, encoding="utf-8-sig")
    found = run(old, new, "--labels", "done.csv").data
    truth = (new["prediction"] == labels).mean() - (old["prediction"] == labels).mean()
    assert (found["verdict"], found["size"]) == ("worse", 2000)
    assert found["interval"][0] < truth < found["interval"][1]
    assert not found["notes"]
    queue[7:].to_csv("later.csv", index=False)
    assert run(old, new, "--labels", "later.csv").data["notes"][0].startswith("7 inputs of the queue were")
    assert "but accuracy" in run(old, new, "--labels", "done.csv", "--metric", "f1").err


def test_a_queue_of_which_one_class_was_skipped_gets_no_verdict(run, pool, rng):
    labels, old, new = pool
    run(old, new, "--to-label", 300, "--out", "out")
    queue = pd.read_csv("out/to_label.csv")
    true = pd.Series(labels[queue["id"]])
    queue.assign(label=true.mask(true == true[0])).to_csv("biased.csv", index=False)
    assert "mostly of certain classes" in run(old, new, "--labels", "biased.csv").err
    queue.assign(label=true.mask(rng.random(len(true)) < 0.4)).to_csv("random.csv", index=False)
    assert run(old, new, "--labels", "random.csv").data["verdict"] == "worse"


def test_the_manuals_lines_read_real_logs(shared, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    logs = shared / "reference/eval-logs"
    shutil.copy(min(logs.glob("lm_eval/gsm8k_pair/samples*")), "samples.jsonl")
    shutil.copy(logs / "inspect/log_streaming.eval", "log.eval")
    manual, tables = (Path(__file__).parents[2] / "docs/data.md").read_text(), []
    for block in re.findall(r"(?s)```python\n(.*?)```", manual):
        exec(block, {})
        tables.append(pd.read_csv("old.csv").to_dict("list"))
    assert (tables[0]["id"], tables[0]["score"][0]) == ([16, 17, 18], 1)
    assert tables[1] == {"id": [2, 2, 1, 1], "sample": [2, 1, 1, 2], "score": [1, 1, 0, 1]}


def test_a_score_of_the_other_class_gets_no_verdict(run, fraud):
    true, old, new = fraud
    tables = [{"label": 1 * true, "score": each} for each in (old, new)]
    assert "Which class are they for" in run(*tables, "--metric", "recall", "--positive", "0").err
    inverted = [each | {"score": -each["score"]} for each in tables]
    assert "Which class are they for" in run(*inverted, "--metric", "roc_auc").err
    assert run(tables[0], inverted[1], "--metric", "roc_auc").data["verdict"] == "worse"
    titled = [{"label": 1 * true, "prob_1": each} for each in (old, new)]
    found = run(*titled, "--metric", "recall", "--positive", "0").data
    assert found["old"] == pytest.approx(metrics.recall_score(true, old > 0.5, pos_label=0))


def test_changed_answers_are_counted_at_the_positive_classs_threshold(run, fraud):
    _, old, new = fraud
    tables = [{"prob_fraud": each, "prob_honest": 1 - each} for each in (old, new)]
    found = run(*tables, "--max-changed", 0.5, "--positive", "fraud", "--threshold", 0.2).data
    assert found["changed"] == pytest.approx(np.mean((old >= 0.2) != (new >= 0.2)))


def test_reordered_rows_meet_by_a_saved_index_or_any_distinct_column(adequacy, run, rng):
    old = pd.DataFrame({"score": rng.random(SIZE)})
    new = (old - 0.005).sort_values("score")
    old.to_csv("old.csv")
    new.to_csv("new.csv")
    new.to_parquet("new.parquet")
    for name in ("new.csv", "new.parquet"):
        found = json.loads(adequacy("compare", "old.csv", name, "--metric", "score", "--json").out)
        assert (found["broken"], found["mended"], found["slices"]) == (SIZE, 0, [])
    tables = [each.assign(utt=each.index.map("u{}".format), rank=each["score"].rank()) for each in (old, new)]
    for counted in ({}, {"id": range(SIZE)}):
        found = run(*(each.assign(**counted) for each in tables), "--metric", "score").data
        assert (found["broken"], found["sources"][2]) == (SIZE, "Rows were paired by 'utt'.")


@pytest.mark.parametrize("options", [("--metric", "score"), ("--max-changed", 0.01)])
def test_an_index_that_was_reset_in_one_file_pairs_no_rows(adequacy, rng, options):
    answers = (
        {"score": rng.random(SIZE)} if "score" in options else {"prediction": rng.integers(5, size=SIZE)}
    )
    old = pd.DataFrame(answers).sample(frac=1, random_state=0)
    old.to_csv("old.csv")
    old.reset_index(drop=True).to_csv("new.csv")
    result = adequacy("compare", "old.csv", "new.csv", *options)
    assert (result.status, "Was an index reset" in result.err) == (2, True)


@pytest.mark.parametrize("way", ["columns", "split", "saved twice", "repeating"])
def test_rows_in_another_order_are_never_paired_by_it(adequacy, rng, way):
    old = pd.DataFrame({"score": rng.random(SIZE)})
    names = ["old.json", "new.json"] if way in ("columns", "split") else ["old.csv", "new.csv"]
    for table, name in zip((old, (old - 0.005).sort_values("score")), names, strict=True):
        if way == "repeating":
            table.set_axis(table.index % 60).to_csv(name)
        elif way == "saved twice":
            table.to_csv(name)
            pd.read_csv(name).to_csv(name)
        else:
            table.to_json(name, orient=way)
    result = adequacy("compare", *names, "--metric", "score", "--json")
    if way == "repeating":
        assert "not in the same order" in result.err
    else:
        assert json.loads(result.out)["broken"] == SIZE


@pytest.mark.parametrize(
    ("rows", "is_refused"),
    [("987;a\n1.510;a\n", True), ("2.125;0,5\n1.510;0,5\n", True), ("2.125;a\n1.510;a\n", False)],
)
def test_a_point_that_may_mark_the_thousands_is_named(adequacy, rows, is_refused):
    Path("old.csv").write_text("score;other\n" + rows * 15)
    result = adequacy("compare", "old.csv", "old.csv", "--metric", "score")
    assert (result.status, "may mark the thousands" in result.err) == (2 * is_refused, is_refused)


def test_samples_must_have_the_same_labels(run, rng):
    old = {"id": np.repeat(range(100), 6), "sample": np.tile(range(6), 100), "label": "A"}
    old["prediction"] = rng.choice(["A", "B"], SIZE)
    assert run(old, old).data["new"] == pytest.approx(np.mean(old["prediction"] == "A"))
    relabelled = old | {"label": np.where(old["id"] == 7, "B", "A")}
    assert "id 7: 'A' and 'B'" in run(old, relabelled).err
    assert "needs a column 'id'" in run(old, {"label": ["A", "B"], "prediction": "A"}).err
