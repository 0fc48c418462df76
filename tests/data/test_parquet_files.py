import io
import json

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from PIL import Image

from adequacy.data import ImageSet, InputError, limits, load_set


def png(shade):
    buffer = io.BytesIO()
    Image.new("L", (4, 4), shade).save(buffer, "PNG")
    return {"bytes": buffer.getvalue(), "path": f"{shade}.png"}


@pytest.fixture
def read(tmp_path):
    def save_and_load(like=None, **columns):
        features = {"label": {"names": ["c", "a"], "_type": "ClassLabel"}}
        table = pa.table(
            {"image": [png(10), png(20)], "label": [1, 0]} | columns,
            metadata={"huggingface": json.dumps({"info": {"features": features}})},
        )
        pq.write_table(table, tmp_path / "set.parquet")
        return load_set(tmp_path / "set.parquet", like=like)

    return save_and_load


def test_images_names_and_metadata(read):
    images = read(site=["x", "y"])
    assert images.images[:, 0, 0, 0].tolist() == [10, 20]
    assert (images.labels.tolist(), images.class_names) == ([1, 0], ("c", "a"))
    assert images.metadata.to_dict("list") == {"path": ["10.png", "20.png"], "site": ["x", "y"]}


def test_labels_follow_the_training_sets_names(read):
    train = ImageSet(np.zeros((1, 4, 4), np.uint8), [0], class_names="abc")
    assert read(like=train).labels.tolist() == [0, 2]
    assert read(like=train, label=["b", "c"]).labels.tolist() == [1, 2]


def test_an_image_may_lie_beside_the_file(read, make_folder):
    make_folder("img", "a")
    assert read(image=[png(7), {"path": "img/a/0.png"}]).images[:, 0, 0, 0].tolist() == [7, 10]


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"label": [0, -1]}, "row 1: the label is missing"),
        ({"label": [0, None]}, "row 1: the label is missing"),
        ({"label": [0, 2]}, "label 2 has no class name"),
        ({"label": [[0], [0, 1]]}, "one label"),
        ({"site": pa.array([b"x", b"\xff"]).view(pa.string())}, "Cannot read"),
        ({"image": [png(1), None]}, "row 1: .*neither bytes"),
        ({"image": [png(1), {"bytes": b"junk", "path": "x.png"}]}, r"row 1 \(x.png\) is damaged"),
    ],
)
def test_bad_rows_are_named(read, columns, message):
    with pytest.raises(InputError, match=message):
        read(**columns)


def test_repeated_values_count_towards_the_limit(read, monkeypatch):
    monkeypatch.setattr(limits, "MAX_SET_BYTES", 150_000)
    with pytest.raises(InputError, match="limit"):
        read(note=["x" * 100_000] * 2)


def test_another_kind_of_file_is_refused(tmp_path):
    (tmp_path / "set.parquet").write_text("path,label")
    with pytest.raises(InputError, match="Cannot read"):
        load_set(tmp_path / "set.parquet")


def test_a_real_file(shared, tmp_path):
    pq.write_table(pq.read_table(shared / "data/cifar10-jpeg-test.parquet")[::100], tmp_path / "part.parquet")
    images = load_set(tmp_path / "part.parquet")
    assert images.images.shape == (100, 32, 32, 3)
    assert [images.class_name(label) for label in images.labels] == [
        path.partition("/")[0] for path in images.metadata["path"]
    ]


def test_a_file_past_the_limit_is_refused_unread(read, monkeypatch):
    monkeypatch.setattr(limits, "MAX_SET_BYTES", 100)
    monkeypatch.delattr(pq.ParquetFile, "iter_batches")
    with pytest.raises(InputError, match="limit"):
        read()
