"""What users stored with a release opens, whole. The samples were written by 25c1280 and by 0e00e0e."""

import json
import shutil
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from adequacy.data import load_set, read_predictions
from adequacy.data.traced_sets import load_trace
from adequacy.execution.store import PREDICTIONS, WEIGHTS
from adequacy.gate.baseline import read_baseline
from adequacy.studies import load_study, run_study
from adequacy.studies.paper_protocol import MEASUREMENTS
from adequacy.studies.run import dry_run
from adequacy.studies.settings_file import read_settings

SAMPLES = Path(__file__).parent / "samples"


def test_set():
    images = load_set(SAMPLES / "image-set-v1.npz")
    assert images.digest == "09b9ca94ef9f6840c407c18728d1cad3"
    assert (images.class_names, list(images.metadata), images.edition) == (
        ("a", "b"),
        ["severity", "note"],
        "sample",
    )


def test_trace():
    traced = load_trace(SAMPLES / "trace-v1.npz", "sample")
    assert (traced.class_names, traced.origin) == (("a", "b"), "551e54b4081c01295986e1f7d989840a")
    assert (traced.trace.features.shape, list(traced.trace.neurons)) == ((40, 4), ["tanh1"])


def test_trace_with_signatures():
    traced, stored = load_trace(SAMPLES / "trace-v2.npz", "sample"), dict(np.load(SAMPLES / "trace-v2.npz"))
    header = json.loads(str(stored.pop("adequacy")))
    read = vars(traced) | {name: getattr(traced.trace, name) for name in ("logits", "labels", "features")}
    read["neurons/tanh1"] = traced.trace.neurons["tanh1"]
    np.testing.assert_equal({name: np.asarray(read[name]) for name in stored}, stored)
    assert (traced.edition, traced.origin) == (header["edition"], header["origin"])


def test_trace_with_served_answers():
    trace = load_trace(SAMPLES / "trace-v3.npz", "sample").trace
    assert (trace.logits.argmax(axis=1).tolist(), trace.predictions.tolist()) == ([0, 0], [1, 0])


def test_corner_cases():
    folder = SAMPLES / "corner-cases-v1"
    images, manifest = load_set(folder), pd.read_csv(folder / "manifest.csv")
    assert np.array_equal(images.images, np.load(folder / "images.npz")["images"])
    assert images.labels.tolist() == [9, 2, 8, 5, 4, 3]
    assert images.metadata.to_dict("list") == manifest.drop(columns=["row", "label", "class"]).to_dict("list")


def test_cleaned_list_of_predictions():
    """It leaves out the rows 0, 1, 2 and 29."""
    stored = pd.read_csv(path := SAMPLES / "cleaned-predictions-v1.csv").iloc[3:29]
    read = read_predictions(path)
    assert read.class_names == ("=sum", "cat", "dog")
    assert read.trace.labels.tolist() == [row % 3 for row in range(3, 29)]
    np.testing.assert_allclose(read.trace.logits, stored.filter(like="logit_"), atol=1e-6)
    assert read.metadata[["id", "site"]].to_dict("list") == stored[["id", "site"]].to_dict("list")


def test_cleaned_list_of_pictures(tmp_path):
    """FOLDER stands for where the pictures lay. The list leaves out its last row."""
    text = (SAMPLES / "cleaned-pictures-v1.csv").read_text().replace("FOLDER", str(tmp_path / "pictures"))
    (tmp_path / "cleaned.csv").write_text(text)
    for row, name in enumerate(pd.read_csv(tmp_path / "cleaned.csv")["picture_file"]):
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Image.new("L", (4, 4), row).save(name)
    images = load_set(tmp_path / "cleaned.csv")
    assert (images.images[:, 0, 0, 0].tolist(), images.labels.tolist()) == ([*range(11)], [0, *range(10)])


