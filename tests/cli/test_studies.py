import json
import shutil

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from safetensors.torch import save_model

from adequacy.data import load_set
from adequacy.mutation import SCORES
from adequacy.proxies import proxy_names
from adequacy.studies import load_study


def test_the_demo_does_the_whole_job(demo):
    assert demo.json["trainings"]["reused"] == 0
    assert min(demo.json["accuracy"]) > 0.93
    rows = demo.json["correlations"]
    scopes = {"fixed_size", "all_sizes", "all_kinds"}
    assert {(r["protocol"], r["scope"]) for r in rows} == {("selection", scope) for scope in scopes}
    assert {row["proxy"] for row in rows} == set(proxy_names())
    for row in rows:
        assert (row["spearman"] is None) == bool(row["reason"])
        assert row["spearman"] is not None or row["interval"] is None
    for row in (row for row in rows if row["proxy"] in ("lscd", "gini") and row["score"] == "disagreement"):
        assert row["interval"][0] < row["spearman"] < row["interval"][1]
    clean, corner_cases = demo.json["assessment"]["sets"]
    assert corner_cases["accuracy"] < clean["accuracy"]
    assert clean["mutation_scores"][1]["value"] == pytest.approx(demo.json["scores"][1]["value"], abs=0.01)


def test_a_second_demo_resumes_and_says_so(demo, adequacy):
    shutil.copytree(demo.folder, "again")
    result = adequacy("demo", "--out", "again")
    assert result.status == 0
    assert "Resumed: 60 of 60" in result.out
    assert "Training" not in result.err
    assert "Would digits:test notice a worse model? It would catch" in result.err
    ending = result.out.partition("Report: again/report.html\n\n")[2].splitlines()
    assert ending[0].startswith("Would digits:test notice a worse model?")
    assert ending[-2].startswith("  A harmless retraining. Within noise")
    assert "Worse: " in ending[-1]


def test_the_demos_study_is_the_digits_preset(demo, adequacy):
    plan = json.loads(adequacy("study", "run", "digits", "--out", demo.folder, "--dry-run", "--json").out)
    assert (plan["trainings"], plan["pending"]) == (60, 0)
    more = adequacy("study", "run", "digits", "--out", demo.folder, "--dry-run", "--instances", 5)
    assert "13 of 73 trainings are still to do" in more.out


def test_the_report_is_rebuilt_from_the_study_file_alone(demo, adequacy, tmp_path):
    result = json.loads(adequacy("study", "report", demo.folder / "study.zip", "--out", "r", "--json").out)
    assert result["correlations"] == demo.json["correlations"]
    assert (tmp_path / "r/tables/correlations.csv").read_text().count("\n") == len(result["correlations"]) + 1
    assert (tmp_path / "r/figures/heat-map.pdf").read_bytes().startswith(b"%PDF")


def test_selected_inputs_are_a_set_that_the_mutants_score(demo, adequacy):
    chosen = json.loads(adequacy("select", demo.folder, "--inputs", 20, "--out", "chosen", "--json").out)
    assert chosen["scores"]["selected"]["kept"] > 1.5 * chosen["scores"]["random"]["kept"]
    originals, saved = load_study(demo.folder).table.originals, load_set("chosen")
    assert saved.metadata["chosen_by_2"].astype(int).tolist() == originals[3, chosen["rows"]].tolist()
    assert pd.read_csv("chosen/kept.csv").query("keep")["row"].tolist() == sorted(chosen["rows"])
    answer = f"The 20 selected inputs have a detection score of {chosen['scores']['selected']['kept']:.2f},"
    assert adequacy("select", demo.folder, "--inputs", 20, "--out", "chosen").out.startswith(answer)
    result = adequacy("assess", "--study", demo.folder, "--test", "chosen", "--proxies", "lscd", "--json")
    expected = SCORES["classes"](load_study(demo.folder).table, [np.array(chosen["rows"])])[0]
    assert json.loads(result.out)["sets"][0]["mutation_scores"][1]["value"] == pytest.approx(
        expected, abs=0.01
    )
    assert adequacy("select", demo.folder, "--inputs", 5, "--out", "chosen").status == 2
    assert len(load_set("chosen")) == 20


def test_other_peoples_files_in_the_output_folder_are_kept(demo, adequacy, tmp_path):
    (tmp_path / "mine/cat").mkdir(parents=True)
    Image.new("L", (8, 8)).save(tmp_path / "mine/cat/0.png")
    (tmp_path / "mine/report.html").write_text("my page")
    for command in (["study", "report", demo.folder], ["study", "run", "digits"], ["demo"]):
        assert "not written by adequacy" in adequacy(*command, "--out", "mine").err
    assert "has images in 'cat'" in adequacy("select", demo.folder, "--inputs", 5, "--out", "mine").err
    assert sorted(path.name for path in (tmp_path / "mine").iterdir()) == ["cat", "report.html"]
    assert "another study" in adequacy("study", "report", "mnist", "--out", demo.folder).err


def test_a_studys_original_takes_no_other_preprocessing(demo, adequacy):
    assert (
        "needs --weights"
        in adequacy("assess", "--study", demo.folder, "--test", "digits:test", "--mean", 0.1).err
    )


