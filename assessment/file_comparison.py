"""Compare two models by their files of predictions."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from ..cleaning.groups import choose_groups
from ..cleaning.labels import suspected_by_any
from ..data.choosers import chooser_columns
from ..data.classes import matches
from ..data.errors import InputError
from ..data.readers.answer_tables import AnswerTable, Reading
from ..data.readers.cells import distinct_names
from ..decisions.comparison import Comparison
from ..decisions.unlabelled import Disagreement, compare_labelled, measure_disagreement, rows_to_label
from ..decisions.verdicts import compare
from .answer_runs import Runs, read_runs
from .file_slices import default_slices
from .label_queue import QUEUE_FILE, queue_ids, queue_table, read_queue, refuse_skipped_classes
from .same_classes import in_same_classes

SUSPECT = "suspect_label"  # a column of a cleaned list


@dataclass(frozen=True)
class Files:
    """The paths of the runs, of a cleaned list, and of a queue whose labels were filled in."""

    old: str
    new: str
    reseeds: Sequence[str] = ()
    new_reseeds: Sequence[str] = ()
    noise_from: Sequence[str] = ()
    cleaned: str | None = None
    labels: str | None = None

    @property
    def tables(self) -> list[str]:
        runs = [self.old, self.new, *self.reseeds, *self.new_reseeds, *self.noise_from]
        return [*runs, self.cleaned] if self.cleaned else runs


@dataclass(frozen=True, kw_only=True)
class Question:
    """What the user asks of the files. `groups`, `slices` and `weights` name columns of any of them."""

    metric: str | None = None
    lower_is_better: bool = False
    threshold: Any = None  # a number, or one for each of several labels
    weights: str | None = None
    margin: float = 0.0
    level: float = 0.05
    retrained: bool = True
    groups: str | None = None
    slices: Sequence[str] | None = None
    shared_only: bool = False
    max_changed: float | None = None
    to_label: int | None = None


@dataclass(frozen=True)
class FileComparison:
    """Without labels there is no `comparison`. `inputs` has each row's text or path, by its number."""

    comparison: Comparison | None
    disagreement: Disagreement | None
    queue: pd.DataFrame | None
    inputs: pd.DataFrame
    notes: tuple[str, ...]
    sources: tuple[str, ...]

    @property
    def passed(self) -> bool:
        """Under --max-changed, the share of changed answers alone is the check."""
        return self._parts[0].passed

    @property
    def sentences(self) -> list[str]:
        sentences = [sentence for part in self._parts for sentence in part.sentences]
        if self.queue is not None:
            sentences.append(
                f"{QUEUE_FILE} lists {len(self.queue):,} inputs on which the models disagree. Fill in its "
                "column 'label' from the top, and run this command with --labels and that file."
            )
        return sentences

    def to_dict(self) -> dict[str, Any]:
        found = self._parts[0].to_dict()
        if self.disagreement and self.comparison:
            found["comparison"] = self.comparison.to_dict()
        if self.queue is not None:
            found["to_label"] = len(self.queue)
        return found | {"passed": self.passed, "notes": list(self.notes), "sources": list(self.sources)}

    @property
    def _parts(self) -> list[Comparison | Disagreement]:
        return [part for part in (self.disagreement, self.comparison) if part]


def compare_files(files: Files, reading: Reading, question: Question) -> FileComparison:
    """Only the rows that all the files keep are compared."""
    uses_queue = bool(files.labels or question.to_label)
    if uses_queue and question.metric not in (None, "accuracy"):
        raise InputError("Labels on the disputed inputs alone would bias every metric but accuracy.")
    runs = read_runs(
        files.tables,
        question.metric,
        reading,
        lower_is_better=question.lower_is_better,
        labels_needed=not uses_queue and bool(question.metric or reading.columns.label),
        shared_only=question.shared_only,
        whole_labels=not uses_queue and question.max_changed is None,
    )
    has_labels = not uses_queue and (runs.labels is not None or runs.metric.needs == "own scores")
    names, counts_changes = runs.class_names or (), not has_labels or question.max_changed is not None
    if counts_changes and len(names) == 2 and matches([runs.positive or ""], names[:1]):
        runs = replace(runs, tables=in_same_classes(runs.tables, names[::-1]))  # a threshold picks the second
    whole = runs
    if chooser_columns(runs.columns):  # on the kept rows alone, a fresh run may answer just as a chooser did
        with suppress(InputError):  # the files have no other rows
            whole = read_runs(files.tables, None, replace(reading, every_row=True), labels_needed=False)
    trial = _Trial(runs, whole, files, question)
    if not (has_labels or uses_queue or question.max_changed is not None):
        _refuse_hidden_labels(runs)
    labels = pd.Series([], dtype=object)
    if files.labels:
        has_scores = runs.tables[0].scores is not None
        labels = read_queue(
            files.labels, queue_ids(runs), runs.class_names or (), all_classes_known=has_scores
        )
        trial.sources.append(f"Read {len(labels):,} labels from {files.labels}.")
    found = trial.comparison() if has_labels else trial.labelled(labels) if files.labels else None
    disagreement = trial.disagreement() if found is None or question.max_changed is not None else None
    queue = queue_table(runs, trial.disputed()[: question.to_label], labels) if question.to_label else None
    notes, sources = (*(found.notes if found else ()), *trial.notes), (*runs.sources, *trial.sources)
    indices = runs.tables[0].indices
    if found:
        rows = indices if found._rows is None else indices[found._rows]
        found = replace(found, notes=notes, sources=sources, _rows=rows)
    return FileComparison(found, disagreement, queue, runs.inputs.set_axis(indices), notes, sources)


