import json
import os
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from safetensors.torch import save_model

from adequacy.cli import main
from adequacy.data import ImageSet, load_set, save_set


@pytest.fixture
def run(capsys):
    def run(*arguments):
        with pytest.raises(SystemExit) as stopped:
            main([str(argument) for argument in arguments])
        return stopped.value.code, *capsys.readouterr()

    return run


@pytest.fixture
def search(run, digits_model, tmp_path):
    weights = tmp_path / "net.safetensors"
    save_model(digits_model, weights)
    model = ["--model", "adequacy.models:tiny_convnet", "--weights", weights]
    sets = ["--train", "digits:train", "--seeds", "digits:test"]
    return lambda *more: run("corner-cases", *model, *sets, "--count", 18, "--sample", 5, *more)


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def test_the_output_is_a_valid_set_and_the_same_for_a_seed(search, run, tmp_path):
    first, second = tmp_path / "first", tmp_path / "second"
    status, printed, _ = search("--out", first, "--json")
    assert (status, json.loads(printed)["found"]) == (0, 18)
    assert search("--out", second)[1].startswith("The model is right on")
    assert contents(first) == contents(second)
    assert set(contents(first)) == {
        ".adequacy.json",
        "images.npz",
        "manifest.csv",
        "report.html",
        "robustness.npz",
    }

    manifest, images = pd.read_csv(first / "manifest.csv"), load_set(first)
    assert manifest.label.tolist() == images.labels.tolist()
    assert manifest.seed_row.tolist() == images.metadata.seed_row.tolist()
    printed = run(
        "validate", "--train", "digits:train", "--images", first, "--seeds", "digits:test", "--json"
    )[1]
    assert json.loads(printed)["valid"] == json.loads(printed)["close_to_seed"] == [True] * 18

    status, _, message = search("--out", first, "--seed", 1)
    assert (status, contents(first)) == (2, contents(second))
    assert "another result" in message
    (first / "report.html").write_text("with my notes")
    assert "was edited" in search("--out", first)[2]


def test_a_plug_in_and_an_empty_result(search, tmp_path):
    (tmp_path / "mine.py").write_text("import albumentations as A\nnegative = A.InvertImg()\n")
    plug_in = f"{tmp_path}/mine.py:negative"
    status, printed, _ = search("--corruptions", plug_in, "--attempts", 30, "--out", tmp_path / "out")
    assert status == 0
    assert "Found 0 of 18" in printed
    assert "No variant is valid" in printed
    assert "unlike the training data" in (tmp_path / "out/report.html").read_text()


def test_users_files_find_albumentations_update_check_switched_off(tmp_path):
    (tmp_path / "net.py").write_text("import os\nraise KeyError(os.getenv('NO_ALBUMENTATIONS_UPDATE'))\n")
    environment = {name: value for name, value in os.environ.items() if name != "NO_ALBUMENTATIONS_UPDATE"}
    command = "-m adequacy corner-cases --model net.py:build --train digits:train --seeds digits:test"
    result = subprocess.run(
        [sys.executable, *command.split()], cwd=tmp_path, env=environment, capture_output=True, text=True
    )
    assert "KeyError: '1'" in result.stderr


def test_a_used_folder_is_pointed_out_before_the_work(search, tmp_path):
    (tmp_path / "images.npz").touch()
    assert "not written by adequacy" in search("--out", tmp_path, "--model", "absent.py:build")[2]


def test_a_wrong_normalisation_stops_the_search(search):
    status, _, message = search("--mean", 100)
    assert status == 2
    assert "normalisation" in message


def test_an_input_folder_is_not_written_into(search, tmp_path):
    status, _, message = search("--seeds", tmp_path, "--out", tmp_path)
    assert status == 2
    assert "is an input folder" in message


def test_validate_answers_in_order(run, digits, tmp_path):
    pixels, labels = digits[0].images[:4].copy(), digits[0].labels[:4].copy()
    pixels[1], labels[3] = 0, (labels[3] + 1) % 10
    save_set(ImageSet(pixels, labels), tmp_path / "four.npz")
    arguments = ["validate", "--train", "digits:train", "--images", tmp_path / "four.npz"]
    answers = json.loads(run(*arguments, "--json")[1])
    assert answers["valid"] == [True, False, True, False]
    assert answers["like_training"] == [True, False, True, True]
    assert "close_to_seed" not in answers
    assert "2 of the 4 images" in run(*arguments, "--out", tmp_path / "out")[1]
    assert np.array_equal(pd.read_csv(tmp_path / "out/verdicts.csv").valid, answers["valid"])


def test_validate_records_editions_and_only_its_own_answers(run, digits, tmp_path):
    images = digits[1].take(slice(4))
    images.metadata["close_to_seed"] = True  # as in the manifest of corner cases
    save_set(images, tmp_path / "images.npz")
    arguments = ["--train", "digits:train", "--images", tmp_path, "--out", tmp_path / "out", "--json"]
    answers = json.loads(run("validate", *arguments)[1])
    assert "close_to_seed" not in pd.read_csv(tmp_path / "out/verdicts.csv")
    assert (answers["images"], answers["seeds"]) == (images.edition, None)
    assert "UCI digits" in (tmp_path / "out/report.html").read_text()


def test_a_person_overrules_the_check_through_a_queue(run, digits, tmp_path):
    images = digits[0].take(slice(4))
    images.images[1] //= 255  # almost black
    save_set(images, tmp_path / "four.npz")
    arguments = [
        "validate",
        "--train",
        "digits:train",
        "--images",
        tmp_path / "four.npz",
        "--out",
        tmp_path / "out",
    ]
    assert json.loads(run(*arguments, "--to-label", 4, "--json")[1])["valid"] == [True, False, True, True]
    queue = pd.read_csv(path := tmp_path / "out/to_label.csv", dtype=str).sort_values("id")
    assert queue["label"].isna().all()
    assert np.array_equal(Image.open(tmp_path / "out" / queue["path"].iloc[2]), images.images[2, ..., 0])

    queue.assign(label=["", images.labels[1], "Unclear", (images.labels[3] + 1) % 10]).to_csv(
        path, sep=";", index=False
    )
    answers = json.loads(run(*arguments, "--labels", path, "--json")[1])
    assert answers["valid"] == [True, True, False, False]
    assert answers["notes"][0] == "The person gave 1 of 3 images their label, and overruled 3."
    assert load_set(tmp_path / "out/valid.npz").digest == images.take([0, 1]).digest
    assert len(list(tmp_path.glob("out/to_label/*.png"))) == 4
    assert run(*arguments, "--to-label", 2)[0] == 2
    assert run(*arguments, "--images", "digits:test", "--labels", path)[0] == 2
