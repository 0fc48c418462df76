"""Select the inputs of a study that are worth keeping, and save them with the originals that chose them."""

from functools import partial

import numpy as np
import pandas as pd

from ..data import ImageSet, InputSet, save_set
from ..data.choosers import chooser_record
from ..data.csv_files import to_csv
from ..data.output_folder import Content, OutputFolder
from ..data.readers.cleaned_lists import FLAGS
from ..data.readers.folders import refuse_class_folders
from ..mutation.kill_rules import AgainstTheOriginal
from ..mutation.selection import Selection, named_score, select
from .study import Study

FILES = ("kept.csv", "images.npz")


def select_from(
    study: Study,
    folder: OutputFolder,
    *,
    score: str,
    inputs: int,
    seconds: float | None,
    clean_only: bool,
    seed: int,
) -> Selection:
    """Save pictures as a set. A pick of clean inputs is also saved as a list of the test set's rows."""
    refuse_class_folders(folder.path)
    # A whole corruption drifts with the seed, which hides faults from any rule that allows for retraining.
    clean_only = clean_only or not isinstance(named_score(score).rule, AgainstTheOriginal)
    pool = study.pool()
    candidates = np.flatnonzero(
        pool.metadata["part"].isin(["clean"] if clean_only else ["clean", "corrupted"])
    )
    selection = select(
        study.table, inputs=inputs, seconds=seconds, candidates=candidates, score=score, seed=seed
    )
    choosers = study.table.originals[selection.chosen_by]
    files: dict[str, Content] = {}
    if isinstance(pool, ImageSet):
        chosen = pool.take(selection.rows)
        chosen.metadata = chosen.metadata.join(
            chooser_record(list(pool.names_of(choosers[:, selection.rows])))
        )
        files["images.npz"] = partial(save_set, chosen)
    if (pool.metadata["part"].iloc[selection.rows] == "clean").all():
        size = study.info["test"]["size"]
        listed = _as_cleaned_list(pool.take(slice(size)), selection.rows)
        listed["prediction"] = pool.names_of(study.table.originals[0, :size])
        files["kept.csv"] = to_csv(listed.join(chooser_record(list(pool.names_of(choosers[:, :size])))))
    folder.write(files)
    return selection


def _as_cleaned_list(test: InputSet, kept: np.ndarray) -> pd.DataFrame:
    """It holds the texts or a table's columns too, so that a model can be run on it."""
    rows = np.arange(len(test))
    listed = pd.DataFrame({"row": rows, "keep": np.isin(rows, kept)}).reindex(columns=FLAGS)
    listed["label"] = test.names_of(test.labels)
    if isinstance(test.inputs, pd.DataFrame):
        return listed.join(test.inputs.reset_index(drop=True), rsuffix="_")
    return listed.assign(text=test.inputs) if test.kind == "text" else listed
