"""A served search: questions in, documents' ids out, the best first. It is judged by its recall at k."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ..data import InputError, InputSet
from ..data.classes import listing
from ..data.errors import blamed_on_input
from ..data.readers.columns import column_for
from ..data.readers.table_formats import open_table
from ..data.readers.tables import Table
from ..models.predictor import Outputs
from ..mutation.seeding import seeded
from .pipeline import Pipeline, Served, run_seed

FOUND = ("missed", "relevant document found")  # the two classes
RELEVANT = "relevant"  # a column of the metadata


@dataclass(frozen=True, eq=False, kw_only=True)
class Search(Pipeline):
    """Its scores are tuples of ids. With `documents`, the function gets them beside the questions."""

    k: int = 5
    documents: pd.DataFrame | None = None

    def outputs(self, inputs: InputSet, run: int = 0) -> Outputs:
        questions, rankings = list(dict.fromkeys(inputs.inputs)), {}
        with seeded(run_seed(self.seed, run)):
            for batch in self.batches(InputSet(questions, None, "text")):
                rankings.update(zip(batch.inputs, self._ranked(self.ready(batch.inputs)), strict=True))
        found = pd.Series([rankings[question] for question in inputs.inputs], dtype=object).to_numpy()
        return Outputs(found, np.zeros(len(found), int))

    def answers(self, outputs: Outputs, test: InputSet) -> Served:
        """The class is 1 where the relevant document is among the first k."""
        pairs = zip(test.metadata[RELEVANT], outputs.scores, strict=True)
        return Served(
            np.array([int(wanted in found[: self.k]) for wanted, found in pairs]), np.ones(len(test))
        )

    def distance(self, first: Outputs, second: Outputs) -> np.ndarray:
        pairs = zip(first.scores, second.scores, strict=True)
        return np.array([a[: self.k] != b[: self.k] for a, b in pairs], float)

    def _ranked(self, questions: list[str]) -> list[tuple[str, ...]]:
        more, network = [] if self.documents is None else [self.documents.copy()], self.network
        with blamed_on_input("artifact.function raised"):
            found = list(network.function(list(questions), *more))  # pyright: ignore[reportCallIssue]
        if len(found) != len(questions) or not all(np.ndim(each) == 1 for each in found):
            raise InputError("artifact.function must return a list of documents' ids for each question.")
        return [tuple(dict.fromkeys(map(str, each))) for each in found]


def read_questions(source: str, text_column: str | None, label_column: str | None) -> InputSet:
    """One row for each question and document that is relevant to it. In a cell, | separates several ids."""
    table = table_at(source)
    rows, titles = table.read(), table.titles
    wanted = column_for(titles, "relevant", source, label_column)
    asked = column_for([title for title in titles if title != wanted], "text", source, text_column)
    if not asked or not wanted:
        raise InputError(f"{source} needs the columns 'question' and 'relevant'. It has {listing(titles)}.")
    rows[wanted] = [cell.split("|") if isinstance(cell, str) else cell for cell in rows[wanted]]
    rows = rows.explode(wanted)
    questions, relevant = (
        _texts(table, rows[title], what) for title, what in ((asked, "question"), (wanted, "id"))
    )
    metadata = table.metadata(rows.drop(columns=[asked, wanted])).assign(**{RELEVANT: relevant})
    described = {"class_names": FOUND, "metadata": metadata, "name": source}
    return InputSet(questions, np.ones(len(rows), int), "text", **described)


def read_documents(source: str, questions: InputSet) -> pd.DataFrame:
    table = table_at(source)
    rows = table.read()
    if not (title := column_for(table.titles, "id", source)):
        raise InputError(f"{source} has no column 'id'. Its columns are {listing(table.titles)}.")
    ids = pd.Series(_texts(table, rows[title], "id"))
    table.refuse(rows, ids.duplicated(), "the id is that of an earlier document", "Give each its own.")
    if absent := sorted(set(questions.metadata[RELEVANT]) - set(ids)):
        raise InputError(f"{source} lacks documents that {questions.name} calls relevant: {listing(absent)}.")
    return table.metadata(rows.drop(columns=title)).assign(id=ids)


def table_at(source: str) -> Table:
    if (table := open_table(source)) is None:
        raise InputError(f"There is no table {source}. Name a CSV, Parquet or JSON Lines file.")
    return table


def _texts(table: Table, column: Any, what: str) -> list[str]:
    codes, names = table.names(column, what)
    return [names[code] for code in codes]
