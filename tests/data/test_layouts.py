"""Sets as the Hub, Kaggle and labelling tools lay them out."""

import json

import datasets
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from PIL import Image

from adequacy.data import InputError, load_set, open_set
from adequacy.data.input_set import PAIR_SEPARATOR
from adequacy.data.readers.input_tables import read_inputs
from adequacy.data.readers.label_columns import Wanted
from adequacy.data.readers.table_formats import open_table

TEXTS, NAMES = ['a "card", lost', "NA", "where is\nmy refund?"], ["lost", "other", "refund"]
TABLE = pd.DataFrame({"text": TEXTS, "label": NAMES})
WRITERS = {
    "set.csv": lambda path: TABLE.to_csv(path),
    "set.tsv": lambda path: TABLE.set_axis(["Sentence", "Category"], axis=1).to_csv(
        path, sep="\t", index=False
    ),
    "set.csv.gz": lambda path: TABLE.to_csv(path, sep=";", index=False, encoding="utf-8-sig"),
    "set.jsonl": lambda path: TABLE.to_json(path, orient="records", lines=True),
    "set.json": lambda path: TABLE.to_json(path, orient="records"),
    "set.parquet": lambda path: TABLE.to_parquet(path),
    "saved": lambda path: datasets.Dataset.from_pandas(TABLE).class_encode_column("label").save_to_disk(path),
}


def named(inputs):
    return [inputs.class_name(label) for label in inputs.labels]


def shades(images):
    return dict(zip(images.images[:, 0, 0, 0].tolist(), named(images), strict=True))


@pytest.fixture
def pictures(tmp_path):
    (tmp_path / "train_images").mkdir()
    for shade in (1, 2, 3):
        Image.new("L", (4, 4), shade).save(tmp_path / f"train_images/00{shade}.png")
    return tmp_path


@pytest.mark.parametrize("name", WRITERS)
def test_a_text_set_in_any_format(tmp_path, name):
    WRITERS[name](tmp_path / name)
    found = open_set(tmp_path / name)
    assert (found.kind, found.inputs, named(found)) == ("text", TEXTS, NAMES)


def test_a_dataset_keeps_its_own_class_names_and_is_renumbered_by_them():
    features = datasets.Features(
        text=datasets.Value("string"), label=datasets.ClassLabel(names=["yes", "no"])
    )
    dataset = datasets.Dataset.from_dict({"text": ["a", "b", "c"], "label": [0, 1, 1]}, features)
    assert named(open_set(dataset.select([2, 0]))) == ["no", "yes"]
    assert open_set(dataset, ("no", "yes")).labels.tolist() == [1, 0, 0]
    with pytest.raises(InputError, match="holds the splits 'test'"):
        open_set(datasets.DatasetDict(test=dataset))


def test_a_dataset_of_pictures():
    images = [Image.new("L", (4, 4), shade) for shade in (7, 9)]
    dataset = datasets.Dataset.from_dict({"img": images, "label": ["cat", "dog"]})
    assert shades(load_set(open_set(dataset))) == {7: "cat", 9: "dog"}


def test_features_come_as_pandas_reads_them(tmp_path):
    (tmp_path / "set.csv").write_text("age,job,income\n39, clerk, >50K.\n50,, <=50K.\n")
    found = open_set(tmp_path / "set.csv", (" <=50K", " >50K"), label_column="income")
    pd.testing.assert_frame_equal(found.inputs, pd.read_csv(tmp_path / "set.csv").drop(columns="income"))
    assert (found.kind, found.labels.tolist()) == ("row", [1, 0])


@pytest.mark.parametrize(
    "text",
    [
        "pay,code,label\n1.5,007,0\n2,,1\n",
        "pay, code, label\n1.5, 007, 0\n2, , 1\n",
        "pay;code;label\n1,5;007;0\n2;;1\n",
    ],
)
def test_features_keep_their_values_however_they_were_saved(tmp_path, text):
    (tmp_path / "set.csv").write_text(text)
    frame = read_inputs(open_table(tmp_path / "set.csv"), Wanted(text_columns=("Code",))).inputs
    assert frame.fillna("").to_numpy().tolist() == [[1.5, "007"], [2, ""]]


def test_the_record_of_who_chose_a_set_is_no_feature():
    found = open_set(pd.DataFrame({"age": [39, 50], "chosen_by_1": [0, 0], "label": [0, 1]}))
    assert (list(found.inputs), list(found.metadata)) == (["age"], ["age", "chosen_by_1"])


def test_a_frames_features_are_its_columns_as_they_are():
    frame = pd.DataFrame({"Unnamed: 0": [5, 6], "age": [39, 50], "label": [0, 1]}).rename_axis("person")
    found = open_set(frame)
    assert (list(found.inputs), "person" in found.metadata) == (["Unnamed: 0", "age"], True)


def test_marks_between_thousands_are_named(tmp_path):
    (tmp_path / "set.csv").write_text('pay,label\n900,0\n"1,200",1\n')
    with pytest.raises(InputError, match="line 3: pay is '1,200'"):
        open_set(tmp_path / "set.csv")


