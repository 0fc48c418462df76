import json

import numpy as np
import pytest
from PIL import Image

from adequacy import assess
from adequacy.data import InputError, load_set
from adequacy.gate.baseline import fingerprint
from adequacy.models import load_model

SERVE = """
import json, pathlib

def centre(batch):
    with open(pathlib.Path(__file__).with_name("seen"), "a") as seen:
        print(json.dumps([*batch.shape[1:], int(batch.max() > 255)]), file=seen)
    top, left = (batch.shape[1] - 4) // 2, (batch.shape[2] - 4) // 2
    return batch[:, top : top + 4, left : left + 4].transpose(0, 3, 1, 2).astype("float32") / 255

def deep(batch):
    return centre(batch).repeat(3, axis=1) / 257
"""
PHOTOS = {"test": "photos", "preprocessing": {"function": "serve.py:centre"}}


def save(project, pictures):
    (project.folder / "serve.py").write_text(SERVE)
    for row, picture in enumerate(pictures):
        (folder := project.folder / "photos" / str(project.labels[row])).mkdir(parents=True, exist_ok=True)
        Image.fromarray(picture).save(folder / f"{row:03}.png")


def seen(project):
    return {tuple(json.loads(line)) for line in (project.folder / "seen").read_text().splitlines()}


@pytest.fixture
def photos(project):
    wide, tall = ((0, 0), (9, 9), (0, 0)), ((9, 9), (0, 0), (0, 0))
    save(project, [np.pad(each, wide if row % 2 else tall) for row, each in enumerate(project.images[:12])])
    return project


def test_the_users_function_gets_each_photo_at_its_own_shape(photos):
    fog = {"version": 1, "severity": 1, "max_distance": 0.9, "min_share": 0.5}
    assert photos.failures(**PHOTOS, relations={"fog": fog}, mutants={"min_score": 0.1}) == {}
    assert seen(photos) == {(6, 24, 3, 0), (24, 6, 3, 0)}
    assert photos.result.warnings == [] and "resized" not in photos.result.test["edition"]


def test_the_users_function_gets_deep_pixels(project):
    save(project, project.images[:6, ..., 0].astype(np.uint16) * 257)
    fog = {"version": 1, "severity": 1, "max_distance": 0.9, "min_share": 0.5}
    project.run(test="photos", preprocessing={"function": "serve.py:deep"}, relations={"fog": fog})
    assert seen(project) == {(6, 6, 1, 1)}


def test_the_built_in_steps_resize_only_if_asked_and_the_edition_is_that_of_assess(photos):
    with pytest.raises(InputError, match="6 of 12 images resized to"):
        photos.run(test="photos")
    photos.run(test="photos", preprocessing={"crop": 4, "resize": "squash"})
    model = load_model(f"{photos.folder / 'net.py'}:pooled", photos.folder / "net.safetensors")
    folder = photos.folder / "photos"
    assessed = assess(model, folder, folder, proxies=["error_rate"], corruptions=False).to_dict()
    assert photos.result.test["edition"] == assessed["sets"][0]["edition"]


def test_a_baseline_of_format_1_knows_photos_by_their_stretched_pixels(photos):
    photos.run(save=True, baseline="b.json", **PHOTOS)
    saved = json.loads((photos.folder / "b.json").read_text())
    stretched = load_set(photos.folder / "photos")
    data, order = fingerprint(stretched, stretched.labels)
    saved |= {"version": 1, "data": data, "classes": stretched.labels[order].tolist()}
    (photos.folder / "b.json").write_text(json.dumps(saved))
    check = photos.run(baseline="b.json", slices={"max_drop": 0, "min_count": 1}, **PHOTOS)[
        "accuracy by class"
    ]
    assert [row["baseline"] for row in check.rows] == [1, 1, 1]
