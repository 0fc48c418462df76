import numpy as np
import pytest
from fairlearn import metrics
from PIL import Image
from scipy.special import softmax

from adequacy.corner_cases import corrupt
from adequacy.data import InputError, Trace
from adequacy.gate.checks.fairness import calibration_error
from adequacy.proxies import proxy

RELATION = {"version": 1, "severity": 5, "max_distance": 0.05, "min_share": 0.9}
FAIR = {"columns": ["site"], "positive_class": 0}


def logits(images):
    return 12 * images[:, 1:5, 1:5].mean((1, 2)) / 255


def statuses(check, key):
    return {row[key]: row["status"] for row in check.rows}


def test_nan_fails_and_counts_as_wrong_and_as_moved(project):
    relations = {"jpeg": RELATION | {"max_distance": 0.99, "min_share": 1}}
    failures = project.failures(
        artifact=project.model("nan"), relations=relations, slices={"min_accuracy": 1}
    )
    assert "NaN or infinite for 2 of 120" in failures["outputs"]
    assert {"accuracy by class", "relation jpeg"} < failures.keys()


def test_a_constant_model_fails_though_it_is_perfectly_stable(project):
    project.save_weights(np.zeros((3, 3), np.float32))
    failures = project.failures(relations={"jpeg": RELATION})
    assert list(failures) == ["outputs"] and "chance is 33%" in failures["outputs"]


def test_randomness_fails_unless_it_is_declared_and_seeded(project):
    assert "with the seed" in project.failures(artifact=project.model("noisy"))["repeatability"]
    unseeded = project.failures(artifact=project.model("unseeded"), repeatability={"samples": 3})
    assert "under the same seed" in unseeded["repeatability"]


def test_outputs_that_depend_on_the_batch_still_repeat(project):
    with (project.folder / "net.py").open("a") as code:
        code.write("centred = lambda: after(lambda logits: logits - logits.mean(0))")
    check = project.run(artifact=project.model("centred", batch_size=7), repeatability={"share": 0.3})[
        "repeatability"
    ]
    assert check.passed and "33 of the 120 images differ by up to 0 " in check.message


def test_flakes_are_counted_apart_from_real_failures(project):
    project.save_images(shown=np.r_[1, project.labels[1:]])
    noisy = project.model("noisy")
    few = project.run(artifact=noisy, repeatability={"samples": 2, "flake_budget": 0.02})
    assert few["repeatability"].passed and not few["flake budget"].passed
    many = project.run(artifact=noisy, repeatability={"samples": 40, "flake_budget": 0.02})["flake budget"]
    assert many.passed and many.rows == [{"images": 120, "flaky": 0, "always wrong": 1}]


def test_a_relation_holds_up_to_the_share_worked_out_here(project):
    before, after = (softmax(logits(x), axis=1) for x in (project.images, corrupt(project.images, "fog", 5)))
    moved = np.sort(np.abs(before - after).sum(1) / 2)
    relation = RELATION | {"max_distance": (moved[89] + moved[90]) / 2}
    assert project.failures(relations={"fog": relation | {"min_share": 0.75}}) == {}
    assert "75.0% of" in project.failures(relations={"fog": relation | {"min_share": 0.76}})["relation fog"]


def test_a_relation_that_changes_no_image_fails(project):
    flat = np.broadcast_to(project.images[:, :1, :1], project.images.shape)
    np.savez(project.folder / "flat.npz", images=flat, labels=project.labels)
    with pytest.raises(InputError, match="changes no image"):
        project.run(test="flat.npz", relations={"rotation": RELATION})
    np.savez(project.folder / "few.npz", images=np.r_[project.images[:7], flat[7:]], labels=project.labels)
    check = project.run(test="few.npz", relations={"rotation": RELATION})["relation rotation"]
    assert "the 7 of 120 that the change reached" in check.message


def test_small_and_missing_groups_are_shown_and_fail_on_clear_evidence(project):
    project.site[:40], project.site[40:44], project.site[44:52] = [None, " "] * 20, "tiny", "broken"
    shown = project.labels.copy()
    shown[43:52] = (shown[43:52] + 1) % 3  # tiny has 3 of 4 right, and broken has 0 of 8
    project.save_images(shown)
    check = project.run(slices={"columns": ["site"], "min_accuracy": 0.8})["accuracy by site"]
    assert statuses(check, "group") == {
        "(missing value)": "passed",
        "broken": "failed, too small",
        "north": "too small",
        "south": "passed",
        "tiny": "too small",
    }
    assert sum(row["images"] for row in check.rows) == 120
    assert check.message == "The accuracy of site broken is 0.0%, below 80.0%."


