"""A finished study, as the demo leaves it."""

import json
import shlex
import shutil
import zipfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.naive_bayes import GaussianNB

from adequacy.assessment import assess
from adequacy.data import ImageSet, InputError
from adequacy.execution.jobs import plan_jobs
from adequacy.models import Recipe, Tracer, tiny_convnet
from adequacy.mutation import SCORES, Subject
from adequacy.reports.study_tables import what_to_do
from adequacy.studies import correlation, load_study, preset, run_study

SAMPLES = Path(__file__).parents[1] / "release/samples"


@pytest.fixture(scope="module")
def study(demo):
    return load_study(demo.folder)


def test_the_pool_is_rebuilt_from_its_manifest(study):
    stored, rebuilt = study.pool(), replace(study, folder=None).pool()
    assert rebuilt.digest == stored.digest
    assert set(rebuilt.metadata["part"]) == {"clean", "corrupted"}


def test_the_table_holds_the_originals_predictions(study):
    pool = study.pool()
    predictions = Tracer(study.original())(pool).predictions
    assert (predictions == study.table.originals[0]).mean() > 0.999  # a near tie may fall either way


def test_a_corruption_that_comes_out_otherwise_is_left_out(study):
    pool_info = study.info["pool"] | {"digests": study.info["pool"]["digests"] | {"jpeg": "another"}}
    manifest = replace(study, folder=None, info=study.info | {"pool": pool_info}).pool().metadata
    assert ((manifest["part"] == "changed") == (manifest["corruption"] == "jpeg")).all()


def test_other_pixels_are_refused(study):
    with pytest.raises(InputError, match="other pixels"):
        study.train_set("digits:test")


def test_a_new_proxy_is_scored_as_the_built_in_ones_were(study):
    wrong = study.table.originals[0] != study.table.targets
    new = study.correlate(study.pool(), {"errors": lambda sets: [wrong[rows].mean() for rows in sets]})
    old = study.correlations.query("protocol == 'selection' and proxy == 'error_rate'")
    np.testing.assert_allclose(new["spearman"], old["spearman"])
    np.testing.assert_allclose(new["interval"].tolist(), old["interval"].tolist())


def test_another_study_does_not_replace_this_one(demo):
    before = (demo.folder / "study.zip").read_bytes()
    with pytest.raises(InputError, match="holds the study digits"):
        run_study(replace(preset("digits"), name="other"), demo.folder, workers=0)
    assert (demo.folder / "study.zip").read_bytes() == before


def test_a_study_of_other_data_does_not_replace_this_one(demo):
    with pytest.raises(InputError, match="holds a study of digits:train"):
        run_study(replace(preset("digits"), train="digits:test"), demo.folder, workers=0)


def small(train, test, **more):
    few = {"instances": 2, "originals": 4, "sets": 20, "corruptions": (), "proxies": ("size",)}
    return replace(preset("digits"), train=train, test=test, mutants=("epochs=0.5",), **few | more)


def test_classes_that_training_lacks_do_not_count_and_a_small_study_recommends_nothing(digits, tmp_path):
    train, test = (each.take(np.isin(each.labels, [3, 8, 9])) for each in digits)
    study = run_study(small(train, test), tmp_path, workers=0)
    table = study.table
    exposed = (table.originals[0] == test.labels) & (table.predictions["epochs=0.5"] != test.labels)
    expected = np.mean([len(set(test.labels[rows])) / 3 for rows in exposed])
    assert study.results["scores"].set_index("score")["value"]["classes"] == pytest.approx(expected)
    assert SCORES["classes"](table, [np.arange(len(test))]) == pytest.approx([expected])
    assert expected > 0.3  # the most that ten classes would allow
    assert study.results["recommendations"]["proxy"].isna().all()
    assert "too small to recommend" in what_to_do(study)[1][0]
    assert study.info["warnings"] == []


def test_equal_originals_are_warned_of(digits, tmp_path):
    rows = (
        pd.DataFrame(digits[0].images[:200, ::4, 14, 0]).add_prefix("x").assign(label=digits[0].labels[:200])
    )
    settings = replace(small(rows, rows), network=GaussianNB, mutants=("change_labels=0.2",))
    found = run_study(settings, tmp_path, workers=0).info["warnings"]
    assert "no_training_noise" in [each["code"] for each in found]


def test_a_model_at_chance_stops_the_study_after_one_training(tmp_path):
    with pytest.raises(InputError, match="and chance is 10%"):
        run_study(replace(preset("digits"), recipe=Recipe(epochs=1, learning_rate=1e-9)), tmp_path, workers=0)
    assert len(list((tmp_path / "weights").glob("*.safetensors"))) == 1


def test_an_interrupted_study_keeps_its_resampling(demo, tmp_path, monkeypatch):
    shutil.copytree(demo.folder, tmp_path / "again")
    (tmp_path / "again/study.zip").unlink()
    monkeypatch.delattr(correlation, "resample")
    again = run_study("digits", tmp_path / "again", workers=0)
    assert again.to_dict()["correlations"] == demo.json["correlations"]


def test_the_command_of_the_action_runs_and_agrees(demo, study, adequacy):
    found = demo.json["action"]
    result = adequacy(*shlex.split(what_to_do(study)[2])[1:], "--no-corruptions", "--json")
    value = json.loads(result.out)["sets"][0]["proxies"][found["proxy"]]["value"]
    assert value == pytest.approx(found["whole_set_value"], rel=1e-3)
    assert result.status == (value < found["threshold"])


def test_spare_outputs_are_no_classes(digits):
    subject = Subject(*digits, lambda: tiny_convnet(1000), Recipe())
    assert plan_jobs(subject, [], 1, 2, 0).classes == 10


def test_classes_name_a_nameless_studys_labels(study, digits):
    (train, test), names = digits, list("abcdefghij")
    backwards = ImageSet(test.images, 9 - test.labels, class_names=names[::-1])
    options = {"classes": names, "study": study, "proxies": "size", "corruptions": False}
    scores = assess(study.original(), train, backwards, **options).sets[0].mutation_scores
    assert scores[1]["value"] == pytest.approx(study.results["scores"]["value"][1], abs=0.01)


def test_a_file_that_is_no_study_is_not_replaced(tmp_path):
    (tmp_path / "study.zip").write_text("my notes")
    with pytest.raises(InputError, match="is not a study"):
        run_study("digits", tmp_path, workers=0)
    assert (tmp_path / "study.zip").read_text() == "my notes"


def test_damaged_and_newer_files_are_named(tmp_path):
    (tmp_path / "study.zip").write_bytes((SAMPLES / "study-v1.zip").read_bytes()[:-40])
    with pytest.raises(InputError, match="is damaged"):
        load_study(tmp_path)
    with zipfile.ZipFile(tmp_path / "study.zip", "w") as archive:
        archive.writestr("study.json", '{"format": "adequacy study", "version": 99}')
    with pytest.raises(InputError, match="Upgrade adequacy"):
        load_study(tmp_path)
