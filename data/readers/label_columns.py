"""A table's labels: from one column, or from a column of zeros and ones for each class."""

import re
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ..classes import (
    ClassNames,
    Numbering,
    as_number,
    listing,
    matches,
    number_by_name,
    refuse_doubtful_classes,
    renumber,
)
from ..errors import ONE_LABEL, InputError
from ..input_set import Kind
from .cells import TRUTH, distinct_names, is_nested, is_withheld
from .columns import candidates, column_for, plain
from .tables import FILL_IN, Table


class Wanted(NamedTuple):
    """What the caller knows of a set before it is read."""

    known: ClassNames = None
    labels_needed: bool = True
    label_column: str | None = None
    text_column: str | None = None
    kind: Kind | None = None
    text_columns: tuple[str, ...] = ()  # the features that the model takes as text
    every_row: bool = False  # of a cleaned list, and not only those that it keeps


class Labels(NamedTuple):
    numbers: np.ndarray | None  # None in a pool that withholds them
    class_names: ClassNames
    titles: list[str]  # of the columns that they came from


def read_labels(table: Table, rows: Any, wanted: Wanted, *, are_features: bool = False) -> Labels:
    """Find the labels among `rows`. Columns that `are_features` may hold zeros and ones without being any."""
    known, needed, chosen = wanted.known, wanted.labels_needed, wanted.label_column
    title = label_title(table, list(rows), needed, chosen)
    flags = {} if chosen or are_features else _flags(rows, title, known)
    if flags:
        return _one_hot(table, rows, flags, known, needed)
    if not title and needed:
        raise InputError(no_labels(table))
    if not title or (not needed and is_withheld(rows[title], known or ()).any()):
        return Labels(None, known or None, [title] if title else [])
    taken = title if chosen else _spelled_out(table, rows, title, known) or title
    return Labels(*numbering(table, rows[taken], known), list(dict.fromkeys([taken, title])))


def no_labels(table: Table) -> str:
    return (
        f"{table.name} has no column 'label'. Its columns are {listing(table.titles, 30)}. "
        "Name the column of labels with --label-column."
    )


def label_title(table: Table, titles: list[str], needed: bool, chosen: str | None) -> str | None:
    """A pool may lack the column that was chosen for the other sets."""
    if chosen and not needed and plain(chosen) not in map(plain, titles):
        return None
    return column_for(titles, "label", table.name, chosen)


def numbering(table: Table, column: Any, known: ClassNames) -> Numbering:
    codes, names = table.names(column, "label")
    remedy = (
        "A set that withholds its labels can only be a --pool. If this is a class, name all with --classes."
    )
    if (withheld := is_withheld(column, known or ())).any():
        cause = f"the label is missing, and {names[codes[withheld.argmax()]]!r} stands in its place"
        table.refuse(column, withheld, cause, remedy)
    _refuse_joined_labels(table, column, codes, names, known)
    if column.dtype.kind == "b" and len(matches(names, known or ())) < len(names):
        names = [str(int(name == "True")) for name in names]
    if column.dtype.kind in "iufb" and all(name.isdecimal() for name in names):
        stored, labels = table.class_names.get(column.name), np.array(list(map(int, names)))[codes]
        if stored and labels.max() >= len(stored):
            raise InputError(f"{table.name}: label {labels.max()} has no class name.")
        return (labels, stored) if known is None else renumber(labels, stored, known, table.name)
    if known is None:
        firsts = column.index[np.unique(codes, return_index=True)[1]]
        refuse_doubtful_classes(zip(firsts, names, strict=True), table.at("").rstrip())
    numbers, class_names = number_by_name(names, known, table.name)
    return numbers[codes], class_names


def refuse_two_labels(table: Table, keys: Any, labels: np.ndarray | None) -> None:
    """`keys` says which input each row is about."""
    if labels is None or not keys.duplicated().any():
        return
    pairs = pd.DataFrame({"key": keys, "label": labels}).dropna().drop_duplicates()
    if (again := pairs["key"].duplicated()).any():
        key = pairs["key"][again].iloc[0]
        cause = f"{str(key)!r} has another label in {table.unit} {pairs.index[pairs['key'] == key][0]}"
        table.refuse(pairs, again, cause, ONE_LABEL)


