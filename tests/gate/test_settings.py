import sys

import pytest

from adequacy.data import InputError

RELATION = {"version": 1, "severity": 1, "max_distance": 0.1, "min_share": 0.9}
FAIR = {"columns": ["site"], "positive_class": 0}


@pytest.mark.parametrize(
    ("tables", "message"),
    [
        ({"slice": {"min_accuracy": 0.9}}, "Did you mean slices"),
        ({"slices": {"min_acuracy": 0.9}}, "Did you mean min_accuracy"),
        ({"slices": {"min_accuracy": 90}}, "less than or equal to 1"),
        ({"slices": {"min_accuracy": 0}}, "greater than 0"),
        ({"slices": {"max_drop": 1}, "baseline": "b.json"}, "less than 1"),
        ({"slices": {"max_drop": 0}}, "need the key baseline"),
        ({"slices": {}}, "could not fail"),
        ({"slices": {"min_accuracy": 0.9, "columns": ["Site"]}}, "no metadata column 'Site'. It has: 'site'"),
        ({"fairness": FAIR}, "could not fail"),
        ({"fairness": FAIR | {"positive_class": 3, "max_odds_gap": 0}}, "positive_class is 3"),
        ({"relations": {"jpg": RELATION}}, "no corruption 'jpg'"),
        ({"relations": {"jpeg": RELATION | {"max_distance": 1}}}, "less than 1"),
        ({"relations": {"jpeg": RELATION}, "retired": {"jpeg": "why"}}, "both in force"),
        ({"retired": {"jpeg": " "}}, "retired.jpeg"),
        ({"mutants": {"min_score": 1, "require": ["dropout"]}}, "dropout_on"),
        ({"adequacy": {"lscd": 1}}, "need the key train"),
        ({"adequacy": {"lscd": 0}, "train": "test.npz"}, "could not fail"),
        ({"adequacy": {"lcsd": 1}, "train": "test.npz"}, "no proxy 'lcsd'"),
        ({"repeatability": {"flake_budget": 0.1}}, "samples above 1"),
        ({"artifact": {"weights": "net.safetensors"}}, "Only model takes weights"),
        ({"artifact": {"onnx": "net.py"}}, "cannot be loaded as an ONNX model"),
        ({"preprocessing": {"crop": 7}}, "images are 6×6"),
        ({"preprocessing": {"mean": [0.5, 0.5]}}, "one per channel"),
        ({"preprocessing": {"function": "net.py:preprocess", "crop": 4}}, "no other key"),
        ({"baseline": "b.json", "compare": {"new_reseeds": ["a.onnx"]}}, "could hide its loss"),
        ({"relations": {"blur": {"version": 1, "same_class": True, "min_share": 1}}}, "names no change"),
        ({"save": True}, "name its file first"),
    ],
)
def test_a_gate_that_cannot_work_is_refused(project, tables, message):
    with pytest.raises(InputError, match=message):
        project.run(**tables)


def test_only_a_gate_that_needs_the_extra_asks_for_it(project, monkeypatch):
    artifact = project.save_onnx()
    for name in ("onnx", "onnxruntime", "fairlearn.metrics"):
        monkeypatch.setitem(sys.modules, name, None)
    assert project.failures(slices={"min_accuracy": 1}) == {}
    for tables in ({"artifact": artifact}, {"fairness": FAIR | {"max_odds_gap": 0}}):
        with pytest.raises(InputError, match=r"pip install '\.\[gate\]'"):
            project.run(**tables)