@pytest.mark.parametrize(
    "table",
    [
        "id,label\n001,cat\n002,dog\n003,cat\n",
        "image_id,cat,dog\n001,1,0\n002,0,1\n003,1,0\n",
        "image,choice\n/data/up/001.png,cat\n/data/up/002.png,dog\n/data/up/003.png,cat\n",
    ],
)
def test_lists_of_pictures_nearby(pictures, table):
    (pictures / "train.csv").write_text(table)
    assert shades(load_set(pictures / "train.csv")) == {1: "cat", 2: "dog", 3: "cat"}


@pytest.mark.parametrize(
    "table",
    [
        "image_id,cat,dog\n001,1,1\n002,0,1\n",
        "path,label\n001.png,cat\n002.png,dog\n003.png,cat|dog\n",
        "path,label\n001.png,cat\n001.png,dog\n",
    ],
)
def test_several_labels_for_one_input_are_refused(pictures, table):
    (pictures / "train.csv").write_text(table)
    with pytest.raises(InputError, match="Several labels for one input"):
        load_set(pictures / "train.csv")


def test_a_metadata_file_beside_the_pictures(pictures):
    rows = [{"file_name": f"00{shade}.png", "label": name} for shade, name in ((2, "dog"), (1, "cat"))]
    (pictures / "train_images/metadata.jsonl").write_text("\n".join(map(json.dumps, rows)))
    with pytest.raises(InputError, match="lists only 2 of the 3 images"):
        load_set(pictures / "train_images")
    (pictures / "train_images/003.png").unlink()
    assert shades(load_set(pictures / "train_images")) == {1: "cat", 2: "dog"}


def test_a_folders_own_list_gives_the_labels_or_else_describes_the_pictures(make_folder):
    folder = make_folder("set", "ab")
    (folder / "metadata.csv").write_text("file_name,label\na/0.png,b\nb/0.png,a\n")
    assert shades(load_set(folder)) == {10: "b", 20: "a"}
    (folder / "metadata.csv").write_text("file_name,site\nb/0.png,north\na/0.png,south\n")
    found = load_set(folder)
    assert (shades(found), found.metadata["site"].tolist()) == ({10: "a", 20: "b"}, ["south", "north"])


def test_a_name_that_fits_two_pictures_is_refused(make_folder):
    folder = make_folder("set", "ab")
    (folder / "list.csv").write_text("path,label\n0.png,cat\n")
    with pytest.raises(InputError, match="could be any of"):
        load_set(folder / "list.csv")


def test_pairs_of_texts():
    table = pd.DataFrame({"premise": ["a"], "hypothesis": ["b"], "label": [0]})
    assert open_set(table).inputs == [f"a{PAIR_SEPARATOR}b"]
    table.columns = ["question", "answer", "label"]
    with pytest.raises(InputError, match="--text-column question,answer"):
        open_set(table)
    assert open_set(table, text_column="question,answer").inputs == [f"a{PAIR_SEPARATOR}b"]


def test_shards(tmp_path):
    for shard, rows in enumerate((TABLE[:2], TABLE[2:])):
        rows.to_parquet(tmp_path / f"test-0000{shard}-of-00002.parquet")
    assert open_set(tmp_path).inputs == open_set(tmp_path / "test-*.parquet").inputs == TEXTS
    with pytest.raises(InputError, match="only 1 of 2 shards"):
        open_set(tmp_path / "test-00000-of-00002.parquet")


def test_a_dataset_that_was_saved_twice_is_not_read_twice(tmp_path):
    for shards in (2, 1):
        datasets.Dataset.from_pandas(TABLE).save_to_disk(tmp_path, num_shards=shards)
    with pytest.raises(InputError, match="mixes two sets"):
        open_set(tmp_path)


def test_the_limit_holds_for_all_shards_together(tmp_path, monkeypatch):
    monkeypatch.setattr("adequacy.data.limits.MAX_SET_BYTES", 40_000)
    for shard in range(2):
        pd.DataFrame({"x": 0.5, "label": [0, 1] * 750}).to_parquet(tmp_path / f"part-{shard}.parquet")
    assert len(open_set(tmp_path / "part-0.parquet")) == 1500
    with pytest.raises(InputError, match="limit"):
        open_set(tmp_path)


def test_labels_from_one_and_withheld_labels():
    with pytest.raises(InputError, match="--classes 1,2"):
        open_set(TABLE.assign(label=[3, 1, 2]), tuple(NAMES))
    assert open_set(TABLE.assign(label=[3, 1, 2]), ("1", "2", "3")).labels.tolist() == [2, 0, 1]
    assert not open_set(TABLE.assign(label=-1), labels_needed=False).labelled
    with pytest.raises(InputError, match="can only be a --pool"):
        open_set(TABLE.assign(label=-1))


def test_a_pair_of_any_library_that_speaks_arrow():
    table = pa.table({"age": [39, 50], "label": ["b", "a"]})
    found = open_set((table.select(["age"]), table["label"]))
    assert (found.inputs["age"].tolist(), found.labels.tolist()) == ([39, 50], [1, 0])


def test_any_object_with_a_length_and_items():
    class Plain:
        def __len__(self):
            return 3

        def __getitem__(self, row):
            return np.full((4, 4), row, np.uint8), row % 2

    assert [(each.max(), label) for each, label in open_set(Plain()).read()] == [(0, 0), (1, 1), (2, 0)]