def _refuse_hidden_labels(runs: Runs) -> None:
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


class _Trial:
    """The runs in their roles, and the groups, which all the decisions on one set of files share."""

    def __init__(self, runs: Runs, whole: Runs, files: Files, question: Question) -> None:
        self.runs, self.question = runs, question
        old, self.new, *others = runs.tables
        reseeds, self.new_reseeds, lent = (
            [others.pop(0) for _ in paths] for paths in (files.reseeds, files.new_reseeds, files.noise_from)
        )
        ((self.old, *self.reseeds), self.lent), note = whole.fresh([old, *reseeds], lent)
        if question.max_changed is None:
            whole.refuse_choosers([self.new, *self.new_reseeds], [self.old, *self.reseeds])
        self.notes = [note] if note else []
        errors = np.column_stack([runs.errors(each) for each in (self.old, self.new)])
        classes = [each for each in (old.labels, old.answers) if runs.has_one_class_each and each is not None]
        named = question.groups and runs.title(question.groups)
        keys = runs.columns if named else runs.columns.drop(columns="id", errors="ignore")  # it never repeats
        self.grouping = choose_groups(keys, named, errors, classes)
        self.sources = [self.grouping.note] if self.grouping.note else []

    def comparison(self) -> Comparison:
        runs, question = self.runs, self.question
        if question.slices is None:
            taken = (*self.grouping.columns, *([runs.title(question.weights)] if question.weights else []))
            slices, left_out = default_slices(self.old, self.new, taken)
            self.sources += left_out
        else:
            slices = {title: runs.columns[title] for title in map(runs.title, question.slices)}
        found = self._compare(np.arange(len(self.old)), slices)
        if (suspects := self._suspects()).any():
            with suppress(InputError):  # too few inputs or groups are left
                return replace(found, without_suspects=self._compare(np.flatnonzero(~suspects), slices))
        return found

    def labelled(self, labels: pd.Series) -> Comparison:
        queue = self.disputed()
        is_skipped = np.trim_zeros(np.isin(queue, labels.index).astype(int), "b") == 0
        if is_skipped.any():
            reached = queue[: len(is_skipped)]
            refuse_skipped_classes(is_skipped, self.old.answers[reached], self.new.answers[reached])
            self.notes.append(
                f"{is_skipped.sum():,} inputs of the queue were skipped. The verdict takes them to be like "
                "the labelled ones."
            )
        arguments = self._arguments(np.arange(len(self.old)))
        return compare_labelled(labels.index.to_numpy(), labels.to_numpy(), **arguments)

    def disagreement(self) -> Disagreement:
        if not self.runs.has_one_class_each:
            raise InputError("--max-changed counts changed classes, so it takes one class for each input.")
        return measure_disagreement(
            self.runs.answers(self.runs.tables[0], scores_needed=True),  # also if it chose the set
            self.runs.answers(self.new, scores_needed=True),
            self.grouping.numbers,
            max_changed=self.question.max_changed,
            level=self.question.level,
            class_names=self.runs.class_names,
            threshold=self.question.threshold,
        )

    def disputed(self) -> np.ndarray:
        tables = (self.old, *self.reseeds, *self.lent, self.new, *self.new_reseeds)
        runs, threshold = self.runs, self.question.threshold
        answers = [runs.answers(each, scores_needed=threshold is not None) for each in tables]
        return rows_to_label(answers, runs.class_names, threshold)

    def _compare(self, rows: np.ndarray, slices: dict[str, Any]) -> Comparison:
        runs, question = self.runs, self.question
        weights = runs.weights(question.weights)
        is_settled = question.metric or runs.has_samples or question.max_changed is not None
        return compare(
            None if runs.labels is None else runs.labels[rows],
            **self._arguments(rows),
            metric=runs.metric if is_settled else None,
            slices={title: cells.iloc[rows] for title, cells in slices.items()},
            positive=runs.positive,
            weights=None if weights is None else weights[rows],
        )

    def _arguments(self, rows: np.ndarray) -> dict[str, Any]:
        """Those that `compare` and `compare_labelled` have in common."""
        runs, question, groups = self.runs, self.question, self.grouping.numbers

        def answers(table: AnswerTable) -> Any:
            return runs.answers(table.take(rows), scores_needed=question.threshold is not None)

        return {
            "old": answers(self.old),
            "new": answers(self.new),
            "reseeds": list(map(answers, self.reseeds)),
            "new_reseeds": list(map(answers, self.new_reseeds)),
            "noise_from": list(map(answers, self.lent)),
            "groups": None if groups is None else groups[rows],
            "margin": question.margin,
            "level": question.level,
            "retrained": question.retrained,
            "class_names": runs.class_names,
            "ids": None if runs.ids is None else runs.ids[rows],
            "threshold": self.question.threshold,
        }

    def _suspects(self) -> np.ndarray:
        """The model that is judged has no say in which labels are doubted."""
        runs, old = self.runs, self.old
        if SUSPECT in runs.columns:
            return runs.columns[SUSPECT].astype(str).str.lower().eq("true").to_numpy()
        if old.scores is None or not runs.has_one_class_each or runs.metric.name != "accuracy":
            return np.zeros(len(old), bool)
        return suspected_by_any(np.asarray(runs.labels), old.logits)
