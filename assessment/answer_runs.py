"""Several runs' tables of answers, read for one metric, in the form that the decisions take."""

import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit, softmax

from ..data.choosers import chooser_columns, fresh_runs, refuse_judging_a_chooser
from ..data.classes import matches, usual_positive
from ..data.errors import InputError, NotClassesError
from ..data.files import as_path
from ..data.readers.answer_tables import AnswerTable, Reading, Task, read_answer_table
from ..data.readers.cells import as_floats, typed
from ..data.readers.cleaned_lists import PICTURE
from ..data.readers.columns import candidates, column_for
from ..data.readers.predictions import of_traced, table_of
from ..data.traced_sets import is_trace_file, load_trace
from ..decisions.classes import ModelAnswers
from ..decisions.metrics import Metric, MetricChoice, find_metric
from .file_slices import joined_columns
from .same_classes import in_same_classes
from .same_rows import in_same_rows, key_titles

TASKS: dict[str, Task] = {"values": "values", "own scores": "scores"}  # by what a metric needs


@dataclass(frozen=True)
class Runs:
    """Tables with the same rows and classes. `sources` says how they were read."""

    tables: list[AnswerTable]
    metric: Metric
    sources: list[str]
    positive: str | None = None
    has_samples: bool = False

    @cached_property
    def columns(self) -> pd.DataFrame:
        return joined_columns(self.tables)

    @cached_property
    def ids(self) -> Any:
        """What the files call each input, if they say."""
        titles = sorted(key_titles(self.tables[0]), key=lambda title: title != "id")
        unique = (title for title in titles if title in ("id", "path") or self.columns[title].is_unique)
        return next((self.columns[title].array for title in unique), None)

    @cached_property
    def inputs(self) -> pd.DataFrame:
        """Each input's text and path, where the files have them. Paths that lead to files are made whole."""
        titles = {role: candidates(self.columns.columns.tolist(), role) for role in ("text", "path")}
        inputs = pd.DataFrame(index=self.columns.index)
        inputs = inputs.assign(**{role: self.columns[found[0]] for role, found in titles.items() if found})
        if PICTURE in self.columns:
            return inputs.assign(path=self.columns[PICTURE])
        folder = Path(self.tables[0].name).absolute().parent
        first = str(inputs["path"].iloc[0]) if "path" in inputs else ""
        if not Path(first).is_absolute() and os.path.isfile(folder / first):  # noqa: PTH113 (it never raises)
            inputs["path"] = f"{folder}{os.sep}" + inputs["path"].astype(str)
        return inputs

    @property
    def has_one_class_each(self) -> bool:
        first = self.tables[0]
        return bool(first.class_names) and (first.labels is None or first.labels.ndim == 1)

    def title(self, chosen: str) -> str:
        """That of the column which the user named, in any of the tables."""
        where = f"{self.tables[0].name}, like the other files,"
        return str(column_for(list(map(str, self.columns)), "column", where, chosen))

    def weights(self, chosen: str | None) -> np.ndarray | None:
        return None if chosen is None else as_floats(self.columns[self.title(chosen)]).to_numpy()

    @cached_property
    def labels(self) -> np.ndarray | None:
        return self._as_written(self.tables[0].labels)

    @property
    def class_names(self) -> tuple[str, ...] | None:
        return self.tables[0].class_names or None

    def answers(self, table: AnswerTable, *, scores_needed: bool = False) -> ModelAnswers:
        """Scores take time to prepare, so a metric of classes gets them only if they are `scores_needed`."""
        if table.scores is None:
            return ModelAnswers(self._as_written(table.predictions), None, table.name)
        has_several, is_lone = not self.has_one_class_each, table.scored_class is not None
        if self.metric.needs == "classes" and not (scores_needed or has_several or is_lone):
            return ModelAnswers(table.answers, None, table.name)
        scores = table.scores
        if table.scale == "logits":
            scores = expit(scores.astype(float)) if has_several else softmax(scores.astype(float), axis=1)
        elif is_lone:
            place = matches([self.positive or "1"], table.class_names).get(self.positive or "1", 1)
            scores = scores[:, place] - (scores[:, 1 - place] if table.scale == "margins" else 0)
        return ModelAnswers(self._as_written(table.predictions), scores, table.name)

    def errors(self, table: AnswerTable) -> np.ndarray:
        """A number for each input that shows whether the answers cluster."""
        labels = self.tables[0].labels
        if labels is None and table.class_names:
            return table.answers != self.tables[0].answers
        if labels is None:
            return np.ma.filled(table.answers.reshape(len(table), -1).mean(axis=1))
        if labels.ndim > 1:
            said = self.answers(table)
            return np.abs((said.predictions if said.scores is None else said.scores) - labels).sum(axis=1)
        return table.answers != labels if table.class_names else np.abs(table.answers - labels)

    def fresh(self, *roles: list[AnswerTable]) -> tuple[list[list[AnswerTable]], str | None]:
        """Each role's runs but those that chose the set, and a note if any did. The first must keep a run."""
        if not (chooser_columns(self.columns) and self.has_one_class_each):
            return list(roles), None
        said = [{each.name: self._classes_of(each) for each in tables} for tables in roles]
        fresh_runs(said[0], self.columns)  # which refuses if none of them is fresh
        fresh, note = fresh_runs({name: each for role in said for name, each in role.items()}, self.columns)
        return [[each for each in tables if each.name in fresh] for tables in roles], note

    def refuse_choosers(self, judged: Sequence[AnswerTable], references: Sequence[AnswerTable]) -> None:
        """A run that chose the set would look better or worse than it is, against any fresh reference."""
        if chooser_columns(self.columns) and self.has_one_class_each and self.tables[0].labels is not None:
            labels = np.array(self.class_names, object)[self.tables[0].labels]
            said = list(map(self._classes_of, references))
            for each in judged:
                refuse_judging_a_chooser(each.name, self._classes_of(each), said, labels, self.columns)

    def _classes_of(self, run: AnswerTable) -> np.ndarray:
        """The names that it answers here, although `run` may hold only some of these rows."""
        own = next(each for each in self.tables if each.name == run.name)
        return np.array(self.class_names, object)[own.answers]

    def _as_written(self, classes: np.ndarray | None) -> np.ndarray | None:
        """The user's own function gets the classes as the file has them, and not their numbers."""
        if self.metric.needs != "anything" or classes is None or classes.ndim > 1 or not self.class_names:
            return classes
        names = pd.Series(self.class_names)
        are_truths = set(names.str.lower()) <= {"true", "false"}
        return (names.str.lower() == "true" if are_truths else typed(names)).to_numpy()[classes]


