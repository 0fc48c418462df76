"""Whatever names a set, to the set."""

from pathlib import Path
from typing import Any

from .built_in import BUILT_IN, SPLITS
from .classes import ClassNames
from .decode_cache import decode_cached
from .errors import InputError
from .files import as_path
from .image_set import ImageSet
from .input_set import InputSet, Kind
from .pictures import PictureFiles, describe_changes, reshape
from .readers.folders import list_unlabelled, read_folder
from .readers.input_tables import read_inputs
from .readers.label_lists import read_label_list
from .readers.npz_files import array_names, read_arrays, read_npz
from .readers.parquet_files import read_parquet
from .readers.predictions import has_predictions, layout_of, name_of
from .readers.table_formats import open_table

READERS = {".npz": read_npz, ".parquet": read_parquet, ".csv": read_label_list, ".tsv": read_label_list}


def as_sources(test: Any) -> list[Any]:
    """One source, or a list or tuple of them, as a list. A pair of inputs and labels is one source."""
    is_pair = isinstance(test, tuple) and len(test) == 2 and _is_labels(test[1])
    return list(test) if isinstance(test, list | tuple) and not is_pair else [test]


def _is_labels(values: Any) -> bool:
    return isinstance(values, list) or getattr(values, "ndim", None) == 1


def check_source(
    source: Any,
    *,
    labels_needed: bool = True,
    label_column: str | None = None,
    text_column: str | None = None,
) -> None:
    """Refuse at once a path that leads nowhere, or a table whose header will not do."""
    if not isinstance(source, str | Path) or _built_in(str(source)):
        return
    if (table := open_table(source, str(source))) is None:
        _existing(str(source))
    elif has_predictions(table):
        layout_of(table, labels_needed, label_column)


def open_set(
    source: Any,
    known: ClassNames = None,
    *,
    role: str = "set",
    labels_needed: bool = True,
    label_column: str | None = None,
    text_column: str | None = None,
    kind: Kind | None = None,
) -> InputSet:
    """Open a built-in set, a path, a Dataset or a DataLoader, without decoding any picture yet.

    `known` holds the training set's class names, or is empty if that set has none. `role` names a set that
    has no name of its own. `kind` says what the model takes: "image", "text" or "row".
    """
    if kind in ("text", "row") and (table := open_table(source, name_of(source, role))):
        return read_inputs(table, known, label_column, text_column, kind)
    if not isinstance(source, str | Path | InputSet):
        from .readers.torch_datasets import DatasetInputs

        return DatasetInputs(source, known, role, labels_needed)
    if not isinstance(found := source, InputSet):
        try:
            bare = None if labels_needed else _unlabelled(as_path(found))
            found = _read(str(source), known) if bare is None else bare
        except OSError as error:
            raise InputError(f"Cannot read {source}: {error}") from error
        found.name = str(source)
    if not len(found):
        raise InputError(f"{found.name} holds no {found.kind}s.")
    return found.numbered_as(known)


def load_set(source: str | Path | InputSet, *, like: ImageSet | None = None) -> ImageSet:
    """Read a built-in ("mnist:test"), a folder of class folders, or an .npz, Parquet or CSV file into memory.

    `like` is the training set: the result has its image size, its channels and its class numbering.
    """
    found = open_set(source, None if like is None else like.class_names or ())
    shape = None if like is None else like.images.shape[1:]
    if isinstance(found.inputs, PictureFiles):
        decoded = decode_cached(found.inputs, shape, found.name)
    elif not isinstance(found, ImageSet):
        raise InputError(f"{found.name} holds {found.kind}s, and image files or an ImageSet are needed here.")
    elif (decoded := reshape(found.images, shape or found.usual_shape(), found.name)).pixels is found.images:
        return found
    changes = describe_changes(decoded.pixels.shape, decoded.resized, decoded.converted)
    edition = ", ".join([found.edition, *changes]) if changes else found._edition
    described = {"class_names": found.class_names, "metadata": found.metadata, "name": found.name}
    images = ImageSet(decoded.pixels, found.labels, edition=edition, **described)
    images.identity = found.identity
    return images


def _unlabelled(path: Path) -> InputSet | None:
    if path.is_dir():
        return list_unlabelled(path)
    if array_names(path) & {"images", "labels"} == {"images"}:
        return ImageSet(read_arrays(path, str(path))["images"], None, name=str(path))
    return None


def _built_in(name: str) -> bool:
    data_set, _, split = name.lower().partition(":")
    return data_set in BUILT_IN and split in SPLITS


def _existing(name: str) -> Path:
    path, data_set = as_path(name), name.lower().partition(":")[0]
    if not name or not path.exists():
        if data_set in BUILT_IN:
            raise InputError(f"{name}: say which split, {data_set}:train or {data_set}:test.")
        raise InputError(
            f"{name!r} is not a file, a folder or a built-in set. "
            f"The built-in sets are {', '.join(BUILT_IN)}, each with :train or :test."
        )
    return path


def _read(name: str, known: ClassNames) -> InputSet:
    if _built_in(name):
        data_set, _, split = name.lower().partition(":")
        return BUILT_IN[data_set](split)
    if (path := _existing(name)).is_dir():
        return read_folder(path, known, name)
    if path.suffix.lower() not in READERS or not path.is_file():
        raise InputError(
            f"{name}: a set is a folder of class folders, or a file ending in {', '.join(READERS)}."
        )
    return READERS[path.suffix.lower()](path, known, name)
