"""From the paths or ids in a table to the files that they mean."""

import os
from pathlib import Path
from typing import Any

from ..classes import listing
from ..pictures import is_image_name
from .tables import Table


def locate(table: Table, cells: Any) -> list[Path]:
    """A path leads from the table's folder, or else it names exactly one image under that folder."""
    paths = cells.tolist()
    if all(os.path.isfile(table.folder / path) for path in paths):  # noqa: PTH113 (is_file raises on a long name)
        return [table.folder / path for path in paths]
    images = images_by_name(table.folder)
    found = [_meant(table.folder, path, images) for path in paths]
    remedy = f"Write whole paths, relative to {table.folder.resolve()}."
    for path, files in zip(paths, found, strict=True):
        if len(files) != 1:
            cause = f"{path!r} could be any of {listing(map(str, files), 4)}"
            wrong = [len(each) != 1 for each in found]
            table.refuse(cells, wrong, cause if files else f"there is no file {path[:200]!r}", remedy)
    return [files[0] for files in found]


def images_by_name(folder: Path) -> dict[str, list[Path]]:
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
    if os.path.isfile(folder / path):  # noqa: PTH113
        return [folder / path]
    given = Path(path.casefold())
    is_foreign = given.is_absolute() or ":" in path  # from another machine, whose folders say nothing
    files = images.get(given.name, [])
    if is_foreign and len(files) == 1:
        return files
    wanted = given.parent.parts[::-1]
    owns = [Path(str(file.parent.relative_to(folder)).casefold()).parts[::-1] for file in files]
    return [file for file, own in zip(files, owns, strict=True) if own[: len(wanted)] == wanted[: len(own)]]
