import hashlib
import json
import runpy
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest

PREPARE = Path(__file__).resolve().parents[2] / "examples/gate/prepare.py"


@pytest.fixture(scope="module")
def example(tmp_path_factory):
    folder = tmp_path_factory.mktemp("gate")
    runpy.run_path(str(PREPARE))["main"](folder)
    return folder


def test_the_good_artifact_passes(adequacy, example):
    result = adequacy("gate", example / "good.toml", "--json", "--out", "out")
    data = json.loads(result.out)
    assert (result.status, data["passed"]) == (0, True)
    assert data == json.loads(Path("out/gate.json").read_text())
    kinds = {check["name"].split()[0] for check in data["checks"] if check["passed"]}
    assert kinds >= {"repeatability", "relation", "mutants", "accuracy", "fairness", "adequacy"}
    sha256 = hashlib.sha256((example / "int8.onnx").read_bytes()).hexdigest()
    assert all(sha256 in Path("out", name).read_text() for name in ("gate.json", "junit.xml", "gate.html"))
    assert ElementTree.parse("out/junit.xml").find(".//failure") is None


@pytest.mark.parametrize(
    ("name", "cause"),
    [("bad-preprocessing", "preprocessing.divide_by was 255"), ("bad-class", "class 7 (100.0% to")],
)
def test_a_bad_artifact_fails_with_the_cause_named(adequacy, example, name, cause):
    result = adequacy("gate", example / f"{name}.toml")
    assert result.status == 1 and cause in result.out
    out = Path(f"adequacy-out/gate-{name}")
    suite = ElementTree.parse(out / "junit.xml").find("testsuite")
    failures = [failure.text for failure in suite.iter("failure")]
    assert len(failures) == int(suite.get("failures")) and any(cause in text for text in failures)
    assert cause in (out / "gate.html").read_text()


def test_group_names_stay_text(adequacy, example):
    arrays = dict(np.load(example / "test.npz"))
    groups = np.full(len(arrays["labels"]), "<script>\x1b[2J\x01\uffff")
    np.savez("set.npz", images=arrays["images"], labels=arrays["labels"], group=groups)
    Path("gate.toml").write_text(
        f"test = 'set.npz'\nartifact.onnx = '{example / 'damaged.onnx'}'\npreprocessing.crop = 24\n"
        "slices = {columns = ['group'], min_accuracy = 1}"
    )
    result = adequacy("gate", "gate.toml", "--out", "out")
    assert result.status == 1 and "\x1b" not in result.out
    failure = ElementTree.parse("out/junit.xml").find(".//testcase[@name='accuracy by group']/failure")
    assert r"<script>\x1b[2J\x01\uffff" in failure.get("message")
    assert "<script>" not in Path("out/gate.html").read_text()


def test_bad_input_is_status_2_and_writes_nothing(adequacy):
    result = adequacy("gate", "absent.toml")
    assert result.status == 2 and "absent.toml" in result.err and not list(Path().iterdir())


def test_a_change_is_shown_on_a_pass_and_no_report_outlives_its_run(adequacy, example):
    start = (example / "good.toml").read_text().partition("[repeatability]")[0]
    relations = "[retired]\nrotation = 'x'\njpeg = 'x'\nbrightness = 'x'"
    (example / "other.toml").write_text(start.replace("mean = 0.3", "mean = 0.31") + relations)
    result = adequacy("gate", example / "other.toml", "--out", "out")
    shown = [result.out, *(Path("out", name).read_text() for name in ("junit.xml", "gate.html"))]
    assert result.status == 0 and all("preprocessing.mean was 0.3 and is 0.31" in text for text in shown)
    assert adequacy("gate", "absent.toml", "--out", "out").status == 2 and not list(Path("out").iterdir())
