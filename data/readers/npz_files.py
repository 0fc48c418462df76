"""Image sets as .npz files: the user's own, and those that `save_set` writes."""

import io
import json
import zipfile
import zlib
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ..classes import ClassNames, number_by_name, refuse_doubtful_classes
from ..errors import DamagedFileError, InputError
from ..files import check_format, write_atomically
from ..image_set import ImageSet
from ..input_set import InputSet
from ..limits import check_bytes, check_pixels

FORMAT, VERSION = "adequacy-image-set", 1
HEADER = "adequacy"
OWN_KEYS = ("images", "labels", "class_names", HEADER)
PICKLED = "it holds pickled Python objects, which are never loaded. Save numbers or, with .astype(str), text."


def save_set(images: ImageSet, path: Path) -> None:
    """Write an .npz file that `load_set` reads back whole.

    Parameters
    ----------
    images
        The set, with its class names and its metadata.
    path
        Where to write it. A different file there is never replaced.

    Examples
    --------
    >>> from adequacy.data import load_set
    >>> save_set(load_set("digits:test").take(slice(50)), "some.npz")
    >>> len(load_set("some.npz"))
    50
    """
    path = Path(path)
    if path.suffix.lower() != ".npz":
        raise InputError(f"{path}: a set is saved as an .npz file, so its name must end in .npz.")
    arrays: dict[str, Any] = {"images": np.ascontiguousarray(images.images), "labels": images.labels}
    if images.class_names is not None:
        arrays["class_names"] = np.array(images.class_names, dtype=str)
    columns = []
    for name, column in images.metadata.items():
        key = str(name)
        while not key or key in (*arrays, *OWN_KEYS, "file", "allow_pickle"):  # the last two are savez's own
            key += "_"
        arrays[key], as_json = _encode_column(column)
        columns.append({"name": str(name), "key": key, "dtype": str(column.dtype), "json": as_json})
    header = {"format": FORMAT, "version": VERSION, "edition": images._edition, "columns": columns}
    arrays[HEADER] = np.array(json.dumps(header))
    buffer = io.BytesIO()
    np.savez(buffer, **arrays)  # not compressed: the bytes would depend on the zlib build
    content = buffer.getvalue()
    if not path.exists():
        write_atomically(path, content)
    elif path.stat().st_size != len(content) or path.read_bytes() != content:
        raise InputError(f"{path} exists and holds something else. Choose another place, or delete it first.")


def read_npz(path: Path, known: ClassNames, name: str, labels_needed: bool = True) -> InputSet:
    arrays = read_arrays(path, name)
    if "logits" in arrays and "images" not in arrays:
        raise InputError(f"{name} is a saved trace, and images are needed here.")
    if "images" not in arrays or (labels_needed and "labels" not in arrays):
        raise InputError(f"{name} needs arrays named 'images' and 'labels', and has {sorted(arrays)}.")
    pixels, labels = arrays["images"], arrays.get("labels")
    if labels is not None and labels.dtype.kind in "if" and not labels_needed and not (labels >= 0).all():
        labels = None  # withheld
    if pixels.ndim >= 3:
        check_pixels(f"Each image of {name}", *pixels.shape[1:3])
    class_names = tuple(as_text(arrays["class_names"])) if "class_names" in arrays else None
    if labels is not None and labels.dtype.kind in "US":
        own = class_names or known
        if own is None:
            refuse_doubtful_classes(enumerate(as_text(labels)), f"{name}, row")
        labels, class_names = number_by_name(as_text(labels), own, name)
    columns = {
        key: as_text(values) if values.dtype.kind == "S" else values.reshape(-1)
        for key, values in arrays.items()
        if key not in OWN_KEYS and values.shape in (pixels.shape[:1], (*pixels.shape[:1], 1))
    }
    edition = None
    if HEADER in arrays:
        try:
            header = json.loads(str(arrays[HEADER]))
            check_format(path, header, FORMAT, VERSION)
            edition = header["edition"]
            saved = {
                spec["name"]: _decode_column(columns.pop(spec["key"]), spec) for spec in header["columns"]
            }
            columns = saved | columns
        except (KeyError, TypeError, AttributeError, json.JSONDecodeError) as error:
            raise DamagedFileError(
                f"{name} was changed after it was saved: its array '{HEADER}' does not describe the others."
            ) from error
    metadata = pd.DataFrame(columns) if columns else None
    described = {"class_names": class_names, "metadata": metadata, "name": name, "edition": edition}
    if pixels.dtype == np.uint16 and (pixels.ndim == 3 or pixels.shape[3:] in ((1,), (3,))):
        return InputSet(pixels if pixels.ndim == 4 else pixels[..., None], labels, "image", **described)
    return ImageSet(pixels, labels, **described)


def array_names(path: Path) -> set[str]:
    """Empty for whatever is no .npz file."""
    with suppress(OSError, zipfile.BadZipFile, ValueError):
        if path.suffix.lower() == ".npz" and path.is_file():
            with zipfile.ZipFile(path) as archive:
                return {name.removesuffix(".npy") for name in archive.namelist()}
    return set()


def read_arrays(path: Path, name: str) -> dict[str, np.ndarray]:
    try:
        with zipfile.ZipFile(path) as archive:
            check_bytes("its arrays", sum(member.file_size for member in archive.infolist()))
        with np.load(path, allow_pickle=False) as members:
            return {key: values for key, values in members.items() if isinstance(values, np.ndarray)}
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError) as error:
        raise InputError(f"{name} is damaged, or is not an .npz file ({error}).") from error
    except (ValueError, MemoryError) as error:
        raise InputError(
            f"Cannot read {name}: {PICKLED if 'allow_pickle' in str(error) else error}"
        ) from error


def as_text(values: np.ndarray) -> list[str]:
    cells = values.reshape(-1).tolist()
    return [cell.decode(errors="replace") if isinstance(cell, bytes) else str(cell) for cell in cells]


def _encode_column(column: pd.Series) -> tuple[np.ndarray, bool]:
    """A plain array where one can hold the column, and otherwise one JSON text per cell."""
    if isinstance(column.dtype, np.dtype) and column.dtype.kind != "O":
        return column.to_numpy(), False
    cells = column.astype(object).where(column.notna(), None).tolist()
    if all(isinstance(cell, str) for cell in cells):
        return np.array(cells, dtype=str), False
    return np.array([json.dumps(cell, default=_as_json) for cell in cells], dtype=str), True


def _as_json(value: Any) -> Any:
    return value.tolist() if isinstance(value, np.ndarray | np.number | np.bool_) else str(value)


def _decode_column(values: Any, spec: dict[str, Any]) -> pd.Series:
    cells = [json.loads(cell) for cell in values] if spec["json"] else values
    # Before pandas 3, "str" would turn a missing value into the word None.
    return pd.Series(cells, dtype=None if spec["dtype"] == "str" and len(cells) else spec["dtype"])
