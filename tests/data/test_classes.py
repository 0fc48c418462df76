import io

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from PIL import Image

from adequacy.data import InputError, load_set


@pytest.mark.parametrize("file", ["train.npz", "train.parquet"])
@pytest.mark.parametrize("stray", ["", "nan", "Cat"])
def test_a_stray_label_does_not_become_a_class(tmp_path, file, stray):
    labels, png = ["cat", "dog", stray], io.BytesIO()
    Image.new("L", (4, 4)).save(png, "PNG")
    np.savez(tmp_path / "train.npz", images=np.zeros((3, 4, 4), np.uint8), labels=labels)
    pq.write_table(pa.table({"image": [png.getvalue()] * 3, "label": labels}), tmp_path / "train.parquet")
    with pytest.raises(InputError, match=f"row 2: (.*{stray!r}|the label is missing)"):
        load_set(tmp_path / file)
