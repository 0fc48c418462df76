"""The built-in sets that are never downloaded. Their publishers' files are read from the data folder."""

import re
from pathlib import Path

import numpy as np
import pandas as pd

from .errors import InputError
from .files import datasets_dir
from .hashing import digest
from .input_set import InputSet
from .readers.arrow_files import parquet_table
from .readers.folders import read_folder
from .readers.input_tables import read_inputs
from .readers.label_columns import Wanted
from .readers.tables import FrameTable

ADULT_COLUMNS = (
    *("age", "workclass", "fnlwgt", "education", "education_num", "marital_status", "occupation"),
    *("relationship", "race", "sex", "capital_gain", "capital_loss", "hours_per_week", "native_country"),
    "income",
)
FLOWERS_TESTED = 0.3  # of the photographers


def banking77(split: str) -> InputSet:
    """Casanueva and others, PolyAI; CC BY 4.0."""
    path = _present("github.com/PolyAI-LDN/task-specific-datasets", f"banking77/{split}.csv")
    return _titled("BANKING77", read_inputs(FrameTable(pd.read_csv(path), str(path)), Wanted(kind="text")))


def adult(split: str) -> InputSet:
    """Becker and Kohavi, UCI; CC BY 4.0."""
    path = _present("archive.ics.uci.edu/dataset/2", f"adult/adult.{'data' if split == 'train' else 'test'}")
    rows = pd.read_csv(path, names=ADULT_COLUMNS, skipinitialspace=True, comment="|")
    rows["income"] = rows["income"].str.rstrip(".")
    return _titled(
        "Adult", read_inputs(FrameTable(rows, str(path)), Wanted(label_column="income", kind="row"))
    )


def flowers(split: str) -> InputSet:
    """TensorFlow's flower photos, CC BY 2.0. They have no split, so each photographer's name picks a side."""
    path = _present("tensorflow.org/datasets/catalog/tf_flowers", "flower_photos", "flowers-128.parquet")
    if path.is_file():
        photos = read_inputs(parquet_table(path, str(path)), Wanted(kind="image"))
    else:
        photos = read_folder(path, str(path), Wanted())
        credits = re.findall(r"(?m)^(\S+) CC-BY by (.*) - http", (path / "LICENSE.txt").read_text("utf-8"))
        photos.metadata["photographer"] = photos.metadata["path"].map(dict(credits))
    luck = np.array([int(digest(str(name))[:8], 16) / 16**8 for name in photos.metadata["photographer"]])
    return _titled("Flower photos", photos.take(np.flatnonzero((luck < FLOWERS_TESTED) == (split == "test"))))


def _present(publisher: str, *names: str) -> Path:
    paths = [datasets_dir() / name for name in names]
    if found := next(filter(Path.exists, paths), None):
        return found
    raise InputError(f"There is no {paths[0]}. Get it from {publisher}, and put it there.")


def _titled(title: str, inputs: InputSet) -> InputSet:
    inputs._edition = f"{title} ({inputs.edition})"
    return inputs
