"""Which columns of a table of predictions hold the labels, the served answers and the scores."""

import re
from collections.abc import Sequence
from typing import Any, NamedTuple

from ..classes import as_number, listing
from ..errors import InputError
from .cells import as_floats, first_cell, is_nested
from .columns import by_specificity, candidates, column_for, family, only_one, plain
from .label_columns import label_title
from .tables import Table


class Columns(NamedTuple):
    """The titles that the user chose, where a table's own are unusual or could mean several things."""

    label: str | None = None
    prediction: str | None = None
    score: str | None = None
    id: str | None = None
    text: str | None = None


def class_scores(titles: Sequence[str]) -> dict[str, str]:
    """The columns with one class's score each, with that class. H2O writes p0, and transformers LABEL_0."""
    found = family(titles, "logit") or family(titles, "prob")
    if not found and candidates(titles, "label"):
        pattern = re.compile(r"(?:LABEL_|p)(\d+)" if "predict" in titles else r"LABEL_(\d+)")
        found = {title: match[1] for title in titles if (match := pattern.fullmatch(title))}
    return found


def several_labels(table: Table, chosen: Columns) -> dict[str, str]:
    """The columns label_A, label_B, … of a table that has no one column of labels, with their classes."""
    found = family(table.titles, "label")
    return found if len(found) > 1 and not (chosen.label or candidates(table.titles, "label")) else {}


def feature_titles(titles: Sequence[str]) -> list[str]:
    places = {title: as_number(end) for title, end in family(titles, "feature").items()}
    return sorted((title for title in places if places[title] is not None), key=lambda t: places[t] or 0)


def label_column(table: Table, chosen: Columns, needed: bool) -> str | None:
    """Some tools call their prediction `label`, so beside a bare score it does not beat other titles."""
    titles = [title for title in table.titles if title not in (chosen.prediction, chosen.score)]
    if not (chosen.label or chosen.prediction or candidates(titles, "prediction") or class_scores(titles)):
        rivals = list(dict.fromkeys(each[0] for each in by_specificity(titles, "label")))
        if rivals and plain(rivals[0]) == "label":
            only_one(rivals, "label", table.name)
    return label_title(table, titles, needed, chosen.label)


def prediction_column(table: Table, rows: Any, chosen: Columns) -> str | None:
    """The column of predicted classes. One that holds fractions cannot be it."""
    titles = [title for title in table.titles if title not in (chosen.score, chosen.label)]
    if chosen.prediction is None:
        titles = [t for group in by_specificity(titles, "prediction") for t in group]
        titles = [title for title in titles if not holds_fractions(rows[title])]
    return column_for(titles, "prediction", table.name, chosen.prediction)


def score_column(table: Table, rows: Any, chosen: Columns, prediction: str | None) -> str | None:
    """A lone column of scores. Without predicted classes, one called `prediction` may be it."""
    if chosen.score:
        return column_for(table.titles, "score", table.name, chosen.score)
    found = [*class_scores(table.titles)] or candidates(table.titles, "score")
    if prediction:  # then the scores can be done without
        return found[0] if len(found) == 1 else None
    return only_one(found + candidates(table.titles, "prediction"), "score", table.name)


def holds_fractions(column: Any) -> bool:
    """Whether the cells are numbers, and many of them are not whole. A few are faults among classes."""
    if is_nested(column):
        return False
    numbers = as_floats(column.head(1000).dropna().drop_duplicates())
    return bool(numbers.notna().mean() > 0.5 and (numbers % 1 > 0).mean() >= 1 / 3)


def holds_lists(column: Any) -> bool:
    return is_nested(column) or str(first_cell(column)).startswith("[")


def refuse_ranks(table: Table, titles: list[str], classes: list[str], values: Any, served: Any) -> None:
    """Some exports list the best classes first, so that prob_0 is the highest score and not class 0's."""
    if any(as_number(name) is None for name in classes):
        return
    whose = [title for title, rank in family(table.titles, "rank").items() if rank in classes]
    first = values[:1000]
    is_sorted = len(classes) > 2 and len(first) >= 20 and (first[:, 1:] <= first[:, :-1]).all()
    varies = first[:, 0].std() > 0 and (served is None or served.nunique() > 1)
    if len(whose) == len(classes) or (is_sorted and varies):
        raise InputError(
            f"{table.name}: {listing([*titles, *whose], 8)} go by rank, the highest score first, and not by "
            "class. Give each class its own column, or keep only the best class, as 'prediction'."
        )
