"""Read a study's sets into memory, as its model takes them."""

from collections.abc import Mapping
from typing import Any

from ..data import InputSet, open_set
from ..data.sources import in_memory
from ..models.preprocessing import PLAIN, Preprocessing


def read_set(source: Any, settings: Mapping[str, Any], like: InputSet | None = None) -> InputSet:
    """`like` is the training set, which gives the others their kind, their classes and their shape."""
    known, kind = (None, None) if like is None else (like.class_names or (), like.kind)
    columns: dict[str, Any] = {key: settings.get(key) for key in ("label_column", "text_column")}
    found, steps = open_set(source, known, kind=kind, **columns), sizing(settings)
    return in_memory(found, like, size=steps.size, channels=steps.channels, resize=steps.resize)


def sizing(settings: Mapping[str, Any]) -> Preprocessing:
    """A study with a `size` takes the square in the middle of each picture."""
    if not (side := settings.get("size")):
        return PLAIN
    return Preprocessing(size=(side, side), resize="crop", channels=settings.get("channels"))