def test_a_class_without_images_is_shown_and_can_be_made_to_fail(project):
    project.save_images(rows=project.labels < 2)
    check = project.run(slices={"min_accuracy": 1})["accuracy by class"]
    assert check.passed and statuses(check, "group")["2"] == "no images" and "2 (0)" in check.warnings[0]
    assert "2 (0)" in project.failures(slices={"min_accuracy": 1, "fail_small_groups": True})[check.name]
    assert "No class has" in project.failures(slices={"min_accuracy": 1, "min_count": 41})[check.name]


def test_faults_that_the_baseline_had_too_are_no_change(project):
    project.save_images(shown=np.r_[[1] * 18, project.labels[18:]])  # 12 errors, all in the north
    tables = {
        "baseline": "baseline.json",
        "slices": {"max_drop": 0.2},
        "fairness": FAIR | {"max_increase": 0.01},
    }
    project.run(save=True, **tables)
    checks = project.run(**tables)
    assert checks["outputs"].message == "All are finite, and 90.00% are right."
    assert checks["accuracy by class"].message.endswith("The largest drop is 0 points.")
    assert "parity gap 0.100 (baseline 0.100)" in checks["fairness by site"].message
    assert project.result.passed


def test_only_a_large_group_with_one_label_is_warned_of(project):
    project.site[:] = np.where(np.arange(120) < 90, "north", "south")
    project.site[project.labels == 1] = "west"
    project.site[0] = "tiny"
    project.save_images()
    check = project.run(fairness=FAIR | {"max_parity_gap": 0.9, "min_count": 10})["fairness by site"]
    assert check.warnings[-1] == "No positive or no negative image in site 'west'."


def test_two_spellings_are_one_group(project):
    project.site[0] = "North"
    project.save_images()
    check = project.run(slices={"columns": ["site"], "min_accuracy": 1})["accuracy by site"]
    assert [(row["group"].lower(), row["images"]) for row in check.rows] == [("north", 60), ("south", 60)]


def test_the_gaps_match_fairlearns(project):
    shown = project.labels.copy()
    shown[[0, 3, 6, 9, 12]], shown[[61, 62]] = 1, 0
    project.save_images(shown)
    arguments = {"y_true": project.labels == 0, "y_pred": shown == 0, "sensitive_features": project.site}
    for key, gap, by_hand in (
        ("max_parity_gap", metrics.demographic_parity_difference(**arguments), 7 / 60),
        ("max_odds_gap", metrics.equalized_odds_difference(**arguments), 5 / 20),
    ):
        assert gap == pytest.approx(by_hand)
        assert project.failures(fairness=FAIR | {key: by_hand}) == {}
        assert f"{gap:.3f}" in project.failures(fairness=FAIR | {key: by_hand - 0.001})["fairness by site"]
    assert (
        "calibration" in project.failures(fairness=FAIR | {"max_calibration_error": 0.05})["fairness by site"]
    )


def test_a_gap_needs_two_groups_that_have_the_rate(project):
    project.site = np.where(project.labels == 1, "no positives", "mixed")
    project.save_images()
    assert (
        "odds gap is undefined" in project.failures(fairness=FAIR | {"max_odds_gap": 0.9})["fairness by site"]
    )
    lone = project.failures(fairness=FAIR | {"max_parity_gap": 0.9, "min_count": 41})
    assert "parity gap is undefined" in lone["fairness by site"]


def test_calibration_error_by_hand():
    right, confidences = np.array([True, False, True, True]), np.array([0.92, 1.0, 0.55, 0.55])
    assert calibration_error(right, confidences) == pytest.approx((abs(0.5 - 0.96) + abs(1 - 0.55)) / 2)


def test_survivors_are_named_and_what_does_not_apply_is_left_out(project):
    tables = {"slices": {"min_accuracy": 0.9}, "mutants": {"min_score": 0.6}}
    check = project.run(**tables)["mutants"]
    assert statuses(check, "mutant") == {
        "skip_normalisation": "survived",  # 255 times the logits: the same classes
        "swap_channels": "caught",
        "blank_channel": "caught",
        "shift_crop": "survived",
        "dropout_on": "caught",
        "shuffle_labels": "not applicable",
    }
    assert check.passed and "3 of 5" in check.message and "skip_normalisation, shift_crop" in check.message
    assert "2 of 4" in project.failures(artifact=project.save_onnx(), **tables)["mutants"]


def test_a_mutant_that_changes_nothing_fails_only_if_it_is_required(project):
    code = project.folder / "net.py"
    code.write_text(code.read_text().replace("Dropout(0.5)", "Identity()"))
    check = project.run(mutants={"min_score": 0.1})["mutants"]
    assert check.passed and statuses(check, "mutant")["dropout_on"] == "not applicable"
    failures = project.failures(mutants={"min_score": 0.1, "require": ["dropout_on"]})
    assert failures == {"mutants": "The mutant dropout_on cannot run: it changes no output."}


