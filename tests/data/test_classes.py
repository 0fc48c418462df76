import io

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from PIL import Image

from adequacy.data import InputError, load_set, open_set
from adequacy.data.classes import match_classes, told_apart


@pytest.mark.parametrize("file", ["train.npz", "train.parquet"])
@pytest.mark.parametrize("stray", ["", "nan", "Cat"])
def test_a_stray_label_does_not_become_a_class(tmp_path, file, stray):
    labels, png = ["cat", "dog", stray], io.BytesIO()
    Image.new("L", (4, 4)).save(png, "PNG")
    np.savez(tmp_path / "train.npz", images=np.zeros((3, 4, 4), np.uint8), labels=labels)
    pq.write_table(pa.table({"image": [png.getvalue()] * 3, "label": labels}), tmp_path / "train.parquet")
    with pytest.raises(InputError, match=f"row 2: (.*{stray!r}|the label is missing)"):
        load_set(tmp_path / file)


@pytest.mark.parametrize(
    ("names", "known", "numbers", "added"),
    [
        (["Dog ", "fox"], ["cat", "dog"], [1, 2], ["fox"]),
        (["a", "A"], ["a", "b"], [0, 2], ["A"]),
        (["1.0", "1", "-1.0"], ["-1", "1"], [1, 1, 0], []),
        (["LABEL_1", "False"], ["0", "1"], [1, 0], []),
        (["01", "001"], [], [0, 1], ["01", "001"]),
    ],
)
def test_names_meet_their_classes_and_never_merge(names, known, numbers, added):
    found, classes = match_classes(names, known)
    assert (found.tolist(), classes) == (numbers, (*known, *added))


def test_two_classes_of_one_name_are_told_apart():
    assert told_apart(["crane", "boat", "crane"]) == ("crane (0)", "boat", "crane (2)")


def test_a_column_of_names_only_spells_out_numbered_labels():
    known, table = ("good", "bad"), pd.DataFrame({"text": list("abc"), "label_text": ["bad", "good", "good"]})
    assert open_set(table.assign(label=[0, 1, 1]), known).labels.tolist() == [1, 0, 0]
    assert open_set(table.assign(label=["bad", "good", "bad"]), known).labels.tolist() == [1, 0, 1]
    with pytest.raises(InputError, match="row 2: 'label' and 'label_text'"):
        open_set(table.assign(label=[0, 1, 0]), known)
