"""From the paths or ids in a table to the image files that they mean."""

import os
import re
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

from ..classes import as_number, folded, listing
from ..errors import InputError
from ..pictures import is_image_name
from .tables import Table

NEARBY_DEPTH = 3  # folders below the table's
ELSEWHERE = re.compile(r"/|\w+:/")  # the start of an absolute path, a Windows path or an address


def locate(table: Table, cells: Any) -> list[Path]:
    """Paths lead from the table's folder or, if none does, they name images in a folder nearby."""
    names_in, paths = cache(_names_in), cells.tolist()
    files = [_beside(table.folder, path, names_in) for path in paths]
    if not any(files):
        files = _nearby(table, paths)
    if None in files:
        cause = f"there is no file {paths[files.index(None)][:200]!r}"
        remedy = f"Paths are relative to {table.folder.resolve()}."
        table.refuse(cells, [file is None for file in files], cause, remedy)
    return [file for file in files if file]


def is_image_nearby(folder: Path, cell: str) -> bool:
    return bool(_index(folder, [cell]).get(_key(cell)))


def _beside(folder: Path, cell: str, names_in: Callable[[Path], dict[str, list[str]]]) -> Path | None:
    """Find a file as Windows and macOS would, whatever the letter case."""
    if os.path.isfile(file := folder / cell):  # noqa: PTH113 (Path.is_file raises on a name that is too long)
        return file
    file = folder
    for part in Path(cell).parts:
        matches = names_in(file).get(folded(part), [])
        file /= matches[0] if len(matches) == 1 and as_number(part) is None else part
    return file if os.path.isfile(file) else None  # noqa: PTH113


def _names_in(folder: Path) -> dict[str, list[str]]:
    names: dict[str, list[str]] = {}
    with suppress(OSError, ValueError):
        for entry in folder.iterdir():
            names.setdefault(folded(entry.name), []).append(entry.name)
    return names


def _nearby(table: Table, paths: list[str]) -> list[Path | None]:
    hints = Path(table.name).name
    if all(map(ELSEWHERE.match, paths)):  # written on another machine, so only their ends can match
        start = os.path.commonprefix(paths).rpartition("/")[0]  # noqa: RUF071 (they are no local paths)
        hints, paths = f"{hints} {start}", [path[len(start) :] for path in paths]
    index = _index(table.folder, paths)
    found = [index.get(_key(path), []) for path in paths]
    if doubtful := [(path, files) for path, files in zip(paths, found, strict=True) if len(files) > 1]:
        splits = _splits(hints)  # train.csv goes with train_images, and not with test_images
        found = [[f for f in files if not files[1:] or splits & _splits_of(f, table)] for files in found]
        for path, files in doubtful:
            if sum(bool(splits & _splits_of(file, table)) for file in files) != 1:
                raise InputError(
                    f"{table.name}: {path!r} could be any of {listing(map(str, files), 4)}. "
                    f"Write whole paths, relative to {table.folder.resolve()}."
                )
        path, files = doubtful[0]
        chosen = found[paths.index(path)][0]
        other = next(file for file in files if file != chosen)
        warnings.warn(f"{table.name}: read the images in {chosen.parent}, not {other.parent}.", stacklevel=2)
    return [files[0] if files else None for files in found]


def _splits(text: str) -> set[str]:
    return set(re.findall(r"train|test|val", text.lower()))


def _splits_of(file: Path, table: Table) -> set[str]:
    return _splits(os.path.relpath(file.parent, table.folder))


def _key(path: str) -> tuple[str, ...]:
    *folders, name = [part for part in path.casefold().split("/") if part not in ("", ".", "..")] or [""]
    return (*folders, name.lstrip("0") if name.isdecimal() else name)  # a spreadsheet drops leading zeros


def _index(folder: Path, paths: Sequence[str]) -> dict[tuple[str, ...], list[Path]]:
    """The images nearby whose paths end in one of these, with or without their suffix."""
    index: dict[tuple[str, ...], list[Path]] = {_key(path): [] for path in paths}
    lengths = {len(key) for key in index}
    for file in _images_nearby(folder.resolve()):
        for whole in {_key(file.as_posix()), _key(file.with_suffix("").as_posix())}:
            for length in lengths:
                if length <= len(whole) and (files := index.get(whole[-length:])) is not None:
                    files.append(file)
    return index


def _images_nearby(folder: Path) -> Iterator[Path]:
    """Those below the folder and, if it is one such as "annotations", those below its neighbours."""
    is_aside = re.match(r"(?i)(annotation|label|meta|split|list)", folder.name)
    return _images_below(folder.parent if is_aside else folder, NEARBY_DEPTH)


def _images_below(folder: Path, depth: int) -> Iterator[Path]:
    with suppress(OSError), os.scandir(folder) as entries:
        for entry in sorted(entries, key=lambda entry: entry.name):
            if entry.name[0] == ".":
                continue
            if entry.is_dir():
                yield from _images_below(Path(entry), depth - 1) if depth else ()
            elif is_image_name(entry.name):
                yield Path(entry)
