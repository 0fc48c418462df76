"""A CSV file of image paths and labels, as people and spreadsheets save it."""

import csv
import io
import os
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache
from itertools import islice
from pathlib import Path
from typing import Any

import pandas as pd

from ..classes import (
    NO_VALUE,
    ClassNames,
    as_number,
    folded,
    listing,
    number_by_name,
    refuse_doubtful_classes,
)
from ..errors import InputError
from ..input_set import InputSet
from ..limits import MAX_CSV_BYTES, check_bytes
from ..pictures import PictureFiles

# Headers are compared in lower case, with letters and digits only. A column's own name beats its synonyms.
SYNONYMS = {
    "path": re.compile(
        r"(image|img|file|imagefile|rel|relative)?(path)|(image|img)?(file|filename)|(image|img)(name)?"
    ),
    "label": re.compile(
        r"(class|category|label|target)(id|name|index|idx|label)?|labels|y|truelabel|groundtruth"
    ),
}
DELIMITERS = ",;\t|"
HEADER_WITHIN = 100  # rows


def read_label_list(path: Path, known: ClassNames, name: str) -> InputSet:
    table = read_table(path)
    labels = table.pop("label")
    if known is None:
        refuse_doubtful_classes(labels.items(), f"{name}, line")
    numbers, class_names = number_by_name(labels.tolist(), known, name)
    names_in = cache(_names_in)
    files = [_locate(path, line, cell, names_in) for line, cell in table["path"].to_dict().items()]
    for column in table.columns.drop("path"):
        table[column] = _typed(table[column])
    return InputSet(PictureFiles(files), numbers, "image", class_names=class_names, metadata=table)


def read_table(path: Path) -> pd.DataFrame:
    """Text cells by line number, with the two main columns named `path` and `label`."""
    check_bytes(str(path), path.stat().st_size, MAX_CSV_BYTES)
    try:
        text = path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is not UTF-8 text. Save it as “CSV UTF-8”.") from error
    header, rows = _find_header(text, path)
    columns = _column_names(header, path)
    records = {}
    for line, cells in rows:
        if cells == header:  # files that were joined end to end
            continue
        if any(cells[len(header) :]):
            raise InputError(
                f"{path}, line {line}: more cells than the header has. Quote cells that hold the separator."
            )
        record = dict(zip(columns, cells + [""] * len(header), strict=False))
        for role in SYNONYMS:
            if not record[role]:
                raise InputError(f"{path}, line {line}: the {role} is missing in {listing(cells)}.")
        records[line] = record | {"path": record["path"].replace("\\", "/")}
    if not records:
        raise InputError(f"{path} holds no images: there are no rows below its header.")
    table = pd.DataFrame(list(records.values()), index=pd.Index(list(records)))
    return table.drop(columns=[column for column, title in zip(columns, header, strict=True) if not title])


def _rows(text: str, delimiter: str, path: Path, *, strict: bool) -> Iterator[tuple[int, list[str]]]:
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True, strict=strict)
    start = 1
    try:
        for row in reader:
            if any(cells := [cell.strip() for cell in row]):
                yield start, cells
            start = reader.line_num + 1
    except csv.Error as error:
        raise InputError(f"{path}, line {start}: {error}. Is a quotation mark left open?") from error


def _find_header(text: str, path: Path) -> tuple[list[str], Iterator[tuple[int, list[str]]]]:
    for delimiter in DELIMITERS:
        for line, cells in islice(_rows(text, delimiter, path, strict=False), HEADER_WITHIN):
            if all(_candidates(cells, role) for role in SYNONYMS):
                # Strictly, or an open quotation mark would swallow the rows below it.
                from_header = "\n" * (line - 1) + text.split("\n", line - 1)[-1]
                return cells, islice(_rows(from_header, delimiter, path, strict=True), 1, None)
    first_line = text.lstrip().partition("\n")[0][:80]
    raise InputError(
        f"{path} needs a header with the columns 'path' and 'label', separated by a comma, semicolon or tab. "
        f"It starts with {first_line!r}."
    )


def _candidates(header: list[str], role: str) -> list[int]:
    titles = [re.sub(r"[\W_]", "", title).lower() for title in header]
    own = [position for position, title in enumerate(titles) if title == role]
    return own or [position for position, title in enumerate(titles) if SYNONYMS[role].fullmatch(title)]


def _column_names(header: list[str], path: Path) -> list[str]:
    columns = [title or f" {position}" for position, title in enumerate(header)]
    for role in SYNONYMS:
        first, *others = _candidates(header, role)
        if others:
            raise InputError(
                f"{path}: the columns {listing(header[position] for position in (first, *others))} "
                f"could each be the {role}. Name exactly one of them '{role}'."
            )
        columns[first] = role
    if len(set(columns)) < len(columns):
        raise InputError(f"{path}: two columns have the same name, in {listing(header)}.")
    return columns


def _locate(table: Path, line: object, cell: str, names_in: Callable[[Path], dict[str, list[str]]]) -> Path:
    """Find a file as Windows and macOS would, whatever the letter case."""
    file = table.parent / cell
    if os.path.isfile(file):  # noqa: PTH113 (Path.is_file raises on a name that is too long)
        return file
    file = table.parent
    for part in Path(cell).parts:
        matches = names_in(file).get(folded(part), [])
        file /= matches[0] if len(matches) == 1 and as_number(part) is None else part
    if not os.path.isfile(file):  # noqa: PTH113
        raise InputError(
            f"{table}, line {line}: there is no file {cell[:200]!r}. "
            f"Paths are relative to {table.resolve().parent}."
        )
    return file


def _names_in(folder: Path) -> dict[str, list[str]]:
    names: dict[str, list[str]] = {}
    with suppress(OSError, ValueError):
        for entry in folder.iterdir():
            names.setdefault(folded(entry.name), []).append(entry.name)
    return names


def _typed(column: Any) -> Any:
    """Numbers if every filled cell is one. Codes such as 007 stay text, and so does the ambiguous 1,234."""
    numbers = column.mask(column.str.fullmatch(rf"(?:{NO_VALUE}|na)?", case=False))
    if column.str.fullmatch(r"-?\d+,(?:\d{1,2}|\d{4,})").any() and not column.str.contains(r"\.").any():
        numbers = numbers.str.replace(",", ".")
    if numbers.notna().any() and not column.str.match(r"0\d").any():
        with suppress(ValueError):
            return pd.to_numeric(numbers)
    return column.mask(column == "")
