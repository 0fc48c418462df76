"""Signs that files of answers were not read as their writer meant them."""

import numpy as np
import pandas as pd

from ..data.checks import near_chance
from ..data.classes import matches
from ..data.errors import InputError
from ..data.readers.answer_tables import AnswerTable
from ..data.readers.cells import distinct_names
from .answer_runs import Runs


def refuse_hidden_labels(runs: Runs) -> None:
    """Without labels nothing can fail, so it must be clear that the files have none."""
    first, remedy = runs.tables[0], "If there are no labels, pass --max-changed or --to-label."
    if first.predictions is None and first.scored_class is not None:
        raise InputError(
            f"{first.name} has scores and no labels. For each input's own, pass --metric score. {remedy}"
        )
    for title, cells in first.metadata.items():
        names = distinct_names(cells.head(1000))[1]
        if title != "id" and len(matches(names, first.class_names)) > max(1, len(names) / 2):
            raise InputError(
                f"{first.name} has no column 'label', and {title!r} holds classes. "
                f"Name the column of labels with --label-column. {remedy}"
            )


def refuse_shifted_classes(labels: np.ndarray, *models: AnswerTable) -> None:
    """Models that are near chance, and would not be under other class numbers, were not read rightly."""
    if not all(near_chance(model.answers, labels) for model in models):
        return
    pairs = pd.DataFrame({"answer": models[0].answers, "label": labels}).value_counts().reset_index()
    commonest = pairs.drop_duplicates("answer").drop_duplicates("label")
    # Renamed, they must come halfway from always giving the commonest class to being always right.
    if 2 * commonest["count"].sum() < len(labels) + np.bincount(labels).max():
        return
    answer, label = (models[0].class_names[commonest[role].iloc[0]] for role in ("answer", "label"))
    raise InputError(
        f"{' and '.join(model.name for model in models)} are no better than chance, yet their answers follow "
        f"the labels: {answer!r} mostly stands beside the label {label!r}. Do the labels count from 1 and "
        "the predictions from 0, or are the classes in another order? Name them alike."
    )
