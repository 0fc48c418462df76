"""Whatever names a set, to the set."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, cast

import numpy as np

from .built_in import BUILT_IN, SPLITS
from .classes import ClassNames
from .errors import InputError
from .files import as_path
from .image_set import ImageSet
from .input_set import InputSet, Kind
from .limits import check_bytes
from .pictures import PictureFiles, Resize, decode, decode_cached, describe_changes, fit_picture
from .readers.folders import read_folder, refuse_class_folders
from .readers.input_tables import read_inputs
from .readers.label_columns import Wanted
from .readers.npz_files import read_npz
from .readers.pairs import are_bare_inputs, is_pair, read_pair
from .readers.table_formats import open_table

NOT_PICTURES = "{}: image files or uint8 images (0 to 255) are needed here."


def as_sources(test: Any) -> list[Any]:
    """One source, or a list or tuple of them, as a list. A pair, or a list of samples, is one source."""
    if not isinstance(test, list | tuple) or is_pair(test):
        return [test]
    first = test[0] if test else None
    is_sample = type(first) is dict or (isinstance(first, tuple) and not is_pair(first))
    return [test] if is_sample else list(test)


def check_source(source: str) -> None:
    """Refuse at once a name that leads to no set."""
    if not _built_in(source) and open_table(source) is None:
        _existing(source)


def open_set(
    source: Any,
    known: ClassNames = None,
    *,
    role: str = "set",
    labels_needed: bool = True,
    label_column: str | None = None,
    text_column: str | None = None,
    kind: Kind | None = None,
    text_columns: Sequence[str] = (),
    every_row: bool = False,
) -> InputSet:
    """Open a set of pictures, texts or table rows. No picture is decoded yet.

    Parameters
    ----------
    source
        A built-in set, a path, a DataFrame, a Dataset, a DataLoader or a pair of inputs and labels.
    known
        The class names of the model or of the training set, which number the labels. It is empty if that set
        has none.
    role
        What messages call a set that has no name of its own.
    labels_needed
        Whether a set without labels is refused.
    label_column, text_column
        A table's columns, where they have unusual titles.
    kind
        What the model takes: "image", "text" or "row". Without it, a table's columns decide.
    text_columns
        The features that the model takes as text, although they may look like numbers.
    every_row
        Whether a cleaned list also gives the rows that it does not keep.

    Examples
    --------
    >>> import pandas as pd
    >>> found = open_set(pd.DataFrame({"text": ["Great", "Dull"], "label": ["good", "bad"]}))
    >>> found.kind, found.class_names
    ('text', ('bad', 'good'))
    """
    wanted = Wanted(known, labels_needed, label_column, text_column, kind, tuple(text_columns), every_row)
    if isinstance(source, InputSet):
        found = _numbered(source, known)
    elif isinstance(source, str | Path):
        try:
            found = _read(str(source), wanted)
        except OSError as error:
            raise InputError(f"Cannot read {source}: {error}") from error
        found.name = str(source)
    elif is_pair(source) or are_bare_inputs(source):
        inputs, labels = source if is_pair(source) else (source, None)
        found = read_pair(inputs, labels, role, wanted)
    elif table := open_table(source, role):
        found = read_inputs(table, wanted)
    else:
        from .readers.torch_datasets import read_samples

        found = read_samples(source, role, wanted)
    if kind and found.kind not in (kind, "tensor"):
        raise InputError(f"{found.name} holds {found.kind}s, and the model takes {kind}s.")
    return found


def load_set(source: str | Path | InputSet, *, like: ImageSet | None = None) -> ImageSet:
    """Read a set of pictures into memory, all at one size.

    Parameters
    ----------
    source
        A built-in set such as "mnist:test", a folder of images, an .npz file or a table of images.
    like
        The training set. The result has its image size, its channels and its class numbering.

    Examples
    --------
    >>> load_set("digits:test").images.shape
    (719, 28, 28, 1)
    """
    found = open_set(source, None if like is None else like.class_names or (), kind="image")
    if found.kind != "image":
        raise InputError(NOT_PICTURES.format(found.name))
    return cast(ImageSet, in_memory(found, like))


def in_memory(
    found: InputSet,
    like: InputSet | None = None,
    *,
    size: tuple[int, int] | None = None,
    channels: int | None = None,
    resize: Resize | None = "squash",
) -> InputSet:
    """Hold a set in memory, in the form of `like`, the training set.

    Pictures become an `ImageSet` of one shape. With no way to `resize`, each keeps its own size and depth.
    """
    if found.kind != "image":
        return found.arranged_as(like)
    if not found.is_stored:
        raise InputError(NOT_PICTURES.format(found.name))
    shape = None if like is None else like.usual_shape()
    if like is None and (size or channels):
        usual = found.usual_shape()
        shape = (*(size or usual[:2]), channels or usual[2])
    if resize is None:
        return _as_stored(found, (shape or found.usual_shape())[2])
    if isinstance(found.inputs, PictureFiles):
        decoded = decode_cached(found.inputs, shape, found.name, resize)
    elif isinstance(found, ImageSet) and shape in (None, found.usual_shape()):
        return found
    else:
        decoded = decode(found.inputs, shape or found.usual_shape(), resize, found.name)
    changes = describe_changes(decoded.pixels.shape, decoded.resized, decoded.converted, resize)
    return _holding(ImageSet(decoded.pixels, found.labels, name=found.name), found, changes)


def _as_stored(found: InputSet, channels: int) -> InputSet:
    pictures, converted, size = [], 0, 0
    for stored, _ in found.read():
        is_deep = stored.dtype != np.uint8
        pictures.append(stored if is_deep else fit_picture(stored, (*stored.shape[:2], channels)))
        converted += pictures[-1].shape != stored.shape
        size += pictures[-1].nbytes
        check_bytes(f"{found.name}: its first {len(pictures):,} images", size)
    alike = len({(each.shape, each.dtype) for each in pictures}) == 1
    held = InputSet(np.stack(pictures) if alike else pictures, found.labels, "image", name=found.name)
    return _holding(held, found, describe_changes((len(found), 0, 0, channels), 0, converted))


def _holding(held: InputSet, found: InputSet, changes: list[str]) -> InputSet:
    """Give the decoded pictures all that was known of the set that they came from."""
    held.class_names, held.metadata, held.notes = found.class_names, found.metadata, found.notes
    held.identity = found.identity
    held._edition = ", ".join([found.edition, *changes]) if changes else found._edition
    return held


def _read(name: str, wanted: Wanted) -> InputSet:
    if _built_in(name):
        data_set, _, split = name.lower().partition(":")
        return _numbered(BUILT_IN[data_set](split), wanted.known)
    if table := open_table(name):
        return read_inputs(table, wanted)
    if (path := _existing(name)).is_dir() and not (path / "images.npz").is_file():
        return read_folder(path, name, wanted)
    if path.is_dir():
        refuse_class_folders(path)
    saved = read_npz(path / "images.npz" if path.is_dir() else path, wanted.known, name, wanted.labels_needed)
    return _numbered(saved, wanted.known)


def _numbered(found: InputSet, known: ClassNames) -> InputSet:
    if found.is_stored and not len(found):
        raise InputError(f"{found.name} holds no {found.kind}s.")
    return found.numbered_as(known) if found.is_stored else found


def _built_in(name: str) -> bool:
    data_set, _, split = name.lower().partition(":")
    return data_set in BUILT_IN and split in SPLITS


def _existing(name: str) -> Path:
    """The path of a folder or an .npz file."""
    path, data_set = as_path(name), name.lower().partition(":")[0]
    if not name or not path.exists():
        if data_set in BUILT_IN:
            raise InputError(f"{name}: say which split, {data_set}:train or {data_set}:test.")
        raise InputError(
            f"{name!r} is not a file, a folder or a built-in set. "
            f"The built-in sets are {', '.join(BUILT_IN)}, each with :train or :test."
        )
    if not path.is_dir() and (path.suffix.lower() != ".npz" or not path.is_file()):
        raise InputError(
            f"{name}: a set is a folder, or a file ending in .csv, .tsv, .txt, .jsonl, .parquet or .npz. "
            "Save a spreadsheet as “CSV UTF-8”."
        )
    return path
