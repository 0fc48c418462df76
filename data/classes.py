"""Class names to labels, in the training set's numbering."""

import re
import unicodedata
import warnings
from collections import Counter
from collections.abc import Iterable, Sequence

import numpy as np

from .errors import InputError

# As `known`, those of the training set: None when reading that set itself, and empty if it has no names.
ClassNames = tuple[str, ...] | None
Numbering = tuple[np.ndarray, ClassNames]  # a label per input, and the class names
NO_VALUE = r"#?n/a|nan|null|[-?]|#[a-z/0]+[!?]"


def as_number(name: str) -> int | None:
    """7 for "7", "00007", "7.0" and "7.0e+00". "7.000" could be 7000, and a date is too long."""
    if not re.fullmatch(r"\s*\d+([.,](0{1,2}|0{4,})|([.,]\d+)?[eE]\+\d+)?\s*", name):
        return None
    number = float(name.replace(",", "."))
    return int(number) if number.is_integer() and number < 1e6 else None


def folded(name: str) -> str:
    """The same text for names that differ only in letter case, spacing, accent encoding or leading zeros."""
    number = as_number(name)
    if number is not None:
        return str(number)
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())


def listing(names: Iterable[object], most: int = 12) -> str:
    shown = [repr(name) for name in names]
    return ", ".join(shown[:most]) + (", …" if len(shown) > most else "")


def number_by_name(names: Sequence[str], known: ClassNames, source: str) -> Numbering:
    """Number inputs that come with a class name each, and with no numbering of their own."""
    distinct = sorted(set(names))
    numbers = {name: number for name in distinct if (number := as_number(name)) is not None}
    words = [name for name in distinct if name not in numbers]
    class_names = known or None
    if class_names is not None:
        label_of = _match(distinct, class_names, source)
    elif not words:
        label_of = numbers
    elif known is None:
        label_of, class_names = {name: label for label, name in enumerate(distinct)}, tuple(distinct)
        if any(label_of[name] != number for name, number in numbers.items()):
            warnings.warn(
                f"{source}: because of {listing(words)}, the classes are numbered in text order "
                f"({listing(distinct)}), not in numeric order.",
                stacklevel=2,
            )
    else:
        raise InputError(
            f"{source}: the training set has no class names, so {listing(words)} cannot be given a label. "
            "Name these classes by their numbers, or give the training set class names."
        )
    return np.array([label_of[name] for name in names], dtype=np.int64), class_names


def refuse_doubtful_classes(labels: Iterable[tuple[object, str]], where: str) -> None:
    """In a training set, one stray spelling would become a class and shift the numbers of the others.

    `labels` pairs each with its line or row, which follows `where` in a message.
    """
    firsts: dict[str, object] = {}
    for place, label in labels:
        firsts.setdefault(label, place)
    words = {label: place for label, place in firsts.items() if as_number(label) is None}
    spellings: dict[str, str] = {}
    for label, place in words.items():
        if (other := spellings.setdefault(folded(label), label)) != label:
            raise InputError(
                f"{where} {place}: are {label!r} and {other!r} one class or two? "
                "Spell them alike, or use numbers as labels."
            )
        # Letters may be classes beside digits, as in hexadecimal or number plates.
        lone_word = len(words) == 1 < len(firsts) and len(label) > 1
        if lone_word or re.fullmatch(rf"(?is){NO_VALUE}|\s*|[-+]?\d*[.,]?\d+|.*[\x00-\x1f].*", label):
            raise InputError(
                f"{where} {place}: is {label!r} a class? "
                "Make the labels all names, or all numbers from 0, 1, 2, …"
            )


def renumber(labels: np.ndarray, own: ClassNames, known: tuple[str, ...], source: str) -> Numbering:
    """Bring labels, with their `own` class names if they have any, to the numbering of the `known` ones."""
    if own is None:
        if known and labels.max() >= len(known):
            raise InputError(
                f"{source}: the training set has no class {labels.max()}; "
                f"its labels are 0 to {len(known) - 1}."
            )
        refuse_two_orders(known, "this set", source)
        return labels, known or None
    if own == known:
        return labels, own
    if known:
        return number_by_name([own[label] for label in labels], known, source)
    refuse_two_orders(own, "the training set", source)
    return labels, own


def refuse_two_orders(names: Sequence[str], nameless: str, source: str) -> None:
    numbers = [as_number(name) for name in names]
    if None not in numbers and numbers != list(range(len(names))):
        raise InputError(
            f"{source}: one set calls its labels 0, 1, 2, … {listing(names)}, and {nameless} has no class "
            "names to tell whether it follows this order or the numeric order. Give it class names."
        )


def matches(names: Iterable[str], known: Sequence[str]) -> dict[str, int]:
    """The place among the `known` names of each name that means exactly one of them."""
    lookups = [(key, _unambiguous([key(name) for name in known])) for key in (str, folded, _loose)]
    found = {name: next((at[key(name)] for key, at in lookups if key(name) in at), None) for name in names}
    return {name: label for name, label in found.items() if label is not None}


def one_spelling_each(names: Iterable[str]) -> list[str]:
    firsts: dict[str, str] = {}
    for name in names:
        firsts.setdefault(_loose(name), name if as_number(name) is None else folded(name))
    return list(firsts.values())


def _loose(name: str) -> str:
    """Also the same for "card arrival" and "card_arrival", "a." and "a", and TRUE, LABEL_1 and 1."""
    name = re.sub(r"^label (?=\d+$)|(?<=\d)[.,]0$|\.$", "", folded(name.replace("_", " ")))
    return {"false": "0", "true": "1"}.get(name, name)


def _match(names: Sequence[str], known: Sequence[str], source: str) -> dict[str, int]:
    exact, loose = _unambiguous(known), _unambiguous([folded(name) for name in known])
    if all(as_number(name) is not None for name in names) and all(as_number(name) is None for name in known):
        loose = {str(label): label for label in range(len(known))}
    found = {name: exact.get(name, loose.get(folded(name))) for name in names}
    if unknown := [name for name, label in found.items() if label is None]:
        raise InputError(
            f"{source}: cannot tell which class of the training set is meant by {listing(unknown)}. "
            f"Its {len(known)} classes are {listing(known)}."
        )
    return {name: label for name, label in found.items() if label is not None}


def _unambiguous(names: Sequence[str]) -> dict[str, int]:
    counts = Counter(names)
    return {name: label for label, name in enumerate(names) if counts[name] == 1}
