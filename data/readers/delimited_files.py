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
from ..limits import MAX_TABLE_BYTES, check_bytes
from .columns import roles_among
from .tables import CHUNK_CELLS, Table

DELIMITERS = "\t;|,"  # the rarer in running text, the earlier
HEADER_WITHIN = 100  # rows
SPARE = 8  # columns past the header's last, which must be empty

Row = tuple[int, list[str]]  # the line on which it starts, and its cells


def open_text(path: Path) -> IO[str]:
    if path.suffix.lower() == ".gz":
        return gzip.open(path, "rt", encoding="utf-8-sig")
    return path.open(encoding="utf-8-sig")


class DelimitedTable(Table):
    """Its cells are text, and its rows go by the numbers of their lines."""

    unit, holds_text = "line", True

    def __init__(self, path: Path, name: str) -> None:
        check_bytes(name, path.stat().st_size, MAX_TABLE_BYTES)
        self.path, self.name = path, name
        with self.reading(), open_text(path) as file:
            head = file.read(2**20)
        if "\0" in head:
            line = head.count("\n", 0, head.index("\0")) + 1
            raise InputError(f"{name}, line {line}: this is not plain text. Save it as “CSV UTF-8”.")
        self.delimiter, (self.start, self.header) = _find_header(head)
        self.spaced = f"{self.delimiter} " in head.split("\n", self.start)[self.start - 1]
        super().__init__(name, self.header, path.parent)

    def chunks(self, numbers: Collection[str], verbatim: bool) -> Iterator[pd.DataFrame]:
        trim, width = self.spaced or not verbatim, len(self.header)
        texts = [place for place, title in enumerate(self.header) if title not in numbers]
        lines = None
        for chunk in self._parsed(texts, trim):
            if lines is None and any(chunk[i].str.contains("\n", regex=False).any() for i in texts):
                lines = pd.Index(self._checked_lines(trim))
            chunk.index = chunk.index + self.start if lines is None else lines[chunk.index]
            for place in texts:
                stripped = chunk[place].str.strip()
                chunk[place] = (chunk[place] if verbatim else stripped).mask(stripped == "")
            if chunk.iloc[:, width:].notna().any(axis=None):
                self._checked_lines(trim)
            chunk = chunk.iloc[:, :width].set_axis(self.header, axis=1)
            yield self._without_headers(chunk[chunk.notna().any(axis=1) & (chunk.index > self.start)])

    def _parsed(self, texts: list[int], trim: bool) -> Iterator[Any]:
        width = len(self.header) + SPARE
        with self._from_header() as file:
            next(csv.reader(file, delimiter=self.delimiter, skipinitialspace=True))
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

    def _without_headers(self, chunk: Any) -> pd.DataFrame:
        """Files that were joined end to end repeat their header."""
        chunk = chunk.loc[:, chunk.columns.isin(self.titles)]
        suspects = chunk[chunk[self.titles[-1]].isin([self.titles[-1]])]
        return chunk.drop(suspects.index[(suspects == self.titles).all(axis=1)]) if len(suspects) else chunk

    def _from_header(self) -> IO[str]:
        file = open_text(self.path)
        for _ in range(self.start - 1):
            file.readline()
        return file

    def _checked_lines(self, trim: bool) -> list[int]:
        """Where each row starts. This slow pass is strict, or an open quotation mark could swallow rows."""
        starts = [self.start]
        with self._from_header() as file:
            reader = csv.reader(file, delimiter=self.delimiter, skipinitialspace=trim, strict=True)
            try:
                for cells in reader:
                    if any(map(str.strip, cells[len(self.header) :])):
                        raise InputError(
                            f"{self.at(starts[-1])}: more cells than the header has. "
                            "Quote cells that hold the separator."
                        )
                    starts.append(self.start + reader.line_num)
            except csv.Error as error:
                raise InputError(f"{self.at(starts[-1])}: {error}. Is a quotation mark left open?") from error
        return starts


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
