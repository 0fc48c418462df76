import numpy as np
import pandas as pd
import pytest

from adequacy.data import ImageSet, InputError

PIXELS = np.arange(3, dtype=np.uint8).reshape(3, 1, 1)


def test_take_keeps_rows_together():
    images = ImageSet(PIXELS, [0, 1, 1], class_names="ab", metadata=pd.DataFrame({"site": list("xyz")}))
    taken = images.take([2, 0])
    assert (taken.images.ravel().tolist(), taken.labels.tolist()) == ([2, 0], [1, 0])
    assert taken.metadata["site"].to_dict() == {0: "z", 1: "x"}
    assert taken.class_name(1) == "b"
    assert taken.edition != images.edition


@pytest.mark.parametrize(
    ("labels", "message"),
    [([0, 1, -1], "-1"), ([0, 1, 0.5], "0.5"), ([0, 1, np.nan], "nan"), ([0, 1, 2], "2")],
)
def test_a_bad_label_is_named(labels, message):
    with pytest.raises(InputError, match=f"(one is|label) {message}"):
        ImageSet(PIXELS, labels, class_names="ab")