def read_runs(
    sources: Sequence[Any],
    metric: MetricChoice,
    reading: Reading,
    *,
    lower_is_better: bool = False,
    labels_needed: bool = True,
    whole_labels: bool = True,
    shared_only: bool = False,
) -> Runs:
    """Read paths or DataFrames. The first gives the order of the rows, and the labels if it has any.

    With `whole_labels`, a column of labels may have no gap. Otherwise one with gaps is left aside.
    """
    found = find_metric(metric, lower_is_better)

    def read(task: Task) -> list[AnswerTable]:
        def read_one(place: int) -> AnswerTable:
            needed = labels_needed and place == 0
            return read_answer_file(sources[place], replace(reading, task=task), labels_needed=needed)

        with ThreadPoolExecutor(2) as pool:  # the parsers let go of the interpreter's lock
            return list(pool.map(read_one, range(len(sources))))

    try:
        tables = read(TASKS.get(found.needs, "classes"))
    except NotClassesError:
        if found.needs != "anything":
            raise
        tables = read("values")
    labelled = [place for place, table in enumerate(tables) if table.labels is not None]
    if whole_labels and labelled and _has_gaps(tables[labelled[0]]):
        read_answer_file(sources[labelled[0]], reading, labels_needed=True)  # which names the first gap
    if has_samples := any(_has_samples(table) for table in tables):
        tables, found = [_by_input(table, found) for table in tables], find_metric("score", lower_is_better)
    tables, notes = in_same_rows(tables, shared_only=shared_only)
    if has_samples:  # their labels have been turned into scores, and are only compared
        in_same_classes([replace(table, predictions=None) for table in tables])
        tables = [replace(table, labels=None, class_names=()) for table in tables]
    tables = in_same_classes(tables)
    whole = (each.labels for each in tables if each.labels is not None and not _has_gaps(each))
    tables[0] = replace(tables[0], labels=next(whole, None))
    positive = reading.positive or usual_positive(tables[0].class_names) or tables[0].scored_class or None
    return Runs(tables, found, notes, positive, has_samples)


def read_answer_file(source: Any, reading: Reading, *, labels_needed: bool) -> AnswerTable:
    """Read a table of predictions or a saved trace."""
    if isinstance(source, AnswerTable):
        return source
    if not (isinstance(source, str | Path) and is_trace_file(as_path(source))):
        return read_answer_table(table_of(source, "the table"), reading, labels_needed=labels_needed)
    traced = load_trace(as_path(source), str(source))
    if reading.task != "classes":
        raise InputError(f"{source} is a classifier's trace, and cannot give this metric.")
    if labels_needed and not traced.labelled:
        raise InputError(f"{source} has no array named 'labels'.")
    table = of_traced(replace(traced, class_names=traced.class_names or reading.known))
    return replace(table, notes=(f"Read the trace {source}.",))


def _has_gaps(table: AnswerTable) -> bool:
    return bool(table.class_names) and bool(np.any(np.asarray(table.labels) < 0))


def _has_samples(table: AnswerTable) -> bool:
    return {"id", "sample"} <= set(table.metadata) and not table.metadata["id"].is_unique


def _by_input(table: AnswerTable, metric: Metric) -> AnswerTable:
    """One row for each id, with its samples' scores side by side. For accuracy, a right answer scores 1."""
    has_one_label = table.labels is not None and table.labels.ndim == 1
    if metric.name != "score" and not (metric.name == "accuracy" and has_one_label):
        raise InputError(
            f"Several samples for an id take labels and predictions, or a column 'score' and --metric score. "
            f"{table.name} cannot give the {metric.title} so."
        )
    if "id" not in table.metadata:
        raise InputError(f"{table.name} needs a column 'id', since another file has several samples for one.")
    scores = table.answers if metric.name == "score" else table.answers == table.labels
    by_id = table.metadata.groupby("id", sort=False)
    places = by_id.ngroup().to_numpy(), by_id.cumcount().to_numpy()
    samples = np.ma.masked_all((by_id.ngroups, places[1].max() + 1))
    samples[places] = scores
    same = [title for title, most in by_id.nunique(dropna=False).max().items() if most == 1]
    metadata = table.metadata.loc[places[1] == 0, ["id", *same]].reset_index(drop=True)
    labels = None
    if table.labels is not None:  # where the choices were shuffled for each sample, an id has no one label
        of_id = pd.Series(table.labels).groupby(places[0])
        labels = np.where(of_id.nunique() == 1, of_id.first(), -1)
    return AnswerTable(
        table.name, metadata, labels, samples, class_names=table.class_names, notes=table.notes
    )
