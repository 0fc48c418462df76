"""Tables, retrieval and speech: the examples, and bad input to them."""

import hashlib
import json
import runpy
import shutil
import sys
from pathlib import Path

import pandas as pd
import pytest

from adequacy.data import InputError
from adequacy.gate import run_gate

EXAMPLES = Path(__file__).parents[2] / "examples/gate"


@pytest.fixture(scope="module")
def prepared(tmp_path_factory):
    folder = tmp_path_factory.mktemp("gates")
    for kind in ("tabular", "retrieval", "speech"):
        with pytest.MonkeyPatch.context() as patch:
            patch.syspath_prepend(EXAMPLES / kind)
            runpy.run_path(str(EXAMPLES / kind / "prepare.py"))["main"](folder / kind)
            sys.modules.pop("serve", None)
    return folder


@pytest.fixture
def edited(prepared, tmp_path):
    """Run a copy of an example's good file, with one text replaced."""

    def run(kind, old="", new=""):
        if not (tmp_path / kind).exists():
            shutil.copytree(prepared / kind, tmp_path / kind)
        text = (prepared / kind / "good.toml").read_text()
        assert old in text
        (tmp_path / kind / "good.toml").write_text(text.replace(old, new, 1))
        return run_gate(tmp_path / kind / "good.toml")

    return run


def failures(result):
    return {check.name: check for check in result.checks if not (check.passed or check.blocked)}


@pytest.mark.parametrize(
    ("kind", "causes", "caught"),
    [
        (
            "tabular",
            {"relation more-income", "monotonic income"},
            {"disable_feature", "swap_columns", "skip_scaling"},
        ),
        ("retrieval", {"relation reorder_documents"}, {"truncated_index", "stale_index"}),
        ("speech", {"relation gain"}, {"wrong_sample_rate"}),
    ],
)
def test_the_good_file_passes_and_the_bad_one_names_its_cause(prepared, kind, causes, caught):
    good, bad = (run_gate(prepared / kind / f"{name}.toml") for name in ("good", "bad"))
    assert good.passed
    (mutants,) = (check for check in good.checks if check.name == "mutants")
    assert {row["mutant"] for row in mutants.rows if row["status"] == "caught"} >= caught
    assert set(failures(bad)) - {"compare"} == causes
    assert all(failures(bad)[name].rows for name in causes)  # the worst examples
    assert bad.changes and good.artifact["served_sha256"] != bad.artifact["served_sha256"]
    assert (
        kind != "retrieval" or good.artifact["sha256"] != bad.artifact["sha256"]
    )  # two functions of one file


def test_the_page_is_evidence_for_an_audit(prepared, adequacy, tmp_path):
    assert adequacy("gate", prepared / "tabular/bad.toml", "--out", "out").status == 1
    page = (tmp_path / "out/gate.html").read_text()
    sha256 = hashlib.sha256((prepared / "tabular/bad.onnx").read_bytes()).hexdigest()
    for text in (
        sha256,
        "Credit risk team",
        "never falls as income rises",
        "not checked",
        "The artifact was",
    ):
        assert text in page


@pytest.mark.parametrize(
    ("kind", "old", "new", "message"),
    [
        ("tabular", '["income"]', '["salary"]', "no column 'salary'"),
        ("tabular", '["branch_code", "form_code"]', '["debt", "debt"]', "changes no row"),
        ("tabular", 'protected = ["sex"]', 'protected = ["income"]', "protected attribute 'income'"),
        ("tabular", "income = [10, 200]", "income = [10, 10]", "could not fail"),
        ("tabular", 'change = "noise"', 'change = "typos"', "is for texts, not rows"),
        ("speech", "sample_rate = 8000", "sample_rate = 16000", "another sample rate"),
        ("speech", "[0.92, 1.08]", "[1, 1]", "changes no clip"),
        ("retrieval", "max_rank_shift = 2", "max_rank_shift = 10", "could not fail"),
        ("retrieval", '"card-renew-old"', '"lost"', "no document"),
        ("retrieval", "min_overlap = 0.6", "max_distance = 0.6", "max_rank_shift or min_overlap"),
    ],
)
def test_bad_input_is_an_error_and_never_a_pass(edited, kind, old, new, message):
    with pytest.raises(InputError, match=message):
        edited(kind, old, new)


def test_a_looser_bound_needs_a_new_version(edited):
    assert set(failures(edited("speech", "[-30, 6]", "[-3, 6]"))) == {"relation history"}
    assert edited("speech", "version = 1\nrange = [-30, 6]", "version = 2\nrange = [-3, 6]").passed


def test_a_forbidden_region_that_is_entered_gives_its_row(edited):
    (row,) = failures(edited("tabular", "debt = [60, 90]", "debt = [0, 90]"))["forbidden heavy-debt"].rows
    assert (row["status"], row["its score"] > 0.5, 10 <= row["income"] <= 25) == ("falsified", True, True)


