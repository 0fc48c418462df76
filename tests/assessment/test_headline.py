"""`assess` from a table of predictions, and the decision that it leads with."""

import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import torch
from scipy.special import softmax
from simulated_models import Recipe

from adequacy import assess
from adequacy.assessment import measure_sensitivity
from adequacy.data import InputError
from adequacy.models import Tracer, tiny_convnet

NAMES = ["ant", "bee", "cow"]


def table(recipe, **metadata):
    names = np.array(NAMES)
    columns = {"id": np.arange(len(recipe.labels)), "label": names[recipe.labels]}
    return pd.DataFrame(columns | {"prediction": names[recipe.train()]} | metadata)


def table_of(trace, features=False):
    columns = {f"logit_{n}": column for n, column in enumerate(trace.logits.T)}
    columns |= {f"feature_{n}": column for n, column in enumerate(trace.features.T)} if features else {}
    return pd.DataFrame({"label": trace.labels} | columns)


def test_a_table_of_classes_gives_the_headline_and_says_what_each_proxy_lacks():
    predictions = table(Recipe(900, classes=3))
    (found,) = assess(test=predictions).sets
    assert found.accuracy == (predictions["label"] == predictions["prediction"]).mean()
    expected = measure_sensitivity(predictions["label"], predictions["prediction"])
    assert found.verdict[:3] == expected.sentences[:3]
    assert found.proxies["error_rate"].value == pytest.approx(1 - found.accuracy)
    for name in ("gini", "confidence", "forecast_detection"):
        assert "prob_CLASS" in found.proxies[name].reason
    assert "--train" in found.proxies["lscd"].reason
    assert all((score.value is None) == bool(score.reason) for score in found.proxies.values())


def test_tables_give_what_the_model_gives(digits, digits_model):
    names = ["lscd", "dsa", "gini", "forecast_classes"]
    direct = assess(digits_model, *digits, proxies=names, corruptions=False)
    train, test = (table_of(Tracer(digits_model)(each), features=True) for each in digits)
    tabled = assess(None, train, test, proxies=names)
    assert tabled.table["value"].tolist() == pytest.approx(direct.table["value"].tolist(), rel=1e-4)
    assert tabled.sets[0].sensitivity.smallest_drop == direct.sets[0].sensitivity.smallest_drop


def test_tables_need_no_torch(tmp_path):
    logits = np.random.default_rng(0).normal(size=(600, 3)) + 3 * np.eye(3)[np.arange(600) % 3]
    scores = pd.DataFrame(softmax(logits, axis=1), columns=[f"prob_{name}" for name in NAMES])
    scores.assign(label=NAMES * 200)[:300].to_csv(tmp_path / "train.csv", index=False)
    scores.assign(label=NAMES * 200)[270:].to_csv(tmp_path / "test.csv", index=False)
    (tmp_path / "torch.py").write_text("raise ModuleNotFoundError(name='torch')")
    options = "--test test.csv --train train.csv --keep 50 --out report"
    command = [sys.executable, "-m", "adequacy", "assess", *options.split()]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    assert "30 of 330 inputs (9.09%) are exact copies" in result.stdout
    page = (tmp_path / "report/assessment.html").read_text()
    assert ("four times in five" in page, "lscd" in page, "kmnc" in page) == (True, True, False)


def test_reseeds_are_matched_by_id_and_measure_the_noise(adequacy):
    recipe = Recipe(900, classes=3)
    old, *reseeds = (table(recipe) for _ in range(3))
    old.to_csv("old.csv", index=False)
    for place, each in enumerate(reseeds):
        each.sample(frac=1, random_state=place).to_csv(f"{place}.csv", index=False)
    result = adequacy("assess", "--test", "old.csv", "--reseed", "0.csv", "--reseed", "1.csv", "--json")
    found = json.loads(result.out)["sets"][0]["sensitivity"]
    expected = measure_sensitivity(old["label"], old["prediction"], [each["prediction"] for each in reseeds])
    assert (found["measured"], found["noise"]) == (True, pytest.approx(expected.noise))


def test_a_reseed_may_be_a_model(digits, digits_model):
    other = tiny_convnet()
    other.load_state_dict(digits_model.state_dict())
    other.fc2.bias.data += torch.linspace(-2, 2, 10)
    options = {"proxies": "size", "corruptions": False}
    by_model, by_answers = (
        assess(digits_model, test=digits[1], reseeds=[reseed], **options).sets[0].sensitivity
        for reseed in (other, Tracer(other)(digits[1]).predictions)
    )
    assert (by_model.reseeds, by_model.noise) == (1, by_answers.noise)
    with pytest.raises(InputError, match="no table of predictions"):
        assess(test=table(Recipe(90, classes=3)), reseeds=[other])


def test_groups_are_counted_and_not_rows():
    recipe = Recipe(300, classes=3, copies=8)
    predictions = table(recipe, patient=recipe.groups)
    by_row, by_patient = (assess(test=predictions, groups=each).sets[0] for each in ("", None))
    assert by_patient.sensitivity.groups == 300
    assert any("'patient'" in line and "300 groups" in line for line in by_patient.verdict)
    assert by_patient.sensitivity.smallest_drop > 1.5 * by_row.sensitivity.smallest_drop
    with pytest.raises(InputError, match=r"no column 'speaker'.*patient"):
        assess(test=predictions, groups="speaker")


def test_a_group_of_copies_narrows_no_interval():
    rng = np.random.default_rng(0)
    labels = rng.integers(3, size=300)
    logits = rng.normal(size=(300, 3)) + np.eye(3)[labels]
    once = pd.DataFrame(logits).add_prefix("logit_").assign(label=labels, patient=range(300))
    sets = (once, None), (pd.concat([once] * 9), "patient"), (pd.concat([once] * 9), "")
    widths = []
    for rows, groups in sets:
        assessed = assess(test=rows, groups=groups, proxies=["gini", "error_rate"]).sets[0]
        intervals = [assessed.proxies[name].interval for name in ("gini", "error_rate")]
        widths.append(np.ptp([*intervals, *(each["interval"] for each in assessed.classes)], axis=1))
    assert widths[1] == pytest.approx(widths[0], rel=0.12)
    assert widths[2] == pytest.approx(widths[0] / 3, rel=0.12)


@pytest.mark.parametrize(
    ("limit", "status"), [("smallest_drop=0.2", 0), ("0.005", 1), ("noise=0.0001", 1), ("smallest_drop=2", 2)]
)
def test_the_headline_is_a_gate(adequacy, limit, status):
    table(Recipe(900, classes=3)).to_csv("old.csv", index=False)
    assert adequacy("assess", "--test", "old.csv", "--fail-over", limit).status == status


def test_a_set_too_small_to_decide_fails_the_gate(adequacy):
    table(Recipe(6, classes=3)).to_csv("old.csv", index=False)
    result = adequacy("assess", "--test", "old.csv", "--fail-over", "0.5")
    assert result.status == 1
    assert "smallest_drop has no value" in result.out
