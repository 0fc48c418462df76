"""A table of predictions: what any model said of each input, as the trace that it stands for."""

import warnings
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ..classes import ClassNames, as_number, listing
from ..errors import InputError
from ..hashing import digest
from ..probabilities import CLIPPED, as_logits, not_summing_to_one
from ..trace import Trace
from ..traced_sets import TracedSet
from .cells import is_withheld
from .cleaned_lists import FLAGS, PICTURE, is_cleaned, kept
from .columns import candidates, column_for, family
from .label_columns import label_title
from .predicted_classes import classes_of_columns, classes_of_names, numbered
from .table_formats import open_table
from .tables import FILL_IN, Table


class Layout(NamedTuple):
    """The titles of a table's columns, by what they are for."""

    label: str | None
    prediction: str | None
    scores: dict[str, str]  # each with its class
    are_logits: bool
    features: list[str]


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
    table = open_table(source)
    return table is not None and has_predictions(table, has_model)


def has_predictions(table: Table, has_model: bool) -> bool:
    titles = table.titles
    scores = family(titles, "logit") or family(titles, "prob")
    if has_model and is_cleaned(table):
        return PICTURE not in titles and ("path" in titles or len(titles) <= len(FLAGS) + len(scores) + 1)
    if has_model:
        return len(scores) > 1 and not (candidates(titles, "path") or candidates(titles, "text"))
    return bool(scores or candidates(titles, "prediction"))


