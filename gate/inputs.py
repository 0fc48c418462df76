"""The gate's sets, in memory: its checks run them many times."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from ..data import ImageSet, InputError, InputSet, open_set, sources
from ..data.classes import listing, matches
from ..data.readers.clips import RATE
from ..models.predictor import Predictor
from ..models.preprocessing import PLAIN, Preprocessing
from .settings import Settings


def open_inputs(source: str, like: InputSet | None, served: Predictor, settings: Settings) -> InputSet:
    """`like` is the training set."""
    known = served.class_names if like is None else like.class_names or ()
    columns: dict[str, Any] = {"label_column": settings.label_column, "text_column": settings.text_column}
    found = open_set(source, known, kind=served.kind, text_columns=served.text_columns, **columns)
    return in_memory(found, like, settings, served.preprocessing)


def in_memory(
    found: InputSet, like: InputSet | None, settings: Settings, steps: Preprocessing = PLAIN
) -> InputSet:
    """A function or a processor gets pictures at the size and depth at which they are stored."""
    rate = settings.artifact.sample_rate
    if (found.kind == "clip") != bool(rate):
        raise InputError(
            f"{found.name} holds {found.kind}s. Clips, and only they, need artifact.sample_rate."
        )
    if rate and len(others := found.metadata[found.metadata[RATE] != rate]):
        raise InputError(
            f"The model takes {rate:,} samples a second, and {len(others):,} clips of {found.name} have "
            f"another sample rate: {others['path'].iloc[0]} has {others[RATE].iloc[0]:,}. "
            "Resample them as you do when you serve them."
        )
    as_stored = (steps.function or steps.transform) if like is None else not isinstance(like, ImageSet)
    resize = None if as_stored else settings.preprocessing.resize or "squash"
    held = sources.in_memory(found, like, size=steps.size, channels=steps.channels, resize=resize)
    is_unasked = resize and not (settings.preprocessing.resize or settings.preprocessing.size)
    changes = held.edition.removeprefix(found.edition).lstrip(", ") if found.kind == "image" else ""
    if is_unasked and "resized" in changes:
        raise InputError(
            f"{found.name} would have to be altered: {changes}. Say how you serve it, with "
            'preprocessing.resize = "squash" or "crop", or with preprocessing.function.'
        )
    return held


def require_inputs(test: InputSet, columns: Iterable[str], key: str) -> None:
    known = list(test.inputs) if test.kind == "row" else []
    if absent := [name for name in columns if name not in known]:
        raise InputError(
            f"{key}: {test.name} has no column {absent[0]!r}. It has: {listing(known, 30) or 'none'}."
        )


def label_of(given: int | str, test: InputSet, key: str) -> int:
    """A number is a label, and text is a class name."""
    present = {test.class_name(label).strip(): label for label in np.unique(test.labels).tolist()}
    places = matches([given], list(present)) if isinstance(given, str) else {}
    label = list(present.values())[places[str(given)]] if places else given
    if isinstance(label, str) or label not in present.values():
        raise InputError(f"{key} is {given!r}, and {test.name} holds {listing(present)}.")
    if present.get(str(given), label) != label:
        raise InputError(f'{key} {given} could be a label or a name. Write the "name".')
    return label
