"""The classes of a table of predictions, and the numbers of its labels and answers among them."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from ..classes import ClassNames, as_number, listing, match_classes, matches, twins, usual_positive
from ..errors import InputError, NotClassesError
from .cells import NO_LABEL, distinct_names
from .tables import FILL_IN, Table

GAP = r"(?i)nan|null|#[a-z/0]+[!?]?"  # what programs and spreadsheets write for a missing value
MARKS = (*NO_LABEL, "-", "N/A", "n/a")  # "no label", unless the model has such a class


def scored_classes(table: Table, scores: dict[str, str], known: ClassNames) -> tuple[list[str], list[str]]:
    """The titles of the columns of scores in the order of the classes, and the classes as they call them."""
    titles, own = list(scores), list(scores.values())
    if len(matches(own, own)) < len(own):
        raise InputError(f"{table.name}: two of the columns {listing(titles)} are for one class. Remove one.")
    if not known:
        order = np.argsort(np.array(own, float)).tolist() if _are_numbers(own) else range(len(own))
        return [titles[place] for place in order], [own[place] for place in order]
    found = matches(known, own)
    if not found and not any(map(_is_number, known)) and _are_numbers(own):  # prob_0 is the first class's
        by_number = matches(map(str, range(len(known))), own)
        found = {known[int(number)]: place for number, place in by_number.items()}
    if len(found) < len(known) or len(own) > len(known):
        absent = listing(name for name in known if name not in found)
        fault = f"no column for the class {absent}" if absent else f"more columns than {listing(known)}"
        raise InputError(
            f"{table.name} has {fault}: its columns are for {listing(own)}. "
            "Give every table the same classes."
        )
    return [titles[found[name]] for name in known], [own[found[name]] for name in known]


def among_scored(
    table: Table, column: Any, what: str, own: list[str], known: ClassNames
) -> tuple[np.ndarray, list[str]]:
    """Each cell's class or -1, and the classes as the cells spell them, which a header may not have kept."""
    codes, names = _names(table, column, what, [*own, *(known or ())])
    found = matches(names, known or ()) | matches(names, own)
    if names and not found and _are_numbers(names) and not any(map(_is_number, own)):
        if not known:
            raise InputError(
                f"{table.name}: the {what}s are numbers, and the scores are for {listing(own)}. Write the "
                "classes' names, or list them in the order of their numbers with --classes."
            )
        found = matches(names, [str(place) for place in range(len(own))])
    lost = np.array([*(name not in found for name in names), False])[codes]
    if lost.any():
        name = names[codes[lost.argmax()]]
        remedy = f"Add prob_{name}, or correct the {what}. The columns are for {listing(own)}."
        table.refuse(column, lost, f"the {what} {name!r} has no column", remedy)
    spelled = {found[name]: name for name in sorted(found) if as_number(name) is None}
    spellings = [n if n in found or _is_number(n) else spelled.get(place, n) for place, n in enumerate(own)]
    return np.array([*(found[name] for name in names), -1])[codes], spellings


def named_classes(
    table: Table, columns: dict[str, Any], known: ClassNames
) -> tuple[tuple[str, ...], dict[str, np.ndarray]]:
    """The `known` classes and any others that the label and the prediction name, and each cell's or -1."""
    said = distinct_names(columns["prediction"])[1] if "prediction" in columns else []
    classes, numbers, given = tuple(known or ()), {}, {}
    if "prediction" not in columns and not known:  # beside a lone score, -1 and 1 are the two classes
        said = ["-1"] if set(distinct_names(columns["label"])[1]) <= {"-1", "1", "-1.0", "1.0"} else []
    for what, column in columns.items():
        codes, names = _names(table, column, what, [*classes, *said])
        odd = np.array([*(bool(re.fullmatch(r"-?\d*[.,]\d*[1-9]\d*", name)) for name in names), False])
        if odd.any() and _are_numbers([name.replace(",", ".") for name in names]):
            raise NotClassesError(
                f"{table.at(column.index[odd[codes].argmax()])}: the {what} {names[odd.argmax()]!r} is no "
                "class. For a regression, name its metric, such as --metric mae."
            )
        if names and classes and _are_numbers(names) != _are_numbers(classes) and not matches(names, classes):
            if not (known and _are_numbers(names) and set(names) <= set(map(str, range(len(known))))):
                raise InputError(
                    f"{table.name}: the {what}s are {listing(names)}, and the classes are {listing(classes)}."
                    " Write both as names, or both as numbers."
                )
            names = [known[int(name)] for name in names]
        places, classes = match_classes(names, classes)
        numbers[what], given[what] = np.append(places, -1)[codes], set(places.tolist())
    # Labels are typed by people, so "a" and "A" are two classes only if the model gives both as well.
    for one, other in twins(classes):
        if other >= len(known or ()) and not all({one, other} <= each for each in given.values()):
            raise InputError(
                f"{table.name}: are {classes[one]!r} and {classes[other]!r} one class or two? "
                "Spell them alike, or name every class with --classes."
            )
    added = classes[len(known or ()) :]
    if known == () and all(name.isdecimal() and int(name) < 10**5 for name in added):  # a model's indices
        added = [str(number) for number in range(max(map(int, added)) + 1)]
    ordered = (*(known or ()), *sorted(added, key=float if _are_numbers(added) else str))
    places = np.append(match_classes(classes, ordered)[0], -1)
    return ordered, {what: places[each] for what, each in numbers.items()}


def scored_class(source: str, title: str, classes: Sequence[str], named: str | None) -> int:
    """Which of two classes a lone column of scores is for."""
    if len(classes) != 2:
        raise (NotClassesError if classes[2:] else InputError)(
            f"{source}: one column of scores, {title!r}, needs two classes, and there are "
            f"{listing(classes)}. Give each class a column prob_CLASS, or add 'prediction'. "
            "For a regression, name its metric, such as --metric mae."
        )
    if not (found := matches(filter(None, [named or usual_positive(classes)]), classes)):
        raise InputError(
            f"{source}: is {title!r} the score of {classes[0]!r} or of {classes[1]!r}? "
            f"Say so with --positive, or call the column prob_CLASS."
        )
    return next(iter(found.values()))


def _names(table: Table, column: Any, what: str, classes: Sequence[str]) -> tuple[np.ndarray, list[str]]:
    """As `distinct_names`, with -1 for a mark that stands for a missing label."""
    codes, names = table.names(column, what) if what == "prediction" else table.distinct(column, what)
    if stored := table.class_names.get(column.name):
        names = [stored[int(n)] if n.isdecimal() and int(n) < len(stored) else n for n in names]
    marked = [name for name in names if name in MARKS and not matches([name], classes)]
    gaps = np.array([*(name in marked or bool(re.fullmatch(GAP, name)) for name in names), True])
    if what == "prediction":
        gaps &= [*(name not in MARKS for name in names), True]  # an abstention is an answer
        table.refuse(column, gaps[codes], "the prediction is missing", FILL_IN)
    places = np.where(gaps, -1, np.cumsum(~gaps) - 1)
    return places[codes], [name for name, is_gap in zip(names, gaps, strict=False) if not is_gap]


def _is_number(name: str) -> bool:
    return bool(re.fullmatch(r"-?\d+(\.\d+)?", name))


def _are_numbers(names: Sequence[str]) -> bool:
    return all(map(_is_number, names))
