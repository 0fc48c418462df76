import json
import runpy

import numpy as np
import pandas as pd
import pytest
from scipy.special import softmax
from sklearn.metrics import average_precision_score, recall_score, roc_auc_score

from adequacy.data import InputError
from adequacy.data.readers.cleaned_lists import FLAGS
from adequacy.gate import run_gate

GATE = {"baseline": "baseline.json", "compare": {"columns": ["site"]}}


@pytest.fixture
def borderline(project):
    """Makes the model lose the first `count` images of class 2, and no other."""
    project.save_images()
    images, rows = project.images.copy(), np.flatnonzero(project.labels == 2)
    images[rows] = np.stack([np.full(40, 100), np.zeros(40), 102 + 2 * np.arange(40)], 1)[:, None, None]
    arrays = dict(np.load(project.folder / "test.npz"))
    np.savez(project.folder / "test.npz", **arrays | {"images": images})
    assert project.failures(save=True, **GATE) == {}
    return lambda count: project.save_weights(np.diag(np.float32([12 * (1.01 + count / 50), 12, 12])))


def test_a_small_loss_passes_where_a_fixed_limit_fails(project, borderline):
    borderline(2)
    assert list(project.failures(slices={"max_drop": 0.03}, **GATE)) == ["accuracy by class"]
    check = project.run(**GATE)["compare"]
    assert "could have been missed" in check.message and "breaks 2 inputs" in check.message


def test_a_real_loss_fails_and_is_placed(project, borderline):
    borderline(18)
    check = project.run(**GATE)["compare"]
    worse = {row["group"]: row["now"] for row in check.rows if row["verdict"] == "worse"}
    assert not check.passed
    assert worse == pytest.approx({"total": 102 / 120, "class 2": 22 / 40, "site = north": 42 / 60})


def test_a_set_that_cannot_see_the_stated_loss_fails(project, borderline):
    failures = project.failures(**GATE | {"compare": {"max_smallest_drop": 0.001}})
    assert "could miss a loss of 0.1 points" in failures["compare"]


def test_it_needs_a_baseline_and_its_columns(project):
    assert project.run(**GATE)["compare"].blocked and not project.result.passed
    with pytest.raises(InputError, match="needs the key baseline"):
        project.run(compare={})
    with pytest.raises(InputError, match="no metadata column 'patient'"):
        project.run(**GATE | {"compare": {"groups": "patient"}})


def test_a_margin_and_a_level_change_the_verdict(project, borderline):
    borderline(5)  # the paired test's p is 1 / 32
    assert list(project.failures(baseline="baseline.json")) == ["compare"]
    for keys in ({"level": 0.01}, {"margin": 0.04}):
        assert project.failures(baseline="baseline.json", compare=keys) == {}


def test_copies_of_training_inputs_do_not_lift_a_model_over_its_floor(project):
    project.save_images(shown=np.r_[(project.labels[:9] + 1) % 3, project.labels[9:]])
    np.savez(project.folder / "train.npz", images=project.images[30:], labels=project.labels[30:])
    slices = {"min_accuracy": 0.9, "min_count": 10}
    assert project.failures(slices=slices) == {}  # 37 of 40 in each class
    assert "is 70.0%" in project.failures(slices=slices, train="train.npz")["accuracy by class"]


def test_a_row_keeps_its_number_where_leaked_ones_are_left_out(project):
    np.savez(project.folder / "train.npz", images=project.images[:90], labels=project.labels[:90])
    relation = {"version": 1, "severity": 5, "max_distance": 0, "min_share": 1}
    certificates = {"radius": 0.35, "min_share": 1, "inputs": 2}
    checks = project.run(train="train.npz", relations={"fog": relation}, certificates=certificates)
    rows = [*(row["image"] for row in checks["relation fog"].rows), *project.result.counterexamples]
    assert len(rows) == 7 and min(rows) >= 90


SERVE = """
import numpy as np

def model(spread, seed, order=1):
    def score(rows):
        z = rows.x + spread * np.sin(1e3 * (seed + 1) * rows.x) - 2
        return np.c_[-z, z][:, ::order]
    return score

good, worse, turned = model(0.2, 0), model(3, 0), model(0.2, 0, -1)
constant = lambda rows: [[2, -2]] * len(rows)
unlucky, seed1, seed2, seed3, seed4 = map(model, (1.2, 0.9, 0.5, 1.3, 0.7), range(1, 6))
"""


