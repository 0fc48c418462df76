"""What a table says of each input: its label, the answer that the model served, and its scores."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal, Self

import numpy as np
import pandas as pd

from ..classes import ClassNames, listing, matches
from ..errors import InputError
from ..probabilities import as_logits, not_summing_to_one
from .answer_columns import (
    Columns,
    class_scores,
    feature_titles,
    holds_lists,
    label_column,
    prediction_column,
    refuse_ranks,
    score_column,
    several_labels,
)
from .cells import as_floats
from .cleaned_lists import PLACE, kept
from .columns import column_for, family, taken_note
from .label_columns import no_labels
from .predicted_classes import among_scored, named_classes, scored_class, scored_classes
from .tables import FILL_IN, INDEX, Table

SEVERAL = "With several labels for an input, every file needs its columns label_CLASS."

# What the answers are: classes, a regression's values, or each input's own score, such as a judge's mark.
Task = Literal["classes", "values", "scores"]
Scale = Literal["probabilities", "logits", "margins"]  # a margin is the lone score of one of two classes


@dataclass(frozen=True)
class Reading:
    """What the user said of how tables of answers are to be read."""

    task: Task = "classes"
    columns: Columns = Columns()  # noqa: RUF009 (it is a tuple)
    known: ClassNames = None
    positive: str | None = None  # the class that a lone column of scores is for
    every_row: bool = False  # also those in which a column `keep` is false


@dataclass(frozen=True)
class AnswerTable:
    """Classes are numbered as in `class_names`, and a missing label is -1, or NaN in a regression.

    With several labels for an input, `labels` and `predictions` have a column of 0 and 1 for each class.
    With several samples for an input, `predictions` has a column for each.
    """

    name: str
    metadata: pd.DataFrame
    labels: np.ndarray | None = None
    predictions: np.ndarray | None = None  # as they were served
    scores: np.ndarray | None = None  # a column for each class
    scale: Scale = "probabilities"
    class_names: tuple[str, ...] = ()
    scored_class: str | None = None  # of a lone column of scores; "" if the table does not say which
    features: np.ndarray | None = None
    saved_index: np.ndarray | None = None  # as pandas gave it to the rows
    notes: tuple[str, ...] = ()

    def __len__(self) -> int:
        return len(self.metadata)

    @property
    def is_partial(self) -> bool:
        """Whether it may hold only some rows of the whole set, as a cleaned list does."""
        return PLACE in self.metadata

    @property
    def indices(self) -> np.ndarray:
        """Each row's number in the whole set."""
        return np.asarray(self.metadata.get(PLACE, np.arange(len(self))))

    @cached_property
    def answers(self) -> np.ndarray:
        """The served answers or, where the table gives none, the classes with the highest scores."""
        return np.asarray(self.scores).argmax(axis=1) if self.predictions is None else self.predictions

    @property
    def logits(self) -> np.ndarray:
        scores = np.asarray(self.scores)
        return as_logits(scores) if self.scale == "probabilities" else scores.astype(np.float32, copy=False)

    def take(self, rows: np.ndarray) -> Self:
        if np.array_equal(rows, np.arange(len(self))):
            return self
        parts = {
            name: getattr(self, name)
            for name in ("labels", "predictions", "scores", "features", "saved_index")
        }
        arrays = {name: values[rows] for name, values in parts.items() if values is not None}
        metadata = self.metadata.assign(**{PLACE: self.indices}).iloc[rows].reset_index(drop=True)
        return replace(self, metadata=metadata, **arrays)


def read_answer_table(table: Table, reading: Reading, *, labels_needed: bool) -> AnswerTable:
    """Read a table's rows once. Its notes say which columns were taken, and which rows were left out."""
    chosen, task = reading.columns, reading.task
    flags = several_labels(table, chosen) if task == "classes" else {}
    label = None if task == "scores" or flags else label_column(table, chosen, labels_needed)
    if labels_needed and task != "scores" and not (label or flags):
        raise InputError(no_labels(table))
    scores = class_scores(table.titles) if task == "classes" and not chosen.score else {}
    features = feature_titles(table.titles) if task == "classes" else []
    rows = table.read([*scores, *features] if len(scores) > 1 else features, with_index=True)
    rows, notes = kept(table, rows, reading.every_row)
    if flags:
        parts, taken = _several_labels(table, rows, flags, scores)
    elif task == "classes":
        parts, taken = _classes(table, rows, label, scores, reading)
    else:
        parts, taken = _numbers(table, rows, label, reading)
    found = AnswerTable(table.name, pd.DataFrame(), features=_features(table, rows, features), **parts)
    if labels_needed and label:
        missing = np.asarray(found.labels) < 0 if task == "classes" else np.isnan(np.asarray(found.labels))
        cell = rows[label].iloc[missing.argmax()]
        mark = "" if pd.isna(cell) else f" If {str(cell)!r} is a class, name every class with --classes."
        table.refuse(rows, missing, "the label is missing", FILL_IN + mark)
    used = [title for titles in taken.values() for title in titles if title]
    rows = rows.drop(columns=[*used, *scores, *family(table.titles, "prob"), *features], errors="ignore")
    key = column_for(list(rows), "id", table.name, chosen.id)
    sample = column_for(list(rows), "sample", table.name) if key else None
    if key:
        _require_own_ids(table, rows, key, sample)
    text = column_for(list(rows), "text", table.name, chosen.text) if chosen.text else None
    titles = {title: role for role, title in (("text", text), ("id", key), ("sample", sample)) if title}
    rows = rows.drop(columns=[role for role in titles.values() if role in rows and role not in titles])
    metadata = table.metadata(rows.rename(columns=titles))
    index = metadata.pop(INDEX).to_numpy() if INDEX in metadata else None
    note = taken_note(table.name, taken | {"key": [key, sample]})
    return replace(found, metadata=metadata, saved_index=index, notes=(*notes, note))


