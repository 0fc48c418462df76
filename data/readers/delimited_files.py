"""CSV and TSV files, as people and spreadsheets save them.

pandas parses them, and is told the separator and the header's line. A sniffer that finds these itself, as
DuckDB's does, takes all rows above one ragged row for a title, and drops them without a word.
"""

import csv
import gzip
import io
import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import IO, Any

import numpy as np
import pandas as pd
import pyarrow as pa

from ..errors import InputError
from ..limits import MAX_CSV_BYTES, MAX_TABLE_BYTES, check_bytes
from ..pictures import is_image_name
from .cells import DECIMAL_COMMA, stripped
from .columns import roles_among
from .tables import CHUNK_CELLS, INDEX, Table, reading

DELIMITERS = "\t;|,"  # the rarer in running text, the earlier
HEADER_WITHIN = 100  # rows
SPARE = 2  # columns past the header's last, which must be empty
SPACES = b" \t\n\r\xc2\xe2\xe3"  # the last three begin the other spaces of UTF-8
THOUSANDS = "-?[1-9][0-9]?[0-9]?(?:[{} \u00a0\u202f][0-9][0-9][0-9])+(?:[.,][0-9]+)?"
STRAY_QUOTE = re.compile(r'(?:^|\t)"(?!(?:[^"\t]|"")*+"(?:\t|$))')  # opens a cell, and does not close it

Row = tuple[int, list[str]]  # the line on which it starts, and its cells


def open_text(path: Path) -> IO[str]:
    return (gzip.open if path.suffix.lower() == ".gz" else open)(path, "rt", encoding="utf-8-sig")


class DelimitedTable(Table):
    """Its cells are text, and its rows go by the numbers of their lines."""

    unit, holds_text = "line", True

    def __init__(self, path: Path, name: str) -> None:
        check_bytes(name, path.stat().st_size, MAX_TABLE_BYTES)
        self.path, self.name = path, name
        with reading(name), open_text(path) as file:
            head = file.read(2**20)
        self.delimiter, (self.start, self.header) = _find_header(head)
        below = head.split("\n", self.start - 1)[-1]
        line = below.partition("\n")[0]
        # A quotation mark counts only at the very start of a cell, unless the spaces before it are skipped.
        self.spaced = f"{self.delimiter} " in line and f'{self.delimiter} "' in head
        stored = _cells(below, self.delimiter, self.spaced)
        self.start += "".join(stored).count("\n")  # a title may take two lines
        if len(self.header) == 1 and len(words := line.split()) > 1 and is_image_name(words[0]):
            self.delimiter, self.header, self.spaced = " ", words, True
        if any(are_paths := list(map(is_image_name, self.header))):  # a list with no header
            if len(self.header) > 2:
                raise InputError(f"{name} has no header. Add one that names the columns 'path' and 'label'.")
            self.start, self.header = self.start - 1, ["path" if each else "label" for each in are_paths]
        super().__init__(name, self.header, path.parent)
        self.stored_titles = stored

    def chunks(self, numbers: Collection[str], verbatim: bool) -> Iterator[pd.DataFrame]:
        width, lines = len(self.header), None
        texts = [place for place, title in enumerate(self.header) if title not in numbers]
        titled = {place: title for place, title in enumerate(self.header) if title in self.titles}
        for chunk in self._parsed(texts):
            bare = chunk.copy(deep=False)
            for place in texts:
                cells: Any = pa.array(chunk[place])
                chunk[place] = bare[place] = cells.to_pandas().set_axis(chunk.index)
                if _holds(cells, SPACES):
                    bare[place] = stripped(chunk[place])
                if lines is None and _holds(cells, b"\n"):
                    lines = pd.Index(self._checked_lines())
            filled = bare.notna().to_numpy()
            if filled[:, width:].any():
                self._checked_lines()
            is_row = filled[:, list(titled)].any(axis=1) & ~_repeats_header(bare, titled)
            rows = (chunk if verbatim else bare)[list(titled)].rename(columns=titled)
            if 0 not in titled:
                rows[INDEX] = bare[0]
            rows.index = chunk.index + self.start + 1 if lines is None else lines[chunk.index + 1]
            yield rows if is_row.all() else rows[is_row]

    def as_pandas(self, rows: Any, texts: Collection[str] = ()) -> pd.DataFrame:
        numbers = rows.drop(columns=list(texts))
        cells = numbers.apply(stripped)
        has_commas = self.delimiter != "," and any(
            cells[each].str.fullmatch(DECIMAL_COMMA).any() for each in cells
        )
        for title, column in cells.items():
            grouped = column.str.fullmatch(THOUSANDS.format("." if has_commas else ","), na=False)
            if grouped.any() and column.dropna().str.fullmatch(r"[-\d.,\s\xa0]+").all():
                cause = f"{title} is {column[grouped].iloc[0]!r}, with a mark between the thousands"
                self.refuse(rows, grouped, cause, "Save numbers without such marks.")
        if has_commas:
            numbers = numbers.replace(r"^(\s*-?\d+),(\d+(?:[eE][-+]?\d+)?\s*)$", r"\1.\2", regex=True)
        text = io.StringIO(numbers.to_csv())
        frame = pd.read_csv(text, index_col=0, low_memory=False).set_axis(rows.index)
        return self._with_stored_titles(frame.join(rows[list(texts)]))

    def _parsed(self, texts: list[int]) -> Iterator[Any]:
        width = len(self.header) + SPARE
        with self._below_header() as file:
            try:
                yield from pd.read_csv(
                    file,
                    sep=self.delimiter,
                    names=range(width),
                    index_col=False,
                    dtype=dict.fromkeys(texts, pd.ArrowDtype(pa.large_string())),  # far faster than str
                    keep_default_na=False,
                    na_values=[""],
                    quoting=self._quoting,
                    skipinitialspace=self.spaced,
                    skip_blank_lines=False,
                    low_memory=False,
                    chunksize=CHUNK_CELLS // width + 1,
                )
            except pd.errors.ParserError:
                self._checked_lines()
                raise

    @cached_property
    def _quoting(self) -> Any:
        """Many TSV files quote nothing. A stray quotation mark shows it, in lines that are all rows."""
        if self.delimiter != "\t":
            return csv.QUOTE_MINIMAL
        has_stray = False
        with self._below_header() as file:
            for line in filter(str.strip, file):
                if line.count("\t") != len(self.header) - 1:
                    return csv.QUOTE_MINIMAL
                has_stray = has_stray or ('"' in line and bool(STRAY_QUOTE.search(line)))
        return csv.QUOTE_NONE if has_stray else csv.QUOTE_MINIMAL

    def _below_header(self) -> IO[str]:
        file = open_text(self.path)
        for _ in range(self.start):
            file.readline()
        return file

    def _checked_lines(self) -> list[int]:
        """Where each row starts. This slow pass is strict, or an open quotation mark could swallow rows."""
        starts = [self.start, self.start + 1]
        csv.field_size_limit(MAX_CSV_BYTES)
        with self._below_header() as file:
            style = {"delimiter": self.delimiter, "quoting": self._quoting, "skipinitialspace": self.spaced}
            reader = csv.reader(file, strict=True, **style)
            try:
                for cells in reader:
                    if any(map(str.strip, cells[len(self.header) :])):
                        raise InputError(
                            f"{self.at(starts[-1])}: more cells than the header has. "
                            "Quote cells that hold the separator."
                        )
                    if self.delimiter == "\t" and any("\t" in cell and "\n" in cell for cell in cells):
                        raise csv.Error("a cell holds what looks like further rows")
                    starts.append(self.start + reader.line_num + 1)
            except csv.Error as error:
                raise InputError(f"{self.at(starts[-1])}: {error}. Is a quotation mark left open?") from error
        return starts


