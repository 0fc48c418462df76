import runpy
import sys
from functools import partial
from pathlib import Path

from adequacy import studies
from adequacy.studies.settings_file import read_settings

EXAMPLES = Path(__file__).resolve().parents[1] / "examples"


def test_the_regression_example(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "argv", ["diabetes.py", str(tmp_path)])
    monkeypatch.setattr(
        studies, "run_mutants", partial(studies.run_mutants, instances=3, originals=4, workers=0)
    )
    result = runpy.run_path(str(EXAMPLES / "diabetes.py"))
    table = result["table"]
    assert not table.with_status("failed")
    assert {mutant.operator for mutant in table.with_status("not applicable")} >= {
        "overlap_classes",
        "remove_batch_norm",
    }
    scores = result["mutation_scores"](table, scores=result["scores"]).set_index("score")
    assert 0 <= scores.loc["disagreement", "control"] < scores.loc["disagreement", "value"] < 1


def test_the_fashion_study_file_reads():
    settings = read_settings(EXAMPLES / "fashion/study.toml")
    assert (settings.train, settings.network()[-1].out_features) == (
        str(EXAMPLES / "fashion/images/train"),
        10,
    )
