"""What a table's columns are for, by their titles."""

import re
from collections.abc import Mapping, Sequence

from ..classes import listing
from ..errors import InputError

# Titles are compared in lower case, with letters and digits only. An earlier pattern is the more specific,
# and beats a later one.
ROLES = {
    "path": (
        "path",
        r"(image|img|file|imagefile|rel|relative)?(path)|(image|img)?(file|filename)|(image|img)(name)?",
    ),
    "label": (
        "label",
        r"ytrue|ytest|groundtruth|truth|(true|actual|gold)(class|label|value)?",
        "labels",
        "finelabel",
        r"(label|target)(id|name|index|idx|label)?|y",
        r"(class|category)(id|name|index|idx|label)?",
        r"intent|sentiment|choice",
    ),
    "text": (
        "text",
        r"(sentence|utterance|review|tweet|document|question|query|message|content|comment)(text)?|texts",
    ),
    "label name": (r"(label|class|category)(text|name)",),
    "image id": (r"(image|img|file|photo)id", r"id(code)?"),
    "prediction": (r"pred(icted|iction)?(class|label|value)", r"predictions?|pred(ict|icted)?|y(pred|hat)"),
    "score": (r"score", r"y?(scores?|prob|proba|probs|probability|probabilities|logits?)"),
    "audio": (r"(audio|clip|wav)(path|file)?",),
    "relevant": (r"relevant(documents?|docs?|ids?)?", r"(documents?|docs?)(ids?)?|label"),
    "id": ("id",),
    "sample": ("sample",),
    "keep": ("keep",),
    "features": ("features",),
}
CHOSEN_BY_OPTION = ("label", "text", "prediction", "score", "id")
FAMILIES = {
    "logit": "logits?",
    "prob": "probability:class|probability|probs?|proba",
    "feature": "feature",
    "score": "score",
    "label": "label|y_true",
    "prediction": "prediction|pred|y_pred",
    "rank": "index|idx|class|top",
}


def plain(title: str) -> str:
    return re.sub(r"[\W_]", "", title).lower()


def by_specificity(titles: Sequence[str], role: str) -> list[list[str]]:
    """The titles that could have this role, in groups that fit it equally well, the best first."""
    names = {title: plain(title) for title in titles}
    groups = [[title for title in titles if re.fullmatch(each, names[title])] for each in ROLES[role]]
    return [group for group in groups if group]


def candidates(titles: Sequence[str], role: str) -> list[str]:
    return next(iter(by_specificity(titles, role)), [])


def column_for(titles: Sequence[str], role: str, source: str, chosen: str | None = None) -> str | None:
    """The title of the `chosen` column or, without a choice, of the one that has this role, if any has."""
    if chosen is None:
        found = candidates(titles, role)
    elif not (found := [chosen] if chosen in titles else [t for t in titles if plain(t) == plain(chosen)]):
        raise InputError(f"{source} has no column {chosen!r}. Its columns are {listing(titles, 30)}.")
    return only_one(found, role, source)


def only_one(found: Sequence[str], role: str, source: str) -> str | None:
    if len(found) > 1:
        remedy = (
            f"Choose with --{role}-column." if role in CHOSEN_BY_OPTION else f"Call one of them {role!r}."
        )
        raise InputError(f"{source}: the columns {listing(found)} could each be the {role}. {remedy}")
    return found[0] if found else None


def family(titles: Sequence[str], prefix: str) -> dict[str, str]:
    """The titles such as prob_cat or Prob 3, each with what follows the prefix."""
    pattern = re.compile(rf"(?is)(?:{FAMILIES[prefix]})(?:\s*[_:.=]\s*|\s+|-|(?=\d))(.+)")
    return {title: found[1] for title in titles if (found := pattern.fullmatch(title))}


def roles_among(titles: Sequence[str]) -> int:
    named = sum(bool(candidates(titles, role)) for role in ("path", "label", "text", "prediction", "score"))
    return named + len(family(titles, "prob")) + len(family(titles, "logit"))


def taken_note(source: str, taken: Mapping[str, Sequence[str | None]]) -> str:
    """The sentence with which a result says what was read."""
    titles = {what: [title for title in found if title] for what, found in taken.items()}
    parts = [f"{what} {listing(found, 3)}" for what, found in titles.items() if found]
    return f"Read {source}: {'; '.join(parts)}."
