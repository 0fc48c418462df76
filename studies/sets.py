"""Read a study's sets into memory, as its model takes them."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from ..data import ImageSet, InputSet, load_set, open_set
from ..data.limits import check_bytes
from ..data.pictures import centre_square

READING = ("size", "label_column", "text_column")  # the settings that say how


def read_set(source: Any, settings: Mapping[str, Any], like: InputSet | None = None) -> InputSet:
    """`like` is the training set, which gives the others their kind, their classes and their channels."""
    size, label_column, text_column = map(settings.get, READING)
    known, kind = (None, None) if like is None else (like.class_names or (), like.kind)
    found = open_set(source, known, label_column=label_column, text_column=text_column, kind=kind)
    if found.kind != "image":
        return found
    if size is None:
        return load_set(found, like=like if isinstance(like, ImageSet) else None)
    channels = like.usual_shape()[2] if like else settings.get("channels") or found.usual_shape()[2]
    check_bytes(found.name, len(found) * size * size * channels)
    squares = np.stack([centre_square(picture, size, channels) for picture, _ in found.read()])
    described = {"class_names": found.class_names, "metadata": found.metadata, "name": found.name}
    return ImageSet(squares, found.labels, edition=f"{found.edition}, as squares of {size} px", **described)
