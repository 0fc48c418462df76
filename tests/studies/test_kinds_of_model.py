"""Studies from a short file: a text model, an estimator, the user's own code, and the paper's protocol."""

import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from saved_models import save_text_model, text_table

from adequacy.models import Recipe, tiny_convnet
from adequacy.studies import benchmark_proxies, load_study, preset, run_study

SMALL = "instances = 2\noriginals = 4\nsets = 20\nresamples = 10\n"
FOREST = """
from sklearn.ensemble import RandomForestClassifier

def build():
    return RandomForestClassifier(5)
"""
MINE = """
import numpy as np
from adequacy.mutation import operator

def lead(train, test):
    return FACTOR * np.mean(test.predictions != test.labels)

def broken(train, test):
    raise KeyError("oops")

@operator("data", 0.4)
def flip_first(examples, share, rng):
    first = np.arange(len(examples)) < share * len(examples)
    return examples.take(slice(None), np.where(first, 0, examples.targets))

FACTOR = 1
"""


def run(adequacy, *more):
    result = adequacy("study", "run", "mine.toml", "--json", *more)
    assert result.status == 0, result.err
    study = json.loads(result.out)
    return study, {each["name"]: each for each in study["mutants"]}, result.err


def test_a_text_model(adequacy, tmp_path):
    save_text_model(tmp_path / "bert")
    for seed, name in enumerate(("train", "test")):
        text_table(200, seed).to_csv(f"{name}.csv", index=False)
    (tmp_path / "mine.toml").write_text(
        f'train = "train.csv"\ntest = "test.csv"\nmodel = "bert"\n{SMALL}'
        'mutants = ["change_labels=0.5", "truncate_texts=serving", "swap_channels=serving"]\n'
        'proxies = ["lscd"]\nrecipe = { epochs = 8, batch_size = 32, learning_rate = 0.05 }'
    )
    study, mutants, said = run(adequacy, "--workers", 0)
    assert min(study["accuracy"]) > 0.8
    assert (study["kind"], study["pool"]["parts"]) == ("pretrained text model", {"clean": 200})
    assert mutants["swap_channels=serving"]["status"] == "not applicable"
    assert mutants["truncate_texts=serving"]["status"] == "scored"
    assert "computed once and cached" in said
    assert adequacy("study", "report", "adequacy-out/mine").status == 0
    assert run(adequacy, "--workers", 0)[0]["trainings"] == {"planned": 8, "reused": 8}


def test_an_estimator_with_ones_own_proxy_and_operator_on_workers(adequacy, tmp_path):
    for seed, name in enumerate(("train", "test")):
        rows = pd.DataFrame(np.random.default_rng(seed).normal(size=(400, 3)), columns=["a", "b", "c"])
        rows.assign(label=(rows.a + rows.b / 2 > 0).astype(int)).to_csv(f"{name}.csv", index=False)
    (tmp_path / "forest.py").write_text(FOREST)
    (tmp_path / "own.py").write_text(MINE)
    (tmp_path / "mine.toml").write_text(
        f'train = "train.csv"\ntest = "test.csv"\nmodel = "forest.py:build"\n{SMALL}'
        'mutants = ["drop_column=b", "swap_columns=a:c", "hyperparameter=max_depth:1", "epochs=0.5", '
        '"own.py:flip_first"]'
    )
    options = ["--proxies", "own.py:lead,own.py:broken,lscd", "--workers", 1]
    study, mutants, said = run(adequacy, *options)
    assert mutants["epochs=0.5"]["reason"] == "it is for networks"
    for name in ("drop_column=b", "swap_columns=a:c", "hyperparameter=max_depth:1", "flip_first=0.4"):
        assert mutants[name]["quality"] < min(study["accuracy"]) - 0.03, name
    assert "The proxy broken raised KeyError" in said
    assert "own.py" not in json.dumps(load_study("adequacy-out/mine").info)

    def spearman(study, proxy):
        return np.array([row["spearman"] for row in study["correlations"] if row["proxy"] == proxy], float)

    np.testing.assert_allclose(spearman(study, "lead"), spearman(study, "error_rate"))
    (tmp_path / "own.py").write_text(MINE.replace("FACTOR = 1", "FACTOR = -1"))
    edited = run(adequacy, *options)[0]
    np.testing.assert_allclose(spearman(edited, "lead"), -spearman(study, "lead"))
    assert edited["trainings"]["reused"] == edited["trainings"]["planned"]


def test_the_papers_protocol(adequacy, tmp_path):
    settings = replace(
        preset("paper-mnist"),
        train="digits:train",
        test="digits:test",
        network=tiny_convnet,
        recipe=Recipe(epochs=5, batch_size=64, learning_rate=0.01),
        mutants=("relabel_class=3:0.6", "delete_data=0.25", "resize_layer=-2:0.5", "learning_rate=1e-9"),
        proxies=("lscd", "lscd_relative", "dsc", "nc"),
        guides=("nc", "lscd"),
        corner_cases=40,
        resamples=10,
    )
    study = run_study(settings, tmp_path / "out", workers=0)
    points = study.results["paper_points"]
    assert "learning_rate=1e-09" not in set(points["mutant"])  # it has no centroid for most classes
    assert set(points["set"]) == {"clean", "fuzzed", "mixed"}
    assert set(study.results["varied_points"]["size"]) == {40}
    claims = study.results["claims"].set_index("claim")
    expected = points["lscd"].corr(points["disagreement"])
    assert claims["ours_all_points"]["LSCD correlates strongly"] == pytest.approx(expected)
    assert claims["verdict"]["LSC correlates weakly"] == "could not be tested"
    assert claims["verdict"]["LSCD is faster than DSC and LSC"] == "too little work to judge"

    def errors(train, test):
        return (test.predictions != test.labels).mean()

    found = benchmark_proxies(errors, [tmp_path / "out"], network=tiny_convnet).views
    own, twin = (found["correlation"][found["proxy"] == name].tolist() for name in ("errors", "error_rate"))
    assert own == pytest.approx(twin)
