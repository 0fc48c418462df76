"""A test set's rows with their flags, as a table of predictions."""

from pathlib import Path

import pandas as pd

from ..data.pictures import PictureFiles
from ..data.readers.cleaned_lists import PICTURE
from .audit import Audit

RESERVED = r"^(label|prediction|features|dataset_index|(prob|logit|feature)_.*)$"


def cleaned_table(found: Audit) -> pd.DataFrame:
    """Return every test row with its flags. Whoever reads it leaves out the rows whose `keep` is false."""
    test, trace, names = found.test, found.test.trace, found.class_names
    metadata = test.metadata.drop(
        columns=[*test.metadata.filter(regex=RESERVED), *found.flags], errors="ignore"
    )
    start = pd.DataFrame({"row": test.indices, "label": names[trace.labels]})
    inputs = None if test.inputs is None else test.inputs.inputs
    if test.noun == "text":
        metadata = metadata.assign(text=inputs)
    elif isinstance(inputs, PictureFiles) and isinstance(inputs.files[0], Path):
        metadata = metadata.assign(**{PICTURE: [str(Path(str(file)).resolve()) for file in inputs.files]})
    if trace.has_scores:
        answers = pd.DataFrame(trace.logits, columns=[f"logit_{name}" for name in names])
    else:
        answers = pd.DataFrame({"prediction": names[trace.predictions]})
    return pd.concat([start, found.flags, metadata.drop(columns="row", errors="ignore"), answers], axis=1)
