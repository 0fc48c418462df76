import json
import shutil
from pathlib import Path

import numpy as np
import pytest

from adequacy.data import InputError

JPEG = {"version": 2, "severity": 2, "max_distance": 0.5, "min_share": 0.5}
GATE = {"baseline": "baseline.json", "slices": {"max_drop": 0.1}, "relations": {"jpeg": JPEG}}
NO_CLASS_2 = np.diag(np.float32([12, 12, 0]))


@pytest.fixture
def saved(project):
    assert project.failures(save=True, **GATE) == {}
    return project


def test_a_baseline_of_format_1_is_still_compared_with(project):
    shutil.copy(
        Path(__file__).parents[1] / "release/samples/baseline-v1.json", project.folder / "baseline.json"
    )
    assert project.failures(**GATE) == {}
    project.save_weights(NO_CLASS_2)
    assert "class 2 fell from 100.0% to 0.0%" in project.failures(**GATE)["accuracy by class"]


def test_a_baseline_is_compared_without_being_asked(project):
    assert project.failures(save=True, baseline="baseline.json") == {}
    project.save_weights(NO_CLASS_2)
    assert list(project.failures(baseline="baseline.json")) == ["compare"]


def test_a_missing_baseline_fails(project):
    checks = project.run(**GATE)
    assert "--save-baseline" in checks["baseline"].message
    assert not checks["baseline"].passed and not checks["accuracy by class"].passed


def test_a_failing_result_is_never_saved(saved):
    before = (saved.folder / "baseline.json").read_bytes()
    saved.save_weights(NO_CLASS_2)
    assert list(saved.failures(save=True, **GATE)) == ["compare", "accuracy by class"]
    assert saved.result.saved_baseline is None and (saved.folder / "baseline.json").read_bytes() == before


def test_another_file_is_never_replaced(project):
    with pytest.raises(InputError, match="is not a baseline"):
        project.run(save=True, baseline="net.safetensors")
    assert project.failures() == {}


def test_only_the_baselines_own_artifact_may_move_it_to_new_images(saved):
    saved.save_images(rows=slice(99))
    assert "other images" in saved.failures(**GATE)["baseline"]
    assert "other images" in saved.failures(save=True, preprocessing={"crop": 5}, **GATE)["baseline"]
    assert saved.result.changes == ["preprocessing.crop was 4 and is 5."]
    assert saved.failures(save=True, **GATE) == saved.failures(**GATE) == {}


def test_another_order_and_new_groups_are_compared_image_by_image(saved):
    saved.site = np.where(saved.labels == 2, "blue", "other")
    saved.save_images(rows=np.random.default_rng(0).permutation(120))
    saved.save_weights(NO_CLASS_2)
    fairness = {"columns": ["site"], "positive_class": 0, "max_increase": 0.1}
    checks = saved.run(**GATE | {"slices": {"max_drop": 0, "columns": ["site"]}, "fairness": fairness})
    rows = [(row["group"], row["baseline"], row["accuracy"]) for row in checks["accuracy by site"].rows]
    assert rows == [("blue", 1, 0), ("other", 1, 1)]
    assert "calibration error rose from 0.002" in checks["fairness by site"].message


@pytest.mark.parametrize(
    ("change", "fault"),
    [
        ({"max_distance": 0.6}, "max_distance 0.5 to 0.6"),
        ({"min_share": 0.4}, "min_share 0.5 to 0.4"),
        ({"severity": 1}, "severity 2 to 1"),
        ({"corruption": "contrast"}, "corruption jpeg to contrast"),
        ({"version": 1}, "went back"),
        ({"max_distance": 0.6, "version": 3}, None),
        ({"max_distance": 0.4, "severity": 3}, None),
    ],
)
def test_a_looser_relation_needs_a_new_version(saved, change, fault):
    failures = saved.failures(**GATE | {"relations": {"jpeg": JPEG | change}})
    assert fault in failures["relation history"] if fault else failures == {}


def test_a_relation_goes_only_with_a_reason(saved):
    assert "jpeg is gone" in saved.failures(baseline="baseline.json")["relation history"]
    history = saved.run(baseline="baseline.json", retired={"jpeg": "We serve PNG."})["relation history"]
    assert history.passed and "We serve PNG." in history.warnings[0]
    assert "had the check accuracy by class" in saved.result.warnings[0]


def test_other_answers_keep_the_same_files_from_moving_the_baseline(saved):
    baseline = json.loads((saved.folder / "baseline.json").read_text())
    baseline["classes"] = [(each + 1) % 3 for each in baseline["classes"]]
    (saved.folder / "baseline.json").write_text(json.dumps(baseline))
    saved.save_images(rows=slice(99))
    assert "other images" in saved.failures(save=True, **GATE)["baseline"]