def _refuse_joined_labels(table: Table, column: Any, codes: Any, names: list[str], known: ClassNames) -> None:
    """Cells such as cat|dog. A space joins labels only if it does so often: a baseball bat is one thing."""
    parts = [re.findall(r"[^\s|;,\[\]'\"]+", name) for name in names]
    single = {each[0] for each in parts if len(each) == 1} | set(known or ())
    named = matches(names, known or ())
    joined = [
        name
        for name, each in zip(names, parts, strict=True)
        if len(each) > 1 and name not in named and as_number(name) is None and single.issuperset(each)
    ]
    if not known and len(joined) < max(2, len(names) / 4):
        joined = [name for name in joined if re.search(r"[|;,\d]", name)]
    if joined:
        cause = f"{joined[0]!r} holds several labels"
        table.refuse(column, np.isin(names, joined)[codes], cause, f"{ONE_LABEL} Keep one in each row.")


def _flags(rows: Any, title: str | None, known: ClassNames) -> dict[str, np.ndarray]:
    """The one-hot columns, if there are any. One of them may be called "y" or "class" by chance."""
    if title and as_flags(rows[title]) is None:
        return {}
    flags = {each: found for each in rows if (found := as_flags(rows[each])) is not None}
    if len(named := matches(flags, known or ())) > 1:
        flags = {each: flags[each] for each in named}
    if title and (title not in flags or len(flags) < 3 or np.any(sum(flags.values()) != 1)):
        return {}
    return flags if len(flags) > 1 else {}


def as_flags(column: Any) -> np.ndarray | None:
    if is_nested(column):
        return None
    codes, names = distinct_names(column)
    truths = [TRUTH.get(re.sub(r"[.,]0+$", "", name).lower()) for name in names[:9]]
    return np.array([*truths, False], int)[codes] if names and None not in truths and not names[9:] else None


def _one_hot(
    table: Table, rows: Any, flags: dict[str, np.ndarray], known: ClassNames, needed: bool
) -> Labels:
    counts, titles = np.sum(list(flags.values()), axis=0), list(flags)
    if not needed and (counts != 1).any():
        return Labels(None, known or None, [])
    remedy = f"{ONE_LABEL} If one column holds the labels, name it with --label-column."
    table.refuse(rows, counts > 1, f"more than one of {listing(titles)} is 1", remedy)
    table.refuse(rows, counts == 0, f"the label is missing, as none of {listing(titles)} is 1", FILL_IN)
    labels = np.argmax(list(flags.values()), axis=0)
    if all(as_number(title) is not None for title in titles):
        numbers, class_names = number_by_name(titles, known, table.name)
        return Labels(numbers[labels], class_names, titles)
    own = tuple(titles)
    return Labels(*((labels, own) if known is None else renumber(labels, own, known, table.name)), titles)


def _spelled_out(table: Table, rows: Any, label: str, known: ClassNames) -> str | None:
    """The column that names numbered labels. A model may have its classes in another order than the table."""
    numbers, written = distinct_names(rows[label].astype(str))
    if not known or None in map(as_number, written):
        return None
    for title in candidates(list(rows), "label name"):
        codes, names = distinct_names(rows[title].astype(str))
        are_words = all(as_number(name) is None for name in names)
        if codes.min() >= 0 and are_words and len(matches(names, known)) == len(names):
            classes = np.array(list(matches(names, known).values()))[codes]
            pairs = pd.DataFrame({"number": numbers, "name": classes}, rows.index).drop_duplicates()
            wrong = pairs["number"].duplicated() | pairs["name"].duplicated()
            cause = f"{label!r} and {title!r} go together otherwise than in the rows above"
            table.refuse(pairs, wrong, cause, "Correct one of them, or choose with --label-column.")
            return title
    return None