class Fraud:
    """A table with one fraud in eight, and functions that serve models of it."""

    def __init__(self, folder):
        rng, self.folder = np.random.default_rng(0), folder
        self.labels = (np.arange(800) % 8 == 0).astype(int)
        x = (3 * self.labels + rng.normal(size=800)).round(4)
        self.rows = pd.DataFrame({"x": x, "label": np.array(["honest", "fraud"])[self.labels]})
        self.rows.to_csv(folder / "test.csv", index=False)
        (folder / "serve.py").write_text(SERVE)
        self.models = runpy.run_path(str(folder / "serve.py"))

    def scores(self, name):
        return softmax(self.models[name](self.rows), axis=1)[:, 1]

    def save_table(self, name, file):
        scores = self.scores(name)
        self.rows[["label"]].assign(prob_fraud=scores, prob_honest=1 - scores).to_csv(
            self.folder / file, index=False
        )

    def run(self, name, save=False, classes=("honest", "fraud"), test="test.csv", more="", **compare):
        keys = "".join(f"compare.{key} = {json.dumps(value)}\n" for key, value in compare.items())
        (self.folder / "gate.toml").write_text(
            f'test = "{test}"\nbaseline = "b.json"\nclasses = {json.dumps(classes)}\n'
            f'artifact.function = "serve.py:{name}"\n{keys}{more}'
        )
        return {check.name: check for check in run_gate(self.folder / "gate.toml", save_baseline=save).checks}

    def answers(self, name):
        return np.where(self.scores(name) > 0.5, "fraud", "honest")

    def pick(self, picked, *choosers):
        """Write the list of a set that these models picked, and return the keys for it."""
        flags = dict.fromkeys(FLAGS) | {"row": self.rows.index, "keep": picked}
        record = {f"chosen_by_{n}": self.answers(name) for n, name in enumerate(choosers, 1)}
        self.rows.assign(**flags, **record).to_csv(self.folder / "kept.csv", index=False)
        return {"test": "kept.csv", "metric": "accuracy"}

    def roles(self):
        return [run["role"] for run in json.loads((self.folder / "b.json").read_text())["runs"]]


@pytest.fixture
def fraud(tmp_path):
    return Fraud(tmp_path)


AUC, RESEEDS = {"metric": "roc_auc"}, [f"serve.py:seed{n}" for n in range(1, 5)]


def test_the_metric_decides_the_comparison_the_floors_and_chance(fraud):
    fraud.run("good", save=True, metric="f1")
    assert "lacks the scores" in fraud.run("worse", **AUC)["baseline"].message
    fraud.run("good", save=True, **AUC)
    checks = fraud.run("worse", more="slices.floors = {average_precision = 0.8, log_loss = 9}", **AUC)
    expected = [roc_auc_score(fraud.labels, fraud.scores(name)) for name in ("good", "worse")]
    assert [checks["compare"].rows[0][key] for key in ("baseline", "now")] == pytest.approx(expected)
    floor = checks["average precision by test set"]
    assert floor.rows[0]["average precision"] == pytest.approx(
        average_precision_score(fraud.labels, fraud.scores("worse"))
    )
    assert [name for name, check in checks.items() if not check.passed] == [
        "compare",
        "average precision by test set",
    ]
    assert "chance reaches 0.5" in fraud.run("constant", **AUC)["outputs"].message
    assert fraud.run("turned", classes=("fraud", "honest"), **AUC)["compare"].rows[0]["change from"] == 0
    with pytest.raises(InputError, match="run adequacy compare"):
        fraud.run("good", metric="rmse")


def test_the_baseline_keeps_reseeds_and_hands_on_their_spread(fraud):
    fraud.run("good", save=True, **AUC)
    assert not fraud.run("unlucky", **AUC)["compare"].passed
    saving = fraud.run("good", save=True, reseeds=RESEEDS, **AUC)["compare"].message
    assert "references on average" in saving
    assert fraud.run("unlucky", **AUC)["compare"].passed and not fraud.run("worse", **AUC)["compare"].passed
    fraud.run("unlucky", save=True, reseeds=RESEEDS, **AUC)
    assert fraud.roles() == ["noise_from"] * 5
    stale = fraud.run("unlucky", reseeds=RESEEDS, **AUC)["compare"].message
    assert "references on average" not in stale and "measured with" in stale


def test_a_threshold_gives_the_classes_of_both_models_and_of_the_floors(fraud):
    keys = {"metric": "recall", "threshold": 0.1, "more": "slices.floors = {recall = 0.9}"}
    assert all(check.passed for check in fraud.run("good", save=True, **keys).values())
    checks = fraud.run("worse", **keys)
    old, new = (recall_score(fraud.labels, fraud.scores(name) >= 0.1) for name in ("good", "worse"))
    assert new != recall_score(fraud.labels, fraud.scores("worse") >= 0.5)
    assert [checks["compare"].rows[0][key] for key in ("baseline", "now")] == pytest.approx([old, new])
    assert checks["recall by test set"].rows[0]["recall"] == pytest.approx(new)
    assert not checks["compare"].passed and not checks["recall by test set"].passed


def test_a_floor_is_for_its_own_positive_class(fraud):
    more = 'slices = {positive = "fraud", floors = {recall = 0.95}}'
    floor = fraud.run("good", save=True, metric="f1", positive="honest", more=more)["recall by test set"]
    assert floor.rows[0]["recall"] == pytest.approx(recall_score(fraud.labels, fraud.scores("good") > 0.5))
    assert not floor.passed
    with pytest.raises(InputError, match="threshold is for one class"):
        fraud.run("good", metric="f1", positive="honest", threshold=0.1, more=more)