def test_weights_predictions_and_measurements():
    assert WEIGHTS.read(SAMPLES / "weights-v1.safetensors")[0]["2.weight"].shape == (10, 49)
    assert PREDICTIONS.read(SAMPLES / "predictions-v1.safetensors")[0]["predictions"].max() == 9
    assert MEASUREMENTS.read(SAMPLES / "measurements-v1.safetensors")[0]["values"].shape == (18, 5)


def test_study():
    study = load_study(SAMPLES / "study-v1.zip")
    assert (len(study.table.mutants), len(study.manifest)) == (5, 2273)
    tables = "by_kind ceilings comparisons correlations costs paper_points points recommendations scores"
    assert set(tables.split()) <= set(study.results)


@pytest.mark.parametrize("name", ["study-v2.zip", "study-folder-v2/study.zip"])
def test_study_with_confidences(name):
    study, header = (
        load_study(SAMPLES / name),
        json.loads(zipfile.Path(SAMPLES / name, "study.json").read_bytes()),
    )
    assert study.info == header["info"]
    assert [vars(mutant) for mutant in study.table.mutants] == header["mutants"]
    assert {name: len(rows) for name, rows in study.results.items()} == {
        name: len(table["data"]) for name, table in header["results"].items()
    }
    assert (study.table.originals == study.table.targets).mean(1).tolist() == header["info"]["accuracy"]
    assert [each.shape for each in study.table.predictions.values()] == [(2, 719)] * 2
    assert len(study.confidences) == len(study.manifest) == 719
    assert study.original_weights


def test_gate_baseline():
    baseline = read_baseline(SAMPLES / "baseline-v1.json")
    assert (len(baseline.classes), list(baseline.relations)) == (120, ["jpeg"])


def test_gate_baseline_with_scores_and_reseeds():
    baseline = read_baseline(SAMPLES / "baseline-v3.json")
    assert json.loads(baseline.model_dump_json()) == json.loads((SAMPLES / "baseline-v3.json").read_bytes())
    assert [(run.role, len(run.scores)) for run in baseline.runs] == [("reseeds", 20)]


def test_gate_baseline_with_any_relation():
    baseline = read_baseline(SAMPLES / "baseline-v2.json")
    assert (len(baseline.classes), list(baseline.hashes)) == (192, ["serve.py", "documents.csv"])
    assert baseline.relations["swap_documents"].equivalent == [["card-renew", "card-renew-old"]]
    stored = json.loads((SAMPLES / "baseline-v2.json").read_bytes())
    for name in ("sha256", "hashes", "code", "preprocessing", "checks", "data", "classes", "confidences"):
        assert getattr(baseline, name) == stored[name]


@pytest.fixture
def finished(tmp_path):
    """A user's study in its folder, with its settings file and its network."""
    return Path(shutil.copytree(SAMPLES / "study-folder-v2", tmp_path / "own"))


def test_a_finished_study_keeps_its_trainings(finished):
    before = load_study(finished).table
    study = run_study(read_settings(finished / "own.toml"), finished, workers=0, device="cpu")
    assert study.info["trainings"] == {"planned": 8, "reused": 8}
    assert (study.table.originals == before.originals).mean() > 0.999
    assert {member.compress_type for member in zipfile.ZipFile(finished / "study.zip").infolist()} == {
        zipfile.ZIP_DEFLATED  # which `unzip` opens
    }
    assert kept_trainings(finished) == 8
    edit(finished / "net.py", "Dropout(0.1)", "Dropout(0.11)")
    assert kept_trainings(finished) == 0


@pytest.mark.parametrize(
    ("file", "old", "new"),
    [("net.py", "Dropout(0.1)", "Dropout(0.3)"), ("net.py", "ReLU", "Tanh"), ("own.toml", "0.03", "0.031")],
)
def test_a_finished_study_trains_again_if_it_was_edited_since(finished, file, old, new):
    edit(finished / file, old, new)
    assert kept_trainings(finished) == 0


def edit(path, old, new):
    path.write_text(path.read_text().replace(old, new))


def kept_trainings(folder):
    plan = dry_run(read_settings(folder / "own.toml"), folder, 0, None, "cpu")
    return plan["trainings"] - plan["pending"]
