"""The gate's sets, in memory: its checks run them many times."""

import warnings
from collections.abc import Iterable
from typing import Any

import numpy as np

from ..data import ImageSet, InputError, InputSet, load_set, open_set
from ..data.classes import ClassNames, listing
from ..data.limits import check_bytes
from ..data.pictures import describe_changes
from ..data.readers.clips import RATE
from ..models import Preprocessing
from .settings import Settings


def open_inputs(source: str, like: InputSet | None, known: ClassNames, settings: Settings) -> InputSet:
    """`like` is the training set, and `known` holds the model's classes."""
    known = known if like is None else like.class_names or ()
    found = open_set(source, known, label_column=settings.label_column, text_column=settings.text_column)
    return in_memory(found, like, settings)


def in_memory(found: InputSet, like: InputSet | None, settings: Settings) -> InputSet:
    """The user's own code gets pictures at the size and depth at which they are stored."""
    as_stored, rate = (
        settings.preprocessing.function or settings.artifact.function,
        settings.artifact.sample_rate,
    )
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
    if found.kind != "image":
        return found
    if as_stored:
        return _as_stored(found, (like or found).usual_shape()[2])
    images = load_set(found, like=like if isinstance(like, ImageSet) else None)
    if changes := images.edition.removeprefix(found.edition).lstrip(", "):
        warnings.warn(
            f"{found.name} was altered for the built-in preprocessing: {changes}. To test the resizing that "
            "you serve, give preprocessing.function, which gets each picture as it is stored.",
            stacklevel=2,
        )
    return images


def require_inputs(test: InputSet, columns: Iterable[str], key: str) -> None:
    known = list(test.inputs) if test.kind == "row" else []
    if absent := [name for name in columns if name not in known]:
        raise InputError(
            f"{key}: {test.name} has no column {absent[0]!r}. It has: {listing(known, 30) or 'none'}."
        )


def label_of(given: int | str, test: InputSet, key: str) -> int:
    """A number is a label, and text is a class name."""
    present = {test.class_name(label).strip(): label for label in np.unique(test.labels).tolist()}
    label = present.get(given.strip()) if isinstance(given, str) else given
    if label is None or label not in present.values():
        raise InputError(f"{key} is {given!r}, and {test.name} holds {listing(present)}.")
    if present.get(str(given), label) != label:
        raise InputError(f'{key} {given} could be a label or a name. Write the "name".')
    return label


def with_inputs(original: InputSet, inputs: Any, edition: str = "changed") -> InputSet:
    """Return other inputs with the labels and metadata of `original`."""
    described = {"class_names": original.class_names, "metadata": original.metadata, "name": original.name}
    return InputSet(inputs, original.labels, original.kind, edition=edition, **described)


def _as_stored(found: InputSet, channels: int) -> InputSet:
    steps, pictures, converted, size = Preprocessing(channels=channels, function=np.asarray), [], 0, 0
    for stored, _ in found.read():
        pictures.append(steps.of_one(stored, "image"))
        converted += pictures[-1].shape != stored.shape
        check_bytes(f"{found.name}: its first {len(pictures):,} images", size := size + pictures[-1].nbytes)
    changes = describe_changes((len(found), 0, 0, channels), 0, converted)
    alike = len({(each.shape, each.dtype) for each in pictures}) == 1
    return with_inputs(found, np.stack(pictures) if alike else pictures, ", ".join([found.edition, *changes]))