def _holds(cells: Any, characters: bytes) -> bool:
    """Whether any cell has one of these bytes. Arrow's buffers are far quicker to search than its cells."""
    buffers = [bytes(part.buffers()[2] or b"") for part in getattr(cells, "chunks", [cells])]
    return any(character in buffer for buffer in buffers for character in characters)


def _repeats_header(chunk: Any, titles: dict[int, str]) -> np.ndarray:
    """Files that were joined end to end repeat their header."""
    last = max(titles, key=lambda place: chunk[place].dtype.kind == "O")
    repeats = (chunk[last] == titles[last]).to_numpy(bool, na_value=False, copy=True)
    if repeats.any():
        repeats[repeats] = (chunk.loc[repeats, list(titles)] == list(titles.values())).all(axis=1)
    return repeats


def _cells(text: str, delimiter: str, trim: bool) -> list[str]:
    """Those of the first row, as they are stored."""
    with suppress(csv.Error):
        return next(csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=trim), [])
    return []


def _rows(lines: Iterable[str], delimiter: str) -> Iterator[Row]:
    reader, start = csv.reader(lines, delimiter=delimiter, skipinitialspace=True), 1
    with suppress(csv.Error):
        for row in reader:
            if any(cells := [cell.strip() for cell in row]):
                yield start, cells
            start = reader.line_num + 1


def _find_header(head: str) -> tuple[str, Row]:
    """The first row that names two known columns or, failing that, that spans the rows below it."""
    splits = {each: list(islice(_rows(io.StringIO(head), each), HEADER_WITHIN)) for each in DELIMITERS}
    for place in range(HEADER_WITHIN):
        for delimiter, rows in splits.items():
            if place < len(rows) and len(rows[place][1]) > 1 and roles_among(rows[place][1][:50]) > 1:
                return delimiter, rows[place]
    widths = {each: Counter(len(cells) for _, cells in rows) for each, rows in splits.items()}
    even = {each: max((n for w, n in counts.items() if w > 1), default=0) for each, counts in widths.items()}
    delimiter = max(even, key=even.__getitem__)
    if 2 * even[delimiter] < len(splits[delimiter]) and len(splits[delimiter][-1][1]) == 1:  # one column
        delimiter = ","
    rows = splits[delimiter] or [(1, [])]
    if rows[0][1][:-1] == [""]:  # an index, and one column
        return delimiter, rows[0]
    used = {place for _, cells in rows[len(rows) // 2 :] for place, cell in enumerate(cells) if cell}
    wanted = max(len(used) - 1, min(len(used), 2))  # an index column has no title
    return delimiter, max(rows, key=lambda row: min(sum(map(bool, row[1])), wanted))
