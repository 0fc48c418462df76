"""The recorded studies, and the commands that use them."""

import json
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from adequacy.models import Tracer
from adequacy.mutation import mutation_scores
from adequacy.studies import load_study
from adequacy.studies.claims import judged_again
from adequacy.studies.paper_statistics import kept_points
from adequacy.studies.recordings import RECORDINGS, record, records

SAMPLES = Path(__file__).parents[1] / "release/samples"
SELECTION = ["digits", "mnist", "gtsrb", "cifar10", "flowers", "banking77", "adult"]


def assert_consistent(study):
    """The stored scores follow from the stored predictions, and the correlations from the points."""
    stored = study.results["scores"].set_index("score")["value"].astype(float)
    again = mutation_scores(study.table, np.arange(study.info["test"]["size"])).set_index("score")["value"]
    np.testing.assert_allclose(again[stored.index].astype(float), stored)
    points = study.results["points"].query("scope == 'fixed_size'")
    row = study.correlations.query("scope == 'fixed_size' and proxy == 'lscd' and score == 'classes'")
    assert row["spearman"].item() == pytest.approx(points["lscd"].corr(points["classes"], method="spearman"))


@pytest.mark.parametrize("version", [1, 2])
def test_each_format_version_opens(adequacy, version):
    assert_consistent(load_study(SAMPLES / f"study-v{version}.zip"))
    assert adequacy("study", "report", SAMPLES / f"study-v{version}.zip").status == 0


@pytest.mark.parametrize("name", SELECTION)
def test_a_recording_is_whole(name):
    study = load_study(name)
    assert_consistent(study)
    assert (RECORDINGS / f"{name}.zip").stat().st_size <= 5e6
    assert len(study.table.originals) >= 30
    assert len(study.table.with_status("scored")) >= 10
    assert records()[name] == json.loads(json.dumps(record(study.info, study.results)))
    assert records()[name]["detection"]["reliability"] > 0.5


@pytest.mark.parametrize("name", ["paper-mnist", "paper-gtsrb", "paper-cifar10"])
def test_a_recording_of_the_paper_bears_out_its_figure(name):
    study = load_study(name)
    rows = study.correlations.query("scope == 'pooled'").set_index("proxy")
    assert rows["n"][["lscd", "lscd_relative", "dsc", "lsc", "mdsc", "nc", "kmnc", "nbc"]].min() >= 120
    points = study.results["paper_points"]
    kept = points[kept_points(points, "lscd")]
    found = kept["lscd"].corr(kept["disagreement"])
    assert study.results["claims"]["ours"][0] == pytest.approx(found)


def test_the_papers_report_needs_no_torch_and_is_fit_for_a_paper(tmp_path):
    code = "import sys; from adequacy.cli import main\n"
    code += "try: main(['study', 'report', 'paper-gtsrb', '--out', 'r'])\n"
    code += "finally: print('heavy:', *{'torch', 'torchvision', 'cv2', 'albumentations'} & set(sys.modules))"
    out = subprocess.run([sys.executable, "-c", code], cwd=tmp_path, capture_output=True, text=True).stdout
    assert "and the paper has 0.98" in out.partition("The claims")[0]
    assert out.endswith("heavy:\n")
    page = (tmp_path / "r/report.html").read_text()
    assert "trains for 12 epochs" in page
    assert load_study("paper-gtsrb").info["test"]["digest"] in page
    figure = (tmp_path / "r/figures/paper-protocol.pdf").read_bytes()
    assert (b"/FontFile2" in figure, b"/Type3" in figure) == (True, False)
    assert "lscd\\_relative & 0.98 [0.97, 0.99]" in (tmp_path / "r/tables/paper.tex").read_text()
    assert "lscd_dropped" in (tmp_path / "r/tables/paper_points.csv").read_text()


def test_a_stored_study_of_the_paper_is_judged_again_from_its_points():
    study = load_study("paper-mnist")
    measured = study.results["varied_points"][["mutant", "set", "disagreement", "lscd"]]
    with_small = pd.concat([measured, measured.assign(set="small nc", lscd=0.0)])
    older = {"correlations": study.correlations[["protocol", "proxy"]], "varied_points": with_small}
    info = study.info | {"settings": study.info["settings"] | {"resamples": 2}}
    again = judged_again(replace(study, info=info, results=study.results | older))
    assert again.results["claims"]["ours_all_points"][0] == pytest.approx(
        study.results["claims"]["ours_all_points"][0]
    )


def test_the_mnist_recording_matches_the_real_images(mnist):
    study = load_study("mnist")
    pool = study.pool(*mnist)
    assert "changed" not in set(pool.metadata["part"])
    predictions = Tracer(study.original())(pool.take(slice(None, None, 10))).predictions
    assert (predictions == study.table.originals[0, ::10]).mean() > 0.999


def test_the_table_by_kind_of_model(adequacy):
    choices = {row["recording"]: row for row in json.loads(adequacy("proxies", "--json").out)["choices"]}
    assert list(choices) == SELECTION
    rows = load_study("adult").correlations.query("scope == 'all_kinds' and score == 'detection'")
    assert max(choices["adult"]["spearman"], choices["adult"]["baseline_spearman"]) == pytest.approx(
        rows["spearman"].max(), abs=1e-4
    )
    assert "among ordinary sets of one size" in adequacy("proxies").out


def test_ones_own_proxy_ranks_as_its_built_in_twin(adequacy, tmp_path):
    (tmp_path / "mine.py").write_text("def count(train, test): return len(test)\ndef flat(*_): return 1")
    found = json.loads(adequacy("benchmark", "mine.py:count,mine.py:flat", "--out", "b", "--json").out)
    rows = {row["proxy"]: row for row in found["table"]}
    assert rows["count"]["spearman"] == pytest.approx(rows["size"]["spearman"], abs=0.02)
    assert rows["count"]["interval"] == pytest.approx(rows["size"]["interval"], abs=0.08)
    assert (rows["count"]["role"], rows["size"]["role"], rows["flat"]["rank"]) == (
        "yours",
        "free baseline",
        None,
    )
    assert list(found["unused"]) == SELECTION[1:]
    assert "It is published at" in found["unused"]["mnist"]  # and was not downloaded
    assert "adequacy study run gtsrb" in found["unused"]["gtsrb"]  # whose download has other pixels
    written = pd.read_csv(tmp_path / "b/benchmark.csv").query("proxy == 'count'").set_index("view")
    assert written["correlation"].isna().tolist() == [False, True, True]  # size says nothing at equal size
    assert written["lead_over_lscd"].iloc[0] == pytest.approx(
        rows["count"]["spearman"] - rows["lscd"]["spearman"]
    )
    assert 0.01 < written["p_against_lscd"].iloc[0] < 1
    assert (tmp_path / "b/figures/digits.pdf").is_file()
    assert "not one of the recorded" in adequacy("benchmark", "mine.py:count", "--recordings", "minst").err
