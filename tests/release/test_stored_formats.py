"""What users stored with a release opens, whole. Version 1 of each format is that of 25c1280."""

from pathlib import Path

from adequacy.data import load_set
from adequacy.data.traced_sets import load_trace
from adequacy.execution.store import PREDICTIONS, WEIGHTS
from adequacy.gate.baseline import read_baseline
from adequacy.studies import load_study, planning, preset
from adequacy.studies.paper_protocol import MEASUREMENTS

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
    traced = load_trace(SAMPLES / "trace-v2.npz", "sample")
    assert (traced.class_names, traced.trace.logits.shape) == (("a", "b"), (6, 2))
    assert len(traced.signatures) == len(traced.fingerprints) == 6


def test_weights_predictions_and_measurements():
    assert WEIGHTS.read(SAMPLES / "weights-v1.safetensors")[0]["2.weight"].shape == (10, 49)
    assert PREDICTIONS.read(SAMPLES / "predictions-v1.safetensors")[0]["predictions"].max() == 9
    assert MEASUREMENTS.read(SAMPLES / "measurements-v1.safetensors")[0]["values"].shape == (18, 5)


def test_study():
    study = load_study(SAMPLES / "study-v1.zip")
    assert (len(study.table.mutants), len(study.manifest)) == (5, 2273)
    tables = "by_kind ceilings comparisons correlations costs paper_points points recommendations scores"
    assert set(tables.split()) <= set(study.results)


def test_gate_baseline():
    baseline = read_baseline(SAMPLES / "baseline-v1.json")
    assert (len(baseline.classes), list(baseline.relations)) == (120, ["jpeg"])


def test_gate_baseline_with_any_relation():
    baseline = read_baseline(SAMPLES / "baseline-v2.json")
    assert (len(baseline.classes), list(baseline.hashes)) == (192, ["serve.py", "documents.csv"])
    assert baseline.relations["swap_documents"].equivalent == [["card-renew", "card-renew-old"]]


def test_a_finished_study_finds_its_weights():
    """A weights file is named by its job's key, so another key would train it again."""
    keys = [job.key for job in planning.prepare(preset("digits"), 1, "cpu").plan.jobs]
    assert "f65df180cac099266fa9f2fd2a243240" in keys