def test_a_limit_beyond_the_metrics_range_is_refused(fraud):
    with pytest.raises(InputError, match="metric's own units"):
        fraud.run("good", save=True, margin=2, **AUC)
    with pytest.raises(InputError, match="could not fail"):
        fraud.run("good", save=True, more="slices.floors = {brier = 5}", **AUC)


def test_runs_of_an_earlier_recipe_excuse_only_a_loss_of_their_size(fraud):
    fraud.run("good", save=True, **AUC)
    lent = AUC | {"noise_from": RESEEDS}
    check = fraud.run("unlucky", **lent)["compare"]
    assert check.passed and not fraud.run("worse", **lent)["compare"].passed
    assert check.rows[0]["baseline"] == pytest.approx(roc_auc_score(fraud.labels, fraud.scores("good")))


def test_a_reseed_that_the_new_recipe_overwrote_is_no_reference(fraud):
    fraud.save_table("seed2", "seed.csv")
    fraud.run("good", save=True, reseeds=["seed.csv"], **AUC)
    fraud.save_table("worse", "seed.csv")
    with pytest.raises(InputError, match=r"seed\.csv has changed.*off the list"):
        fraud.run("seed3", reseeds=["seed.csv"], **AUC)


def test_a_run_keeps_its_role_when_other_code_in_its_file_changes(fraud):
    fraud.run("good", save=True, reseeds=RESEEDS, **AUC)
    fraud.run("unlucky", save=True, reseeds=RESEEDS, **AUC)
    (fraud.folder / "serve.py").write_text(SERVE + "later = model(0.3, 9)")
    fraud.run("later", save=True, reseeds=RESEEDS, **AUC)
    assert fraud.roles() == ["noise_from"] * 5


def test_a_run_of_an_earlier_release_never_returns_as_a_reseed(fraud):
    fraud.run("good", save=True, reseeds=RESEEDS[:2], **AUC)
    fraud.run("seed4", save=True, reseeds=RESEEDS[:2], **AUC)
    fraud.run("seed4", save=True, reseeds=RESEEDS[:3], **AUC)
    assert fraud.roles() == ["noise_from"] * 3 + ["reseeds"]
    for _ in range(2):
        fraud.run("good", save=True, reseeds=RESEEDS[:3], **AUC)
        assert sorted(fraud.roles()) == ["noise_from"] * 2 + ["superseded"] * 3


def test_a_picked_set_needs_a_run_that_did_not_pick_it(fraud):
    fraud.rows[["label"]].assign(prediction=fraud.answers("seed2")).to_csv(
        fraud.folder / "seed2.csv", index=False
    )
    picked = np.abs(fraud.rows.x - 2) < 1.5
    kept = fraud.pick(picked, "good")
    with pytest.raises(InputError, match="chosen with the answers of the baseline"):
        fraud.run("good", save=True, **kept)
    assert fraud.run("good", save=True, reseeds=["seed2.csv"], **kept)["compare"].passed
    right = (fraud.scores("seed2") > 0.5) == fraud.labels
    assert fraud.run("seed1", **kept)["compare"].rows[0]["baseline"] == pytest.approx(right[picked].mean())


def test_a_set_of_an_artifacts_mistakes_neither_blames_it_nor_judges_it_against_others(fraud):
    kept = fraud.pick((fraud.answers("good") != fraud.rows.label) | (fraud.rows.index < 10), "good")
    assert fraud.run("good", save=True, reseeds=RESEEDS[:1], **kept)["outputs"].passed
    (fraud.folder / "b.json").unlink()
    fraud.run("turned", save=True, **kept)  # it is right wherever the other is wrong
    with pytest.raises(InputError, match="chosen with the answers of this artifact"):
        fraud.run("good", **kept)


def test_the_rows_that_were_not_picked_tell_a_chooser_from_a_fresh_run(fraud):
    easy = (fraud.rows.x - 2).abs() > 1.4  # on these, every model but the worse one answers alike
    kept = fraud.pick(easy & (fraud.answers("good") == fraud.rows.label), "good", "seed1")
    checks = fraud.run("good", save=True, reseeds=["serve.py:seed2"], **kept)
    assert "the references are only seed2" in checks["baseline"].message.replace("serve.py:", "")
    assert [fraud.run(name, **kept)["compare"].passed for name in ("seed3", "worse")] == [True, False]
    with pytest.raises(InputError, match="chosen with the answers of this artifact"):
        fraud.run("seed1", **kept)  # which makes no mistake on the picked rows


@pytest.mark.parametrize("choosers", [["worse"], []])
def test_a_baseline_that_is_always_wrong_is_saved_and_only_its_reseeds_count(fraud, choosers):
    picked = fraud.answers("worse") != fraud.rows.label
    kept = fraud.pick(picked, *choosers)
    assert all(check.passed for check in fraud.run("worse", save=True, reseeds=RESEEDS[1:2], **kept).values())
    right = (fraud.answers("seed2") == fraud.rows.label)[picked].mean()
    same, worse = (fraud.run(name, **kept)["compare"] for name in ("seed4", "constant"))
    assert same.passed and same.rows[0]["baseline"] == pytest.approx(right)
    assert worse.rows[0]["baseline"] == pytest.approx(right) and not worse.passed