Parts = tuple[dict[str, Any], dict[str, list[Any]]]  # fields of an `AnswerTable`, and the titles taken


def _classes(table: Table, rows: Any, label: str | None, scores: dict[str, str], reading: Reading) -> Parts:
    chosen, known = reading.columns, reading.known
    prediction = prediction_column(table, rows, chosen)
    roles = {"label": label, "prediction": prediction}
    columns = {what: rows[title] for what, title in roles.items() if title}
    if len(scores) > 1:
        titles, own = scored_classes(table, scores, known)
        values = _filled(table, rows[titles])
    elif (score := score_column(table, rows, chosen, prediction)) and holds_lists(rows[score]):
        titles, values = [score], _vectors(table, rows[score], float)
        places = [str(place) for place in range(values.shape[1])]
        own = list(known) if known and len(known) == len(places) else places
    else:
        return _with_one_score(table, rows, columns, score, reading)
    refuse_ranks(table, titles, own, values, columns.get("prediction"))
    numbers, names = {}, own
    for what, column in reversed(columns.items()):
        numbers[what], names = among_scored(table, column, what, own, known)
    scale = _scale(titles[0])
    parts = {
        "labels": numbers.get("label"),
        "predictions": numbers.get("prediction"),
        "scores": values if scale == "logits" else _probabilities(table, rows, values),
        "scale": scale,
        "class_names": known or tuple(names),
    }
    return parts, {"label": [label], "answer": [prediction], "scores": titles}


def _with_one_score(
    table: Table, rows: Any, columns: dict[str, Any], score: str | None, reading: Reading
) -> Parts:
    """Classes that only the labels and predictions name, and perhaps the score of one of two."""
    if not score and "prediction" not in columns:
        raise InputError(
            f"{table.name} needs a column 'prediction', a prob_CLASS or logit_CLASS column for every class, "
            f"or with two classes a column 'score'. Its columns are {listing(table.titles)}. "
            "Name one with --prediction-column or --score-column."
        )
    classes, numbers = named_classes(table, columns, reading.known) if columns else (reading.known or (), {})
    served = numbers.get("prediction")
    parts: dict[str, Any] = {"labels": numbers.get("label"), "predictions": served, "class_names": classes}
    taken = {what.replace("prediction", "answer"): [column.name] for what, column in columns.items()}
    if not score:
        return parts, taken
    titled = class_scores([score]).get(score)
    named, is_stated = titled or reading.positive, len(classes) == 2 and matches([titled or ""], classes)
    if served is not None and not (reading.columns.score or is_stated):
        if len(classes) != 2 or (above := _class_above_threshold(rows[score], served)) is None:
            return parts, taken  # it is the confidence in the prediction, whichever that is
        named = classes[above]
    values = _filled(table, table.floats(rows[[score]]))[:, 0]
    is_probability = _scale(score) != "logits" and values.min() >= 0 and values.max() <= 1
    both = np.column_stack([1 - values if is_probability else np.zeros(len(values)), values])
    place = scored_class(table.name, score, classes, named) if classes else 1
    parts |= {
        "scores": both if place else both[:, ::-1],
        "scale": "probabilities" if is_probability else "margins",
        "scored_class": classes[place] if classes else named or "",
    }
    return parts, taken | {"scores": [score]}


def _class_above_threshold(scores: Any, served: np.ndarray) -> int | None:
    """The one of two classes that is predicted just where the score is high, if there is one."""
    ranges = as_floats(scores).groupby(served).agg(["min", "max", "mean"]).sort_values("mean")
    is_split = (
        len(ranges) == 2 and ranges["max"].iloc[0] <= ranges["min"].iloc[1] and ranges["mean"].is_unique
    )
    return int(ranges.index[1]) if is_split else None


