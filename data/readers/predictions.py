"""A table of predictions: what any model said of each input, as the trace that it stands for."""

from pathlib import Path
from typing import Any

import numpy as np

from ..classes import ClassNames, listing
from ..errors import InputError
from ..hashing import digest
from ..probabilities import CLIPPED
from ..trace import Trace
from ..traced_sets import TracedSet
from .answer_columns import Columns, class_scores
from .answer_tables import AnswerTable, Reading, read_answer_table
from .cleaned_lists import holds_inputs, is_cleaned
from .columns import candidates
from .table_formats import open_table
from .tables import Table


def is_predictions(source: Any, has_model: bool = False) -> bool:
    """Say whether a path or a DataFrame is a table with a model's scores or predictions, by its header.

    Parameters
    ----------
    source
        A path or a DataFrame.
    has_model
        If true, a table that also holds inputs counts as a set to run that model on.

    Examples
    --------
    >>> import pandas as pd
    >>> is_predictions(pd.DataFrame({"label": ["cat"], "prediction": ["dog"]}))
    True
    """
    if (table := open_table(source)) is None:
        return False
    titles, scores = table.titles, class_scores(table.titles)
    has_inputs = bool(candidates(titles, "path") or candidates(titles, "text"))
    if has_model:
        return not holds_inputs(table) if is_cleaned(table) else len(scores) > 1 and not has_inputs
    return bool(scores or candidates(titles, "prediction") or candidates(titles, "score"))


def read_predictions(
    source: Any,
    known: ClassNames = None,
    name: str = "predictions",
    *,
    labels_needed: bool = True,
    label_column: str | None = None,
    prediction_column: str | None = None,
    score_column: str | None = None,
    id_column: str | None = None,
    positive: str | None = None,
) -> TracedSet:
    """Read a table of predictions, as the trace that it stands for.

    Parameters
    ----------
    source
        A path or a DataFrame.
    known
        The class names of the model or of the training set, which number the labels. It is empty if that set
        has none.
    name
        What messages call a DataFrame. A file goes by its path.
    labels_needed
        Whether the table must have labels.
    label_column, prediction_column, score_column, id_column
        The table's columns, where they have unusual titles.
    positive
        The class that a lone column of scores is for, where neither its title nor the classes tell.

    Examples
    --------
    >>> import pandas as pd
    >>> table = pd.DataFrame({"label": ["cat", "dog"], "prob_cat": [0.9, 0.6], "prob_dog": [0.1, 0.4]})
    >>> read_predictions(table).trace.predictions.tolist()
    [0, 0]
    """
    columns = Columns(label_column, prediction_column, score_column, id_column)
    reading = Reading("classes", columns, known, positive)
    return as_traced(read_answer_table(table_of(source, name), reading, labels_needed=labels_needed))


def table_of(source: Any, role: str) -> Table:
    if (table := open_table(source, role)) is None:
        name = str(source) if isinstance(source, str | Path) else role
        raise InputError(f"{name} is not a table of predictions: name an existing CSV or Parquet file.")
    return table


def as_traced(table: AnswerTable) -> TracedSet:
    """A table of classes, with one label for each input."""
    classes, labels, notes = table.class_names, table.labels, table.notes
    if labels is not None and labels.ndim > 1:
        raise InputError(f"{table.name} has several labels for an input. Name a metric, such as --metric f1.")
    if table.scores is None and len(classes) < 2:
        raise InputError(
            f"{table.name} names only the class {listing(classes)}. A test set needs two or more."
        )
    if table.scale == "margins" and table.predictions is None and np.ptp(table.answers) == 0:
        raise InputError(f"{table.name}: its scores are no probabilities. Pass --metric roc_auc, say.")
    labelled = labels is not None and bool((labels >= 0).all())
    labels = labels if labelled else np.zeros(len(table), np.int64)
    if table.scores is None:
        trace = Trace.of_predictions(table.predictions, labels, len(classes), table.features)
    else:
        logits = table.logits
        missing = {"own logits": CLIPPED} if table.scale == "probabilities" else {}
        notes += tuple(missing.values())
        served = None if np.array_equal(table.answers, logits.argmax(axis=1)) else table.answers
        trace = Trace(logits, labels, features=table.features, missing=missing, predictions=served)
    edition = f"predictions {digest(trace.answers, trace.labels)[:12]}"
    return TracedSet(
        trace, table.name, edition, classes or None, labelled=labelled, metadata=table.metadata, notes=notes
    )


def of_traced(traced: TracedSet) -> AnswerTable:
    trace = traced.trace
    return AnswerTable(
        traced.name,
        traced.metadata.reindex(range(len(trace))),
        trace.labels if traced.labelled else None,
        trace.served,
        trace.logits if trace.has_scores else None,
        "logits",
        traced.class_names or (),
    )
