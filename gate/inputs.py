"""The gate's sets, in memory: its checks run them many times."""

import warnings
from typing import Any

import numpy as np

from ..data import ImageSet, InputSet, load_set, open_set
from ..data.limits import check_bytes
from ..data.pictures import describe_changes
from ..models import Preprocessing


def open_inputs(source: str, like: InputSet | None, *, as_stored: bool) -> InputSet:
    """`like` is the training set. With `as_stored`, pictures keep their size and depth."""
    found = open_set(source, None if like is None else like.class_names or ())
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
