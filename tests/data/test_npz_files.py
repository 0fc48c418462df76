import json
import time
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from adequacy.data import ImageSet, InputError, limits, load_set, save_set

PIXELS = np.arange(12, dtype=np.uint8).reshape(2, 2, 3)


@pytest.fixture
def read(tmp_path):
    def save_and_load(like=None, **arrays):
        np.savez(tmp_path / "set.npz", **({"images": PIXELS, "labels": [1, 0]} | arrays))
        return load_set(tmp_path / "set.npz", like=like)

    return save_and_load


def test_further_per_image_arrays_are_metadata(read):
    images = read(fog=[0.5, 1], site=np.array([b"x", b"y"]), unrelated=[1, 2, 3])
    np.testing.assert_array_equal(images.images[..., 0], PIXELS)
    assert images.metadata.to_dict("list") == {"fog": [0.5, 1], "site": ["x", "y"]}


def test_labels_follow_the_training_sets_names(read):
    train = ImageSet(PIXELS, [0, 1], class_names="abc")
    assert read(labels=["c", "a"], like=train).labels.tolist() == [2, 0]
    assert read(labels=["c", "a"], class_names=["c", "a"]).labels.tolist() == [0, 1]
    assert read(class_names=["b", "c", "unused"], like=train).labels.tolist() == [2, 1]
    assert read(like=train).class_names == ("a", "b", "c")
    with pytest.raises(InputError, match="no class 3"):
        read(labels=[0, 3], like=train)


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"images": PIXELS / 255}, "uint8"),
        ({"images": np.zeros((2, 3, 8, 8), np.uint8)}, "shape"),
        ({"images": PIXELS[:0], "labels": []}, "no images"),
        ({"labels": [0, 1, 2]}, "one label for each"),
        ({"labels": np.array([0, None])}, "pickled"),
        ({"adequacy": json.dumps({"format": "adequacy-image-set", "version": 2})}, "Upgrade"),
        ({"adequacy": "{"}, "changed after it was saved"),
    ],
)
def test_bad_arrays_are_refused(read, arrays, message):
    with pytest.raises(InputError, match=message):
        read(**arrays)


def test_bad_archives_are_refused(tmp_path, monkeypatch):
    path = tmp_path / "set.npz"
    np.savez(path, x=PIXELS)
    with pytest.raises(InputError, match=r"'images' and 'labels', and has \['x'\]"):
        load_set(path)
    path.write_bytes(path.read_bytes()[:-30])
    with pytest.raises(InputError, match="damaged"):
        load_set(path)
    with zipfile.ZipFile(path, "w") as archive, archive.open("images.npy", "w") as file:
        np.lib.format.write_array_header_1_0(
            file, {"descr": "|u1", "fortran_order": False, "shape": (2**50,)}
        )
    with pytest.raises(InputError, match="Cannot read"):
        load_set(path)
    np.savez_compressed(path, images=np.zeros((1, 1000, 1000), np.uint8), labels=[0])
    monkeypatch.setattr(limits, "MAX_SET_BYTES", 100_000)
    with pytest.raises(InputError, match="limit"):
        load_set(path)


def test_a_saved_set_comes_back_whole(tmp_path):
    metadata = pd.DataFrame(
        {
            "text": ["=1+1", "猫"],
            "gaps": ["nan", None],
            "labels": np.array([0.1, np.nan], np.float32),
            "file": [True, False],
            "a/b": pd.array([2**60 + 1, None], "Int64"),
            "mixed": [1, "1"],
            "box": [[1, 2], []],
            "kind": pd.Categorical(["y", "x"]),
            "day": pd.to_datetime(["2024-01-02", None]),
            "moment": pd.to_datetime(["2024-01-02 03:04", None], utc=True),
        }
    )
    saved = ImageSet(PIXELS, [1, 0], class_names=["<script>", "7"], metadata=metadata, edition="mine")
    save_set(saved, tmp_path / "out/images.npz")
    loaded = load_set(tmp_path / "out")
    assert (loaded.digest, loaded.class_names, loaded.edition) == (saved.digest, saved.class_names, "mine")
    assert loaded.name == str(tmp_path / "out")
    pd.testing.assert_frame_equal(loaded.metadata, metadata)
    with np.load(tmp_path / "out/images.npz", allow_pickle=False) as arrays:
        assert dict(arrays)["text"].tolist() == ["=1+1", "猫"]


def test_the_same_content_gives_the_same_bytes_and_nothing_else_is_replaced(tmp_path, monkeypatch):
    path = tmp_path / "set.npz"
    save_set(ImageSet(PIXELS, [1, 0]), path)
    content = path.read_bytes()
    monkeypatch.setattr(time, "time", lambda: 2e9)
    save_set(ImageSet(np.asfortranarray(PIXELS), [1, 0], name="other"), path)
    with pytest.raises(InputError, match="holds something else"):
        save_set(ImageSet(PIXELS, [1, 1]), path)
    assert path.read_bytes() == content
    assert list(tmp_path.iterdir()) == [path]


def test_format_version_1_stays_readable():
    images = load_set(Path(__file__).parents[1] / "release/samples/image-set-v1.npz")
    np.testing.assert_array_equal(images.images[..., 0], PIXELS)
    assert (images.labels.tolist(), images.class_names, images.edition) == ([1, 0], ("a", "b"), "sample")
    assert images.metadata.fillna("gap").to_dict("list") == {"severity": [1, 2], "note": ["fog", "gap"]}
