"""The classes of a table of predictions, and the numbers of its labels among them."""

import re
import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np

from ..classes import NO_VALUE, ClassNames, as_number, listing, matches, one_spelling_each
from ..errors import InputError
from .cells import distinct_names
from .tables import Table


def classes_of_columns(
    table: Table, scores: dict[str, str], labels: Any, known: ClassNames
) -> tuple[tuple[str, ...], list[str], Any]:
    """The class names, the titles of their columns in that order, and the labels' numbers."""
    titles, own = list(scores), list(scores.values())
    if len(matches(own, own)) < len(own):
        raise InputError(f"{table.name}: two of the columns {listing(titles)} are for one class. Remove one.")
    order = _order(own, known, table.name)
    titles, names = [titles[place] for place in order], [own[place] for place in order]
    if labels is None:
        return known or tuple(names), titles, None
    codes, given = table.names(labels, "label")
    if stored := table.class_names.get(labels.name):
        given = [stored[int(n)] if n.isdecimal() and int(n) < len(stored) else n for n in given]
    found = matches(given, known or ()) | matches(given, names)
    if not found and _are_numbers(given) and not any(map(_is_number, names)) and order == sorted(order):
        found = matches(given, [str(place) for place in range(len(names))])
        if len(found) == len(given):
            warnings.warn(
                f"{table.name}: the labels are numbers, and were taken to count the columns from 0: "
                f"{listing(names)}. If they do not, write the classes' names as labels.",
                stacklevel=2,
            )
    elif not known:  # a header's letter case says less than a label's
        spelled = {found[name]: name for name in sorted(found) if as_number(name) is None}
        names = [n if n in found or _is_number(n) else spelled.get(i, n) for i, n in enumerate(names)]
    numbers = np.array([found.get(name, -1) for name in given])[codes]
    if (lost := numbers < 0).any():
        label, prefix = given[codes[lost.argmax()]], titles[0].removesuffix(scores[titles[0]])
        remedy = f"Add {prefix}{label}, or correct the label. The columns are for {listing(names)}."
        table.refuse(labels, lost, f"the label {label!r} has no column", remedy)
    return known or tuple(names), titles, numbers


def classes_of_names(
    table: Table, labels: Any, predictions: Any, known: ClassNames
) -> tuple[tuple[str, ...], Any, np.ndarray]:
    """The `known` classes and any others that are named, the labels' numbers, and the predictions'."""
    classes: list[str] = []
    for column, what in ((labels, "label"), (predictions, "prediction")):
        if column is None:
            continue
        codes, names = table.names(column, what)
        odd = np.array([bool(re.fullmatch(rf"(?i){NO_VALUE}|-?\d*[.,]\d*[1-9]\d*", name)) for name in names])
        remedy = "Write a class's name or number. Scores go in prob_CLASS columns."
        table.refuse(column, odd[codes], f"the {what} {names[odd.argmax()]!r} is no class", remedy)
        earlier = classes or list(known or ())
        if earlier and _are_numbers(names) != _are_numbers(earlier) and not matches(names, earlier):
            raise InputError(
                f"{table.name}: the {what}s are {listing(names)}, and the classes are {listing(earlier)}. "
                "Write both as names, or both as numbers."
            )
        found = matches(names, earlier)
        classes = earlier + one_spelling_each([name for name in names if name not in found])
    new = classes[len(known or ()) :]
    if known == () and all(name.isdecimal() and int(name) < 10**5 for name in new):  # a model's indices
        new = [str(number) for number in range(max(map(int, new)) + 1)]
    class_names = (*(known or ()), *sorted(new, key=float if _are_numbers(new) else str))
    if len(class_names) < 2:
        raise InputError(
            f"{table.name} names only the class {listing(class_names)}. A test set needs two or more."
        )
    return (
        class_names,
        None if labels is None else numbered(labels, class_names),
        numbered(predictions, class_names),
    )


def numbered(column: Any, class_names: Sequence[str]) -> np.ndarray:
    """Each cell's place among the classes, or -1."""
    codes, names = distinct_names(column)
    found = matches(names, class_names)
    return np.array([*(found.get(name, -1) for name in names), -1])[codes]


def _order(own: list[str], known: ClassNames, source: str) -> list[int]:
    if not known:
        return np.argsort(np.array(own, float)).tolist() if _are_numbers(own) else list(range(len(own)))
    found = matches(known, own)
    if not found and not any(map(_is_number, known)) and _are_numbers(own):  # prob_0 is the first class's
        by_number = matches(map(str, range(len(known))), own)
        found = {known[int(number)]: place for number, place in by_number.items()}
    extra = sorted(set(range(len(own))) - set(found.values()))
    if absent := [name for name in known if name not in found]:
        raise InputError(
            f"{source} has no column for the class {listing(absent)}: its columns are for {listing(own)}. "
            "Give every table the same classes."
        )
    if extra:
        raise InputError(
            f"{source} has a column for {listing(own[place] for place in extra)}, and the classes are "
            f"{listing(known)}. Give every table the same classes."
        )
    return [found[name] for name in known]


def _is_number(name: str) -> bool:
    return bool(re.fullmatch(r"-?\d+(\.\d+)?", name))


def _are_numbers(names: Sequence[str]) -> bool:
    return all(map(_is_number, names))