def test_a_mutant_that_crashes_fails_the_check(project):
    code = project.folder / "net.py"
    code.write_text(
        code.read_text().replace("    return pixels[", "    assert pixels[..., 0].any()\n    return pixels[")
    )
    failures = project.failures(preprocessing={"function": "net.py:preprocess"}, mutants={"min_score": 0.1})
    assert failures["mutants"].startswith("The mutant blank_channel cannot run")


def test_code_that_exits_is_no_pass(project):
    (project.folder / "quits.py").write_text("def serve(batch): raise SystemExit")
    with pytest.raises(InputError, match=r"sys\.exit|SystemExit"):
        project.run(artifact={"function": "quits.py:serve"}, preprocessing={})


def test_mutants_of_a_failing_artifact_are_not_scored(project):
    check = project.run(artifact=project.model("noisy"), mutants={"min_score": 0.1})["mutants"]
    assert check.blocked and not check.passed and not check.rows


def test_shuffled_labels_are_compared_with_the_same_fine_tuning_on_true_ones(project):
    def shuffled(**recipe):
        tables = {"train": "train.npz", "slices": {"min_accuracy": 1}, "mutants": {"min_score": 0.1}}
        return project.run(recipe={"epochs": 2, "batch_size": 20} | recipe, **tables)["mutants"].rows[-1]

    assert shuffled(learning_rate=0.1)["status"] == "survived"
    ruinous = shuffled(optimiser="sgd", learning_rate=1e30, weight_decay=1e30)
    assert ruinous["status"] == "broke off" and "true labels fails" in ruinous["detail"]


@pytest.mark.parametrize("onnx", [False, True])
def test_a_floor_is_on_the_proxys_own_value(project, onnx):
    trace = Trace(logits(project.images), project.labels)
    value = proxy("lscd").fit(Trace(logits(project.images + 1), project.labels)).score(trace).value
    tables = {"train": "train.npz", "artifact": project.save_onnx() if onnx else project.model("build")}
    assert project.failures(adequacy={"lscd": value * 0.999}, **tables) == {}
    failures = project.failures(adequacy={"lscd": value * 1.001, "nc": 0.01}, **tables)
    assert "the floor is" in failures["adequacy lscd"] and "Cannot run" in failures["adequacy nc"]


@pytest.mark.filterwarnings("ignore:The proxy broken raised")
def test_a_floor_on_ones_own_proxy(project):
    code = "def count(train, test): return len(train) + len(test)\ndef broken(*_): raise KeyError('oops')"
    (project.folder / "mine.py").write_text(code)
    floors = {"mine.py:broken": 0, "mine.py:count": 241, "size": 120}
    failures = project.failures(adequacy=floors, train="train.npz")
    assert list(failures) == ["adequacy broken", "adequacy count"]
    assert "broken raised KeyError" in failures["adequacy broken"]
    assert failures["adequacy count"] == "It is 240, and the floor is 241."


def test_certificates_pass_only_on_proof(project):
    def run(radius, **tables):
        certificates = {"radius": radius, "min_share": 1, "inputs": 3}
        return project.run(certificates=certificates, **tables)["certificates"]

    steps = {"crop": 4, "mean": 0.5, "std": [0.5] * 3}
    assert run(0.25, preprocessing=steps).passed  # the channels are 150 / 255 apart, so half is 0.29
    assert not run(0.35).passed and len(project.result.counterexamples) == 3
    for row, found in project.result.counterexamples.items():
        image = found.transpose(1, 2, 0) * 255
        assert np.abs(image - project.images[row]).max() <= 0.3501 * 255
        assert logits(image[None]).argmax() != project.labels[row]
    refused = run(0.01, artifact=project.save_onnx())
    assert not refused.passed and "ONNX" in refused.message


def test_an_onnx_operators_own_seed_hides_no_randomness(project):
    assert (
        "with the seed" in project.failures(artifact=project.save_onnx(noise=1.0, seed=1.0))["repeatability"]
    )


def test_missing_values_are_no_second_group(project):
    project.site[60:] = None
    project.save_images()
    failures = project.failures(fairness=FAIR | {"max_parity_gap": 0.5})
    assert "Only one group" in failures["fairness by site"]


def test_a_test_set_of_one_class_is_refused(project):
    project.save_images(rows=slice(None, None, 3))
    with pytest.raises(InputError, match="only one class"):
        project.run()


def test_class_folders_that_lack_a_class_are_refused_and_stray_files_are_reported(project):
    def save(row, name):
        (project.folder / "images" / name).mkdir(parents=True, exist_ok=True)
        Image.fromarray(project.images[row]).save(project.folder / "images" / name / "0.png")

    save(0, "a")
    save(2, "c")
    with pytest.raises(InputError, match="names 2 classes, and the model has 3"):
        project.run(test="images")
    save(1, "b")
    save(1, "")
    assert project.failures(test="images") == {}
    assert "0.png" in " ".join(project.result.test["notes"])
