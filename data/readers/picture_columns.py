"""A table's pictures: the files that it names, or those that it holds."""

import os
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa

from ..classes import listing
from ..errors import InputError
from ..pictures import EmbeddedFile, ImageFile, is_image_name
from .arrow_files import holds_files
from .cells import first_cell
from .columns import candidates, column_for, only_one
from .tables import Table


def image_title(table: Table, rows: Any) -> str | None:
    """The column of encoded images or, failing that, of paths."""
    if held := [title for title in rows if is_embedded(rows[title])]:
        named = [title for title in ("image", "img") if title in held]
        if len(named[:1] or held) > 1:
            raise InputError(f"{table.name}: several columns hold files. Name the images' column 'image'.")
        return (named or held)[0]
    if title := column_for(table.titles, "path", table.name):
        return title
    named = [title for title in rows if is_image_name(str(first_cell(rows[title])).strip())]
    return only_one(named, "path", table.name)


def id_title(table: Table) -> str | None:
    return next(iter(candidates(table.titles, "image id")), None)


def is_embedded(column: Any) -> bool:
    if isinstance(column.dtype, pd.ArrowDtype):
        return holds_files(column.dtype.pyarrow_dtype)
    cell = first_cell(column) if column.dtype == object else None
    return isinstance(cell, bytes) or (isinstance(cell, dict) and bool({"bytes", "path"} & set(cell)))


def listed_files(table: Table, column: Any) -> tuple[list[Any], Any]:
    """The files and their paths, which lead from the table's folder or name exactly one image under it."""
    codes, names = table.names(column, "path")
    paths = pd.Series([names[code].replace("\\", "/") for code in codes], column.index)
    files = {path: table.folder / path for path in paths}
    lost = [path for path, file in files.items() if not os.path.isfile(file)]  # noqa: PTH113 (it never raises)
    images = _images_by_name(table.folder) if lost else {}
    for path in lost:
        if len(found := _meant(table.folder, path, images)) != 1:
            cause = f"{path!r} could be any of {listing(map(str, found), 4)}"
            remedy = f"Write whole paths, relative to {table.folder.resolve()}."
            table.refuse(paths, paths == path, cause if found else f"there is no file {path[:200]!r}", remedy)
        files[path] = found[0]
    return [files[path] for path in paths], paths


def _images_by_name(folder: Path) -> dict[str, list[Path]]:
    """The images under a folder, by their names in lower case, with and without the suffix."""
    images: dict[str, list[Path]] = {}
    for parent, folders, names in os.walk(folder):
        folders[:] = sorted(each for each in folders if each[0] != ".")
        for file in (Path(parent, name) for name in sorted(names) if is_image_name(name)):
            for name in (file.name, file.stem):
                images.setdefault(name.casefold(), []).append(file)
    return images


def _meant(folder: Path, path: str, images: dict[str, list[Path]]) -> list[Path]:
    """Of the images of that name, those whose folders agree with the path's as far as both go."""
    given = Path(path.casefold())
    is_foreign = given.is_absolute() or ":" in path  # from another machine, whose folders say nothing
    files = images.get(given.name, [])
    if is_foreign and len(files) == 1:
        return files
    wanted = given.parent.parts[::-1]
    owns = [Path(str(file.parent.relative_to(folder)).casefold()).parts[::-1] for file in files]
    return [file for file, own in zip(files, owns, strict=True) if own[: len(wanted)] == wanted[: len(own)]]


def embedded_files(table: Table, column: Any) -> tuple[list[ImageFile], Any]:
    """The files, and the paths that they once had, or None if the table gives none."""
    cells: Any = pa.array(column)
    parts = {"bytes": cells}
    if pa.types.is_struct(cells.type):
        parts = dict(zip([field.name for field in cells.type], cells.flatten(), strict=True))
    contents = [
        cell.as_buffer() if cell.is_valid else None for cell in parts.get("bytes", pa.nulls(len(cells)))
    ]
    paths = parts.get("path", pa.nulls(len(cells))).to_pylist()
    files = [_image_file(table, *each) for each in zip(column.index, contents, paths, strict=True)]
    return files, pd.Series(paths, column.index) if any(paths) else None


def _image_file(table: Table, place: object, content: Any, path: Any) -> ImageFile:
    if content is not None:
        return EmbeddedFile(f"{table.at(place)} ({path})" if path else table.at(place), content)
    if isinstance(path, str) and (table.folder / path).is_file():
        return table.folder / path
    raise InputError(f"{table.at(place)}: the image has neither bytes nor the path of an existing file.")
