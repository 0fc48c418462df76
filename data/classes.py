"""The one matcher of classes: from their names, however they are spelled, to their numbers."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence

import numpy as np

from .errors import InputError

# As `known`, those of the training set: None when reading that set itself, and empty if it has no names.
ClassNames = tuple[str, ...] | None
Numbering = tuple[np.ndarray, ClassNames]  # a label per input, and the class names
NO_VALUE = r"#?n/a|nan|null|[-?]|#[a-z/0]+[!?]"
POSITIVES = {"0": "1", "-1": "1", "false": "true", "no": "yes", "n": "y", "negative": "positive"}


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


def match_classes(names: Sequence[str], known: Sequence[str] = ()) -> tuple[np.ndarray, tuple[str, ...]]:
    """The number of each name among the `known` classes, and those classes with the ones that they lacked.

    Pass the distinct names of one column. A name means the class that is spelled like it or, failing that,
    the only one that differs in letter case or spacing. Two of the names are one class only if they are the
    same number, so "a" and "A" stay apart.
    """
    exact = set(known)
    spelled = [name if name in exact else _as_digits(name) for name in names]
    distinct = list(dict.fromkeys(spelled))
    found = matches(distinct, known)
    claims = Counter(found.values())
    found = {name: place for name, place in found.items() if claims[place] == 1 or known[place] == name}
    added = [name for name in distinct if name not in found]
    found |= {name: len(known) + place for place, name in enumerate(added)}
    return np.array([found[name] for name in spelled], np.int64), (*known, *added)


def told_apart(names: Iterable[object]) -> tuple[str, ...]:
    """A model's class names, with its number after each one that two classes share: "crane (134)"."""
    texts = [str(name) for name in names]
    counts = Counter(texts)
    return tuple(name if counts[name] == 1 else f"{name} ({place})" for place, name in enumerate(texts))


def usual_positive(classes: Sequence[str]) -> str | None:
    """Of two classes such as "no" and "yes", the one that everybody calls positive."""
    pairs = [classes, classes[::-1]] if len(classes) == 2 else []
    return next((second for first, second in pairs if POSITIVES.get(first.lower()) == second.lower()), None)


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
        are_indices = set(numbers.values()) == set(range(len(numbers)))
        if are_indices and any(label_of[name] != number for name, number in numbers.items()):
            raise InputError(
                f"{source}: beside {listing(words)}, the classes could be in text order "
                f"({listing(distinct)}) or in numeric order. Remove what is no class, or name all in order "
                "with --classes."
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
    names = list(words)
    if pairs := twins(names):
        first, second = (names[place] for place in pairs[0])
        raise InputError(
            f"{where} {words[second]}: are {second!r} and {first!r} one class or two? "
            "Spell them alike, or use numbers as labels."
        )
    for label, place in words.items():
        # Letters may be classes beside digits, as in hexadecimal or number plates.
        lone_word = len(words) == 1 < len(firsts) and len(label) > 1
        if lone_word or re.fullmatch(rf"(?is){NO_VALUE}|\s*|[-+]?\d*[.,]?\d+|.*[\x00-\x1f].*", label):
            raise InputError(
                f"{where} {place}: is {label!r} a class? "
                "Make the labels all names, or all numbers from 0, 1, 2, …"
            )


def renumber(labels: np.ndarray, own: ClassNames, known: tuple[str, ...], source: str) -> Numbering:
    """Bring labels, with their `own` class names if they have any, to the numbering of the `known` ones."""
    if own == known:
        return labels, known
    distinct, places = np.unique(labels, return_inverse=True)
    names = [str(label) if own is None else own[label] for label in distinct]
    if known and (own is not None or are_values(names, known)):
        numbers, class_names = number_by_name(names, known, source)
        return numbers[places], class_names
    if own is not None:
        refuse_two_orders(own, "the training set", source)
        return labels, own
    if known and labels.max() >= len(known):
        raise InputError(
            f"{source}: the training set has no class {labels.max()}; "
            f"its labels are 0 to {len(known) - 1}. If these count from 1, pass --classes 1,2,…"
        )
    refuse_two_orders(known, "this set", source)
    return labels, known or None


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


def twins(names: Sequence[str]) -> list[tuple[int, int]]:
    """The places of two names that `matches` would take for each other, for each such pair."""
    firsts: dict[str, int] = {}
    pairs = [(firsts.setdefault(_loose(name), place), place) for place, name in enumerate(names)]
    return [(first, place) for first, place in pairs if first != place]


def _as_digits(name: str) -> str:
    """A number loses its decimal zeros. Its leading ones stay, as the codes 01 and 001 may be two classes."""
    return re.sub(r"^(-?\d+)[.,](0{1,2}|0{4,})$", r"\1", name)


def _loose(name: str) -> str:
    """Also the same for "card arrival" and "card_arrival", "a." and "a", and TRUE, LABEL_1 and 1."""
    name = re.sub(r"^label (?=\d+$)|(?<=\d)[.,]0$|\.$", "", folded(name.replace("_", " ")))
    return {"false": "0", "true": "1"}.get(name, name)


def _match(names: Sequence[str], known: tuple[str, ...], source: str) -> dict[str, int]:
    found = matches(names, known)
    are_indices = None not in map(as_number, names) and all(as_number(name) is None for name in known)
    if len(found) < len(names) and are_indices:
        found = matches(names, [str(label) for label in range(len(known))])
    if unknown := [name for name in names if name not in found]:
        raise InputError(
            f"{source}: cannot tell which class is meant by {listing(unknown)}. The {len(known)} classes are "
            f"{listing(known)}. Correct the labels, or name the model's classes in order with --classes."
        )
    return found


def are_values(names: Sequence[str], known: Sequence[str]) -> bool:
    """Whether numbers are the classes themselves, as when a model's classes are 1, 2, 3 or -1, 1."""
    if not known or not all(re.fullmatch(r"-?\d+(\.0)?", name.strip()) for name in known):
        return False
    values = list(map(float, known))  # in text order, they are an ImageFolder's, whose labels are places
    return values == sorted(values) != list(range(len(known))) and len(matches(names, known)) == len(names)


def _unambiguous(names: Sequence[str]) -> dict[str, int]:
    counts = Counter(names)
    return {name: label for label, name in enumerate(names) if counts[name] == 1}
