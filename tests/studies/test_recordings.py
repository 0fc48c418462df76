"""The recorded studies, and the commands that use them."""

import json
from pathlib import Path

import numpy as np
import pytest

from adequacy.models import Tracer
from adequacy.mutation import mutation_scores
from adequacy.studies import load_study
from adequacy.studies.paper_protocol import kept_points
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


@pytest.mark.parametrize("name", ["mnist", "gtsrb", "cifar10"])
def test_a_renewed_recording_keeps_its_tables(name):
    study = load_study(name)
    assert {"paper_points", "ceilings", "by_kind", "comparisons"} <= set(study.results)
    assert set(study.correlations["protocol"]) == {"selection", "paper"}
    assert study.original().state_dict().keys() == study.original_weights.keys()


@pytest.mark.parametrize("name", ["paper-mnist", "paper-gtsrb", "paper-cifar10"])
def test_a_recording_of_the_paper_bears_out_its_figure_and_the_manual(name):
    study = load_study(name)
    rows = study.correlations.query("scope == 'pooled'").set_index("proxy")
    assert rows["n"][["lscd", "lscd_relative", "dsc", "lsc", "mdsc", "nc", "kmnc", "nbc"]].min() >= 120
    points = study.results["paper_points"]
    kept = points[kept_points(points, "lscd")]
    found = kept["lscd"].corr(kept["disagreement"])
    assert study.results["claims"]["ours"][0] == pytest.approx(found)
    shown = "{:.2f} [{:.2f}, {:.2f}]".format(found, *rows["pearson_interval"]["lscd"])
    assert shown in (Path(__file__).parents[2] / "docs/paper.md").read_text()


def test_the_papers_report_sets_their_figure_beside_ours(adequacy, tmp_path):
    result = adequacy("study", "report", "paper-gtsrb", "--out", "r")
    assert "and the paper has 0.98" in result.out.partition("The claims")[0]
    assert "trains for 4 epochs" in (tmp_path / "r/report.html").read_text()
    assert (tmp_path / "r/figures/paper-protocol.pdf").read_bytes().startswith(b"%PDF")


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
    assert "estimator (adult)" in adequacy("proxies").out


def test_ones_own_proxy_ranks_as_its_built_in_twin(adequacy, tmp_path):
    (tmp_path / "mine.py").write_text("def count(train, test): return len(test)\ndef flat(*_): return 1")
    found = json.loads(adequacy("benchmark", "mine.py:count,mine.py:flat", "--json").out)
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
    assert "no recording 'minst'" in adequacy("benchmark", "mine.py:count", "--recordings", "minst").err
