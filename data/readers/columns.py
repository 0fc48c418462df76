"""What a table's columns are for, by their titles."""

import re
from collections.abc import Sequence

from ..classes import listing
from ..errors import InputError

# Titles are compared in lower case, with letters and digits only. An earlier pattern beats a later one.
ROLES = {
    "path": (
        "path",
        r"(image|img|file|imagefile|rel|relative)?(path)|(image|img)?(file|filename)|(image|img)(name)?",
    ),
    "label": (
        "label",
        "labels",
        "finelabel",
        r"(class|category|label|target)(id|name|index|idx|label)?|y|truelabel|groundtruth",
        r"ytrue|true(class)?|truth|actual(class|label)?|gold(label)?|intent|sentiment|choice",
    ),
    "text": (
        "text",
        r"(sentence|utterance|review|tweet|document|question|query|message|content|comment)(text)?|texts",
    ),
    "label name": (r"(label|class|category)(text|name)",),
    "image id": (r"(image|img|file|photo)id", r"id(code)?"),
    "prediction": ("prediction", r"predictions|pred(icted)?(class|label)?|y(pred|hat)"),
    "audio": (r"(audio|clip|wav)(path|file)?",),
    "relevant": (r"relevant(documents?|docs?|ids?)?", r"(documents?|docs?)(ids?)?|label"),
    "id": ("id",),
    "keep": ("keep",),
    "features": ("features",),
}
NUMBERED = {"logit": "logits?", "prob": "probability|probs?|proba", "feature": "feature"}


def plain(title: str) -> str:
    return re.sub(r"[\W_]", "", title).lower()


def candidates(titles: Sequence[str], role: str) -> list[str]:
    names = [plain(title) for title in titles]
    for pattern in map(re.compile, ROLES[role]):
        if found := [title for title, name in zip(titles, names, strict=True) if pattern.fullmatch(name)]:
            return found
    return []


def column_for(titles: Sequence[str], role: str, source: str, chosen: str | None = None) -> str | None:
    """The title of the `chosen` column or, without a choice, of the one that has this role, if any has."""
    if chosen is None:
        found = candidates(titles, role)
    elif not (found := [chosen] if chosen in titles else [t for t in titles if plain(t) == plain(chosen)]):
        raise InputError(f"{source} has no column {chosen!r}. Its columns are {listing(titles, 30)}.")
    if len(found) > 1:
        option = f", or choose with --{role}-column" if role in ("label", "text") else ""
        raise InputError(
            f"{source}: the columns {listing(found)} could each be the {role}. "
            f"Name exactly one of them '{role}'{option}."
        )
    return found[0] if found else None


def family(titles: Sequence[str], prefix: str) -> dict[str, str]:
    """The titles such as prob_cat or Prob 3, each with what follows the prefix."""
    pattern = re.compile(rf"(?is)(?:{NUMBERED[prefix]})(?:\s*[_:.]\s*|\s+|-|(?=\d))(.+)")
    return {title: found[1] for title in titles if (found := pattern.fullmatch(title))}


def roles_among(titles: Sequence[str]) -> int:
    named = sum(bool(candidates(titles, role)) for role in ("path", "label", "text", "prediction"))
    return named + len(family(titles, "prob")) + len(family(titles, "logit"))