def read_predictions(
    source: Any,
    known: ClassNames = None,
    name: str = "predictions",
    *,
    labels_needed: bool = True,
    label_column: str | None = None,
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
    labels_needed, label_column
        Whether the table must have labels, and their column if it has an unusual title.

    Examples
    --------
    >>> import pandas as pd
    >>> table = pd.DataFrame({"label": ["cat", "dog"], "prob_cat": [0.9, 0.6], "prob_dog": [0.1, 0.4]})
    >>> read_predictions(table).trace.predictions.tolist()
    [0, 0]
    """
    if (table := open_table(source, name)) is None:
        name = str(source) if isinstance(source, str | Path) else name
        raise InputError(f"{name} is not a table of predictions: name an existing CSV or Parquet file.")
    layout = layout_of(table, labels_needed, label_column)
    rows, notes = kept(table, table.read([*layout.scores, *layout.features]))
    labelled = layout.label is not None and (labels_needed or not is_withheld(rows[layout.label]).any())
    labels = rows[layout.label] if labelled else None
    features, zeros = _features(table, rows, layout.features), np.zeros(len(rows), np.int64)
    if layout.scores:
        class_names, titles, numbers = classes_of_columns(table, layout.scores, labels, known)
        logits = _filled(table, rows, titles) if layout.are_logits else _logarithms(table, rows, titles)
        notes += [] if layout.are_logits else [CLIPPED]
        if layout.prediction:
            logits = _with_ties_settled(table, logits, rows[layout.prediction], class_names)
        trace = Trace(logits, numbers if labelled else zeros, features=features)
    else:
        class_names, numbers, predictions = classes_of_names(table, labels, rows[layout.prediction], known)
        trace = Trace.of_predictions(predictions, numbers if labelled else zeros, len(class_names), features)
    used = [layout.label, layout.prediction, *layout.scores, *family(table.titles, "prob"), *layout.features]
    metadata = _metadata(table, rows.drop(columns=[title for title in used if title]))
    edition = f"predictions {digest(trace.answers, trace.labels)[:12]}"
    return TracedSet(
        trace, table.name, edition, class_names, labelled=labelled, metadata=metadata, notes=(*notes,)
    )


def layout_of(table: Table, labels_needed: bool, label_column: str | None) -> Layout:
    titles, name = table.titles, table.name
    logits = family(titles, "logit")
    scores, prediction = logits or family(titles, "prob"), column_for(titles, "prediction", name)
    if len(scores) < 2 and not prediction:
        raise InputError(
            f"{name} needs a prob_CLASS or logit_CLASS column for every class, also if there are only two, "
            f"or a column 'prediction'. Its columns are {listing(titles)}."
        )
    label = label_title(table, titles, labels_needed, label_column)
    if labels_needed and not label:
        raise InputError(
            f"{name} has no column 'label' with the true classes. Its columns are {listing(titles)}. "
            "Add it, or name it with --label-column."
        )
    places = {title: as_number(end) for title, end in family(titles, "feature").items()}
    features = sorted((title for title in places if places[title] is not None), key=lambda t: places[t] or 0)
    return Layout(label, prediction, scores if len(scores) > 1 else {}, bool(logits), features)


def _filled(table: Table, rows: Any, titles: list[str]) -> np.ndarray:
    values = np.array(rows[titles].to_numpy(), np.float32, order="C")
    _require_finite(table, rows, values, titles)
    return values


def _require_finite(table: Table, rows: Any, values: np.ndarray, titles: list[str]) -> None:
    if (wrong := ~np.isfinite(values)).any():
        row, place = divmod(int(wrong.argmax()), len(titles))
        fault = "missing" if np.isnan(values[row, place]) else "infinite"
        table.refuse(rows, wrong.any(axis=1), f"{titles[place]} is {fault}", FILL_IN)


def _logarithms(table: Table, rows: Any, titles: list[str]) -> np.ndarray:
    values = _filled(table, rows, titles)
    remedy = "If these are logits, call the columns logit_CLASS."
    table.refuse(rows, values.min(axis=1) < -1e-6, "a probability is negative", remedy)
    if abs(np.median(values.sum(axis=1)) - 100) < 2:  # percentages without their sign
        values /= 100
    if (wrong := not_summing_to_one(values)).any():
        cause = f"the probabilities sum to {values[wrong.argmax()].sum():.4g}, not to 1"
        table.refuse(rows, wrong, cause, f"Give every class its column, from one softmax. {remedy}")
    return as_logits(values)


def _with_ties_settled(table: Table, logits: np.ndarray, column: Any, names: tuple[str, ...]) -> np.ndarray:
    """Rounded scores tie, and the prediction beside them says which class was ahead."""
    said = numbered(column, names)
    rows = np.flatnonzero((said >= 0) & (said != logits.argmax(axis=1)))
    best = logits[rows].max(axis=1)
    tied = logits[rows, said[rows]] == best
    logits[rows[tied], said[rows[tied]]] = np.nextafter(best[tied], np.float32(np.inf))
    if len(others := rows[~tied]):
        warnings.warn(
            f"{table.at(column.index[others[0]])}: {column.name!r} is not the class with the highest score "
            f"({len(others):,} such rows). The scores were used. Remove them to assess the predictions.",
            stacklevel=2,
        )
    return logits


def _features(table: Table, rows: Any, titles: list[str]) -> np.ndarray | None:
    if titles:
        return _filled(table, rows, titles)
    if not (title := column_for(table.titles, "features", table.name)):
        return None
    cells = rows.pop(title)
    table.refuse(rows, cells.isna(), "the features are missing", FILL_IN)
    lists = [cell.strip("[]").replace(",", " ").split() if isinstance(cell, str) else cell for cell in cells]
    sizes = np.array([np.size(each) for each in lists])
    table.refuse(rows, sizes != sizes[0], f"there are not {sizes[0]} features, as in the first row", FILL_IN)
    try:
        values = np.array(lists, np.float32).reshape(len(rows), -1)
    except (ValueError, TypeError) as error:
        raise InputError(
            f"{table.name}: {title!r} must hold a list of numbers in each row ({error})."
        ) from error
    _require_finite(table, rows, values, ["a feature"] * values.shape[1])
    return values


def _metadata(table: Table, rows: Any) -> pd.DataFrame:
    if title := column_for(table.titles, "id", table.name):
        ids = rows[title]
        table.refuse(rows, ids.isna(), "the id is missing", FILL_IN)
        if (again := ids.duplicated()).any():
            first = ids.index[ids == (repeated := ids[again].iloc[0])][0]
            cause = f"the id {str(repeated)!r} is also that of {table.unit} {first}"
            table.refuse(rows, again, cause, "Give each input one row, with an id of its own.")
        rows = rows.rename(columns={title: "id"})
    return table.metadata(rows)