def _several_labels(table: Table, rows: Any, flags: dict[str, str], scores: dict[str, str]) -> Parts:
    classes = tuple(flags.values())
    found = {"label": flags, "answer": family(table.titles, "prediction")}
    found["scores"] = scores or family(table.titles, "score")
    taken = {what: scored_classes(table, each, classes)[0] for what, each in found.items() if each}
    if len(taken) < 2:
        raise InputError(f"{table.name} needs a column prob_X or prediction_X beside each column label_X.")
    values = {what: _filled(table, table.floats(rows[titles])) for what, titles in taken.items()}
    for what in {"label", "answer"} & set(values):
        wrong = ~np.isin(values[what], (0, 1)).all(axis=1)
        table.refuse(rows, wrong, f"a {what} is not 0 or 1", "Correct it.")
        values[what] = values[what].astype(np.int8)
    parts = {"labels": values["label"], "predictions": values.get("answer"), "scores": values.get("scores")}
    return parts | {"scale": _scale(next(iter(scores), "")), "class_names": classes}, taken


def _numbers(table: Table, rows: Any, label: str | None, reading: Reading) -> Parts:
    role = "score" if reading.task == "scores" else "prediction"
    if not (title := column_for(table.titles, role, table.name, getattr(reading.columns, role))):
        raise InputError(
            f"{table.name} has no column {role!r}. Its columns are {listing(table.titles, 30)}. "
            f"Name it with --{role}-column."
        )
    labels = table.floats(rows[[label]]).to_numpy()[:, 0] if label else None
    predictions = _filled(table, table.floats(rows[[title]]))[:, 0]
    return {"labels": labels, "predictions": predictions}, {"label": [label], "answer": [title]}


def _scale(title: str) -> Scale:
    return "logits" if "logit" in title.lower() else "probabilities"


def _filled(table: Table, cells: Any) -> np.ndarray:
    values = np.ascontiguousarray(cells.to_numpy())
    if (wrong := ~np.isfinite(values)).any():
        row, place = divmod(int(wrong.argmax()), values.shape[1])
        fault = "missing" if np.isnan(values[row, place]) else "infinite"
        table.refuse(cells, wrong.any(axis=1), f"{cells.columns[place]} is {fault}", FILL_IN)
    return values


def _probabilities(table: Table, rows: Any, values: np.ndarray) -> np.ndarray:
    remedy = "If these are logits, call the columns logit_CLASS."
    table.refuse(rows, values.min(axis=1) < -1e-6, "a probability is negative", remedy)
    if abs(np.median(values[:1000].sum(axis=1)) - 100) < 2:  # percentages without their sign
        values = values / 100
    if (wrong := not_summing_to_one(values)).any():
        cause = f"the probabilities sum to {values[wrong.argmax()].sum():.4g}, not to 1"
        table.refuse(rows, wrong, cause, f"Give every class its column, from one softmax. {remedy} {SEVERAL}")
    return values


def _features(table: Table, rows: Any, titles: list[str]) -> np.ndarray | None:
    if titles:
        return _filled(table, rows[titles]).astype(np.float32, copy=False)
    title = column_for(table.titles, "features", table.name)
    return _vectors(table, rows.pop(title), np.float32) if title else None


def _vectors(table: Table, cells: Any, dtype: type) -> np.ndarray:
    """A list of numbers in each cell, also as text or as one of Spark's dense vectors."""
    table.refuse(cells, cells.isna(), f"{cells.name!r} is missing", FILL_IN)
    lists = list(map(_as_list, cells))
    sizes = np.array([np.size(each) for each in lists])
    table.refuse(cells, sizes != sizes[0], f"{cells.name!r} has not {sizes[0]} numbers, as at first", FILL_IN)
    try:
        values = np.array(lists, dtype).reshape(len(cells), -1)
    except (ValueError, TypeError) as error:
        raise InputError(
            f"{table.name}: {cells.name!r} must hold a list of numbers in each row ({error})."
        ) from error
    return _filled(table, pd.DataFrame(values, cells.index, [f"a number of {cells.name!r}"] * sizes[0]))


def _as_list(cell: Any) -> Any:
    if isinstance(cell, str):
        return cell.strip("[]").replace(",", " ").split()
    return cell.get("values") if isinstance(cell, dict) and not cell.get("size") else cell


def _require_own_ids(table: Table, rows: Any, key: str, sample: str | None) -> None:
    ids = rows[key]
    table.refuse(rows, ids.isna(), "the id is missing", FILL_IN)
    if len(ids.unique()) < len(ids) and (again := rows.duplicated([key, sample] if sample else key)).any():
        first = ids.index[ids == (repeated := ids[again].iloc[0])][0]
        cause = f"the id {str(repeated)!r} is also that of {table.unit} {first}"
        remedy = "Give each input an id of its own, or number its repeats in a column 'sample'."
        table.refuse(rows, again, cause, remedy)
