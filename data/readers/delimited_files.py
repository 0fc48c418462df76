"""CSV and TSV files, as people and spreadsheets save them."""

import csv
import gzip
import io
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import IO, Any

import pandas as pd

from ..errors import InputError
from ..limits import MAX_CSV_BYTES, MAX_TABLE_BYTES, check_bytes
from ..pictures import is_image_name
from .cells import has_decimal_commas, stripped
from .columns import roles_among
from .tables import CHUNK_CELLS, Table, reading

DELIMITERS = "\t;|,"  # the rarer in running text, the earlier
HEADER_WITHIN = 100  # rows
SPARE = 8  # columns past the header's last, which must be empty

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
        self.stored_titles = _cells(below, self.delimiter, self.spaced)
        self.start += "".join(self.stored_titles).count("\n")  # a title may take two lines
        if len(self.header) == 1 and len(words := line.split()) > 1 and is_image_name(words[0]):
            self.delimiter, self.header, self.spaced = " ", words, True
        has_header = not any(map(is_image_name, self.header))
        if not has_header:
            self.start, self.header = self.start - 1, _titles_of_label_list(self.header)
        super().__init__(name, self.header, path.parent)
        if not has_header and "label" in self.titles and len(self.titles) > 2:
            place = self.header.index("label") + 1
            self.cautions += [f"{name} has no header, and column {place} was taken for the labels."]

    def chunks(self, numbers: Collection[str], verbatim: bool) -> Iterator[pd.DataFrame]:
        trim, width = self.spaced or not verbatim, len(self.header)
        texts = [place for place, title in enumerate(self.header) if title not in numbers]
        titled, lines = pd.Index(self.header).isin(self.titles), None
        for chunk in self._parsed(texts, trim):
            if lines is None and any(chunk[i].str.contains("\n", regex=False).any() for i in texts):
                lines = pd.Index(self._checked_lines(trim))
            chunk.index = chunk.index + self.start if lines is None else lines[chunk.index]
            bare = chunk.copy(deep=False)
            for place in texts:
                bare[place] = stripped(chunk[place])
            if bare.iloc[:, width:].notna().any(axis=None):
                self._checked_lines(trim)
            bare, chunk = (
                each.iloc[:, :width].loc[:, titled].set_axis(self.titles, axis=1) for each in (bare, chunk)
            )
            yield (chunk if verbatim else bare)[bare.notna().any(axis=1) & ~self._repeats_header(bare)]

    def as_pandas(self, rows: Any) -> pd.DataFrame:
        if self.delimiter == ";" and any(has_decimal_commas(rows[title].dropna()) for title in rows):
            rows = rows.replace(r"^(\s*-?\d+),(\d+(?:[eE][-+]?\d+)?\s*)$", r"\1.\2", regex=True)
        text = io.StringIO(rows.to_csv(index=False))
        frame = pd.read_csv(text, skip_blank_lines=False, low_memory=False)
        stored = {title.strip(): title for title in self.stored_titles}
        return frame.rename(columns=stored)

    def _parsed(self, texts: list[int], trim: bool) -> Iterator[Any]:
        width = len(self.header) + SPARE
        with self._below_header() as file:
            try:
                for chunk in pd.read_csv(
                    file,
                    sep=self.delimiter,
                    names=range(width),
                    index_col=False,
                    dtype=dict.fromkeys(texts, str),
                    keep_default_na=False,
                    na_values=[""],
                    skipinitialspace=trim,
                    skip_blank_lines=False,
                    low_memory=False,
                    chunksize=CHUNK_CELLS // width + 1,
                ):
                    yield chunk.set_axis(chunk.index + 1)
            except pd.errors.ParserError:
                self._checked_lines(trim)
                raise

    def _repeats_header(self, chunk: Any) -> Any:
        """Files that were joined end to end repeat their header."""
        suspects = chunk[chunk[self.titles[-1]].isin([self.titles[-1]])]
        return chunk.index.isin(
            suspects.index[(suspects == self.titles).all(axis=1)] if len(suspects) else []
        )

    def _below_header(self) -> IO[str]:
        file = open_text(self.path)
        for _ in range(self.start):
            file.readline()
        return file

    def _checked_lines(self, trim: bool) -> list[int]:
        """Where each row starts. This slow pass is strict, or an open quotation mark could swallow rows."""
        starts = [self.start, self.start + 1]
        csv.field_size_limit(MAX_CSV_BYTES)
        with self._below_header() as file:
            reader = csv.reader(file, delimiter=self.delimiter, skipinitialspace=trim, strict=True)
            try:
                for cells in reader:
                    if any(map(str.strip, cells[len(self.header) :])):
                        raise InputError(
                            f"{self.at(starts[-1])}: more cells than the header has. "
                            "Quote cells that hold the separator."
                        )
                    starts.append(self.start + reader.line_num + 1)
            except csv.Error as error:
                raise InputError(f"{self.at(starts[-1])}: {error}. Is a quotation mark left open?") from error
        return starts


def _titles_of_label_list(cells: list[str]) -> list[str]:
    """For a list without a header. The label, or a 0 or 1 for each class, is next to the path."""
    path = next(place for place, cell in enumerate(cells) if is_image_name(cell))
    titles = [f"column {place + 1}" if cell else "" for place, cell in enumerate(cells)]
    if len(flags := list(filter(None, cells[path + 1 :]))) > 1 and set(flags) <= {"0", "1"}:
        titles[path + 1 : path + 1 + len(flags)] = map(str, range(len(flags)))
    elif len(cells) > 1:
        titles[path + 1 if flags or not path else path - 1] = "label"
    titles[path] = "path"
    return titles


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
    used = {place for _, cells in rows[len(rows) // 2 :] for place, cell in enumerate(cells) if cell}
    wanted = max(len(used) - 1, min(len(used), 2))  # an index column has no title
    return delimiter, max(rows, key=lambda row: min(sum(map(bool, row[1])), wanted))