NAMES = ["<script>alert(1)", "=1+1", "[bold]x\x1b[31m"]
NET = """
from torch import nn

def build():
    print("building")
    return nn.Sequential(nn.AvgPool2d(4), nn.Flatten(), nn.Linear(49, 16), nn.ReLU(), nn.Linear(16, 3))
"""
STUDY = """
train = "train"
test = "test"
model = "net.py:build"
mutants = ["change_labels=0.5", "epochs=0.1", "dropout", "weight_fuzz=1e38"]
instances = 2
originals = 4
sets = 20
resamples = 10
corner_cases = 0

[recipe]
epochs = 10
batch_size = 32
learning_rate = 0.02
"""


def test_a_users_own_study_and_assessment(digits, adequacy, tmp_path):
    for split, images in zip(("train", "test"), digits, strict=True):
        for row in np.flatnonzero(images.labels < 3):
            folder = tmp_path / "project" / split / NAMES[images.labels[row]]
            folder.mkdir(parents=True, exist_ok=True)
            Image.fromarray(images.images[row, ..., 0]).save(folder / f"{row}.png")
    (tmp_path / "project/net.py").write_text(NET)
    (tmp_path / "project/mine.toml").write_text(STUDY)
    study = json.loads(adequacy("study", "run", "project/mine.toml", "--workers", 0, "--json").out)
    assert [mutant["status"] for mutant in study["mutants"]] == [
        "scored",
        "scored",
        "trivial",
        *["not applicable"] * 3,
    ]

    own = ["assess", "--study", "adequacy-out/mine", "--test", "project/test"]
    assert "network of your own" in adequacy(*own).err
    (tmp_path / "project/other.py").write_text(NET.replace("AvgPool2d", "MaxPool2d"))
    assert "not the network of the study" in adequacy(*own, "--model", "project/other.py:build").err
    result = adequacy(*own, "--model", "project/net.py:build", "--out", "o")
    assert f"{study['scores'][0]['value']:.3f}" in result.out
    assert "&lt;script&gt;alert(1)" in (tmp_path / "o/assessment.html").read_text()

    for name in NAMES:
        if name != NAMES[1]:
            shutil.rmtree(tmp_path / "project/test" / name)
    result = adequacy(*own, "--model", "project/net.py:build", "--proxies", "size")
    assert "no test image: <script>alert(1), [bold]x\\x1b[31m." in result.out


@pytest.fixture
def assess(digits_model, tmp_path):
    save_model(digits_model, tmp_path / "w.safetensors")
    model = ["--model", "adequacy.models:tiny_convnet", "--weights", "w.safetensors"]
    return ["assess", *model, "--train", "digits:train", "--test", "digits:test"]


def test_a_floor_makes_assess_a_ci_step(adequacy, assess):
    quick = [*assess, "--proxies", "error_rate", "--no-corruptions"]
    passed = adequacy(*quick, "--fail-under", "0.3", "--save-traces", "t", "--json")
    forecast = json.loads(passed.out)["sets"][0]["proxies"]["forecast_detection"]["interval"][0]
    assert (passed.status, 0.3 < forecast < 1) == (0, True)
    traces = ["assess", "--train", "t/train.npz", "--test", "t/test1.npz", "--proxies", "size"]
    failed = adequacy(*traces, "--fail-under", forecast + 1e-6, "--fail-under", "size=10")
    assert (failed.status, failed.out.count("Failed:")) == (1, 1)
    assert adequacy(*traces, "--fail-under", "60%").status == 2


def test_a_transform_from_a_file(adequacy, assess, tmp_path):
    (tmp_path / "prep.py").write_text(
        "from torchvision.transforms import ToTensor\nready = ToTensor()\ndef make(): return ready\n"
    )
    quick = [*assess, "--proxies", "lscd", "--no-corruptions", "--json"]
    runs = [
        adequacy(*quick, *more)
        for more in ([], ["--transform", "prep.py:ready"], ["--transform", "prep.py:make"])
    ]
    plain, *others = (json.loads(run.out)["sets"][0]["proxies"]["lscd"]["value"] for run in runs)
    assert others == pytest.approx([plain, plain])


def test_assess_scores_sets_side_by_side(adequacy, assess):
    test, train = json.loads(adequacy(*assess, "--test", "digits:train", "--json").out)["sets"]
    assert (test["size"], train["size"]) == (719, 1078)
    assert [warning["code"] for warning in train["warnings"]] == ["leak"]
    assert tuple(test["proxies"]) == proxy_names()
    assert test["proxies"]["error_rate"]["value"] == pytest.approx(1 - test["accuracy"])
    assert f"{test['proxies']['lscd']['value']:.4g} [" in adequacy(*assess, "--proxies", "lscd").out


@pytest.mark.parametrize(
    ("more", "message"),
    [
        (["--proxies", "lsdc"], "no proxy 'lsdc'"),
        (["--test", "absent"], "'absent' is not a file"),
        (["--mean", "half"], "not one number"),
        (["--mean", "50"], "Likely causes"),
        (["--device", "abacus"], "Device abacus"),
        (["--latent", "fc9"], "no layer 'fc9'"),
        (["--study", "absent"], "no finished study"),
    ],
)
def test_bad_input_is_one_message(adequacy, assess, more, message):
    result = adequacy(*assess, *more, "--json")
    assert (result.status, result.out) == (2, "")
    assert message in result.err
    assert "Traceback" not in result.err