def test_the_files_that_a_function_reads_are_in_the_hash(edited, tmp_path):
    edited("retrieval")
    with (tmp_path / "retrieval/serve.py").open("a") as code:
        code.write("\nfrom pathlib import Path\nSTOP = Path(__file__).with_name('stop.txt').read_text()\n")
    hashes = set()
    for words in ("the", "the", "a"):
        (tmp_path / "retrieval/stop.txt").write_text(words)
        hashes.add(edited("retrieval").artifact["sha256"])
    assert len(hashes) == 2
    assert "These files are new or differ: serve.py, stop.txt." in edited("retrieval").changes


def test_the_hash_of_an_estimator_covers_what_its_code_reads(tmp_path):
    (tmp_path / "fit.py").write_text(
        "import pathlib, pandas, sklearn.tree\n"
        "def model():\n"
        "    rows = pandas.read_csv(pathlib.Path(__file__).with_name('rows.csv'))\n"
        "    return sklearn.tree.DecisionTreeClassifier().fit(rows[['x']], rows.label)\n"
    )
    (tmp_path / "gate.toml").write_text('test = "rows.csv"\nartifact.model = "fit.py:model"')
    hashes = set()
    for count in (5, 5, 6):
        (tmp_path / "rows.csv").write_text("x,label\n" + "1,0\n2,1\n" * count)
        hashes.add(run_gate(tmp_path / "gate.toml").artifact["sha256"])
    assert len(hashes) == 2


def test_a_text_model_with_built_in_relations_a_function_and_pairs(tmp_path):
    texts = pd.DataFrame({"text": ["very good indeed", "rather poor really"] * 20, "label": [1, 0] * 20})
    texts.assign(text=texts.text + [f" {n}" for n in range(40)]).to_csv(tmp_path / "test.csv", index=False)
    (tmp_path / "pairs.csv").write_text("text,same\ngood film,good movie\ngood film,fine film\n")
    (tmp_path / "serve.py").write_text(
        "def score(texts): return [[0, 9] if 'good' in text else [9, 0] for text in texts]\n"
        "def shout(texts): return [text + '!' for text in texts]\n"
    )
    changes = {
        "case": "",
        "spacing": "",
        "own": 'function = "serve.py:shout"',
        "listed": 'pairs = "pairs.csv"',
    }
    (tmp_path / "gate.toml").write_text(
        'test = "test.csv"\nartifact.function = "serve.py:score"\n'
        + "".join(
            f"[relations.{name}]\nversion = 1\nmax_distance = 0.1\nmin_share = 0.9\n{key}\n"
            for name, key in changes.items()
        )
    )
    failed = failures(run_gate(tmp_path / "gate.toml"))
    assert set(failed) == {"relation case", "relation listed"}
    assert all("50.0% of the texts" in check.message for check in failed.values())
    assert [row["after"] for row in failed["relation listed"].rows] == ["fine film"]
    for header in ("qid1,qid2,text,same\n1,2,good film,fine film", "qid1,qid2\n1,2"):
        (tmp_path / "pairs.csv").write_text(header)
        with pytest.raises(InputError, match="exactly two"):
            run_gate(tmp_path / "gate.toml")


def test_a_search_that_finds_nothing_fails(edited, tmp_path):
    edited("retrieval")
    (tmp_path / "retrieval/serve.py").write_text("def search(questions, _): return [['x']] * len(questions)")
    assert "No relevant document is ever found" in failures(edited("retrieval"))["outputs"].message
    (tmp_path / "retrieval/serve.py").write_text("def search(asked, rows): return [rows.id[:9]] * len(asked)")
    assert "ignores the question" in failures(edited("retrieval"))["outputs"].message


@pytest.mark.parametrize("version", [2, 3])
def test_a_column_may_be_added_to_a_table(tmp_path, version):
    rows = pd.DataFrame({"x": range(-20, 20), "y": 1, "label": [0] * 20 + [1] * 20})
    rows.to_csv(tmp_path / "test.csv", index=False)
    (tmp_path / "serve.py").write_text("def score(rows): return [[-x, x + 1] for x in rows.x]")
    gate, saved = tmp_path / "gate.toml", tmp_path / "baseline.json"
    gate.write_text('test = "test.csv"\nbaseline = "baseline.json"\nartifact.function = "serve.py:score"')
    assert run_gate(gate, save_baseline=True).passed
    if version == 2:
        saved.write_text(json.dumps(json.loads(saved.read_text()) | {"version": 2, "columns": None}))
    rows.insert(1, "region", "north")
    rows.to_csv(tmp_path / "test.csv", index=False)
    assert run_gate(gate).passed
    rows.assign(y=2).to_csv(tmp_path / "test.csv", index=False)
    assert "other rows" in failures(run_gate(gate))["baseline"].message
