"""CSV and TSV files, as people and spreadsheets save them.

The parsers are told the separator and the header's line. A sniffer that finds these itself, as DuckDB's does,
takes all rows above one ragged row for a title, and drops them without a word.
"""

import csv
import gzip
import io
import re
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import IO, Any, NamedTuple

import pandas as pd
import pyarrow as pa
import pyarrow.csv

from ..errors import InputError
from ..limits import MAX_CSV_BYTES, MAX_TABLE_BYTES, check_bytes
from ..pictures import is_image_name
from .arrow_files import gathered
from .cells import DECIMAL_COMMA, stripped
from .columns import roles_among
from .tables import INDEX, NARROW, SAVED_INDEX, Table, reading

DELIMITERS = "\t;|,"  # the rarer in running text, the earlier
HEADER_WITHIN = 100  # rows
BLOCK_BYTES, BLOCK_CELLS = 2**22, 2**20  # that Arrow's parser and Python's take at a time
THOUSANDS = "-?[1-9][0-9]?[0-9]?(?:[{} \u00a0\u202f][0-9][0-9][0-9])+(?:[.,][0-9]+)?"
STRAY_QUOTE = re.compile(r'(?:^|\t)"(?!(?:[^"\t]|"")*+"(?:\t|$))')  # opens a cell, and does not close it


class Row(NamedTuple):
    first_line: int
    last_line: int
    cells: list[str]


def open_text(path: Path) -> IO[str]:
    return (gzip.open if path.suffix.lower() == ".gz" else open)(path, "rt", encoding="utf-8-sig")


class DelimitedTable(Table):
    """Its cells are text, and its rows go by the numbers of their lines."""

    unit, holds_text = "line", True

    def __init__(self, path: Path, name: str) -> None:
        check_bytes(name, path.stat().st_size, MAX_TABLE_BYTES)
        with reading(name), open_text(path) as file:
            head = file.read(2**20)
        self.path = path
        self.delimiter, (first_line, self.start, self.header) = _find_header(head)
        if any(map(is_image_name, " ".join(self.header).split())):
            raise InputError(f"{name} has no header. Add one that names the columns 'path' and 'label'.")
        self._shows_commas = self.delimiter != "," and any(
            re.fullmatch(DECIMAL_COMMA, cell)
            for row in _first_rows(head, self.delimiter)
            for cell in row.cells
        )
        lines = head.split("\n", self.start)[first_line - 1 : self.start]
        # A quotation mark counts only at the very start of a cell, unless the spaces before it are skipped.
        self.spaced = f"{self.delimiter} " in "".join(lines) and f'{self.delimiter} "' in head
        stored = csv.reader(io.StringIO("\n".join(lines)), delimiter=self.delimiter)
        super().__init__(name, self.header if self.spaced else next(stored, []), path.parent)

    def stored_rows(self, numbers: Sequence[str]) -> pd.DataFrame:
        """Arrow's parser is many times as quick, but only Python's takes irregular rows or names a line."""
        titles = {place: title for place, title in enumerate(self.header) if title in self.titles}
        titles.setdefault(self.header.index(SAVED_INDEX) if SAVED_INDEX in self.header else 0, INDEX)
        has_quoting = self._has_quoting()
        rows = None if self.spaced else self._regular_rows(titles, numbers, has_quoting)
        if rows is None:
            rows = self._any_rows(titles, has_quoting)
        filler = rows  # empty rows, and the header again where files were joined end to end
        for title in sorted(self.titles, key=lambda title: title in numbers):
            if len(filler):
                cells = stripped(filler[title].astype("string"))
                filler = filler[cells.isna() | (cells == title)]
        return rows.drop(filler.index) if len(filler) else rows

    def as_pandas(self, rows: Any, texts: Collection[str] = ()) -> pd.DataFrame:
        numbers = rows.drop(columns=list(texts))
        cells = numbers.apply(stripped)
        self._refuse_dotted_thousands(cells)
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
        frame = pd.read_csv(io.StringIO(numbers.to_csv()), index_col=0, low_memory=False).set_axis(rows.index)
        return super().as_pandas(frame.join(rows[list(texts)]))

    def floats(self, cells: Any) -> pd.DataFrame:
        self._refuse_dotted_thousands(cells)
        return super().floats(cells)

    def _refuse_dotted_thousands(self, cells: Any) -> None:
        """1.510 may be 1510 beside decimal commas, or in a column whose other numbers are such as 987."""
        if self.delimiter == ",":
            return
        for title, column in cells.items():
            if column.dtype.kind != "O":
                continue
            filled = stripped(column.astype("string")).dropna()
            grouped = filled.str.fullmatch(r"-?[1-9]\d{0,2}(?:\.\d{3})+")
            is_whole = (grouped | filled.str.fullmatch(r"-?\d{1,3}")).all()
            if grouped.any() and is_whole and (self._shows_commas or not grouped.all()):
                cause = f"{title} is {filled[grouped].iloc[0]!r}, whose point may mark the thousands"
                self.refuse(
                    filled, grouped, cause, "Save numbers without such marks, or with commas between cells."
                )

    def _regular_rows(self, titles: dict[int, str], numbers: Sequence[str], has_quoting: bool) -> Any:
        """None unless each line is one row, as wide as the header and with plain `numbers`."""
        names = [titles.get(place, f" {place}") for place in range(len(self.header))]  # no title starts so
        precision = pa.float64() if len(numbers) <= NARROW else pa.float32()
        types = dict.fromkeys(names, pa.large_string()) | dict.fromkeys(numbers, precision)
        layout = pyarrow.csv.ReadOptions(block_size=BLOCK_BYTES, skip_rows=self.start, column_names=names)
        quote = has_quoting and '"'
        syntax = pyarrow.csv.ParseOptions(
            delimiter=self.delimiter, quote_char=quote, ignore_empty_lines=False
        )
        values = pyarrow.csv.ConvertOptions(column_types=types, null_values=[""], strings_can_be_null=True)
        try:
            with pyarrow.csv.open_csv(self.path, layout, syntax, values) as batches:
                table = gathered(batches, batches.schema, self.name)
        except pa.ArrowInvalid:
            return None
        if any(table[title].is_nan().drop_null().to_numpy().any() for title in numbers):
            return None  # or a row of "nan" would pass for an empty one
        rows = table.to_pandas()
        texts = [rows[title] for title in types.keys() - set(numbers)]
        if any(cells.str.contains(end, regex=False).any() for cells in texts for end in "\r\n"):
            return None
        return rows[list(titles.values())].set_axis(rows.index + self.start + 1)

    def _any_rows(self, titles: dict[int, str], has_quoting: bool) -> pd.DataFrame:
        width, starts = len(self.header), []
        schema = pa.schema(dict.fromkeys(titles.values(), pa.string()))

        def batches(rows: Iterator[tuple[int, list[str]]]) -> Iterator[pa.RecordBatch]:
            while block := list(islice(rows, BLOCK_CELLS // width + 1)):
                starts.extend(line for line, _ in block)
                yield pa.record_batch([[cells[at] or None for _, cells in block] for at in titles], schema)

        return gathered(batches(self._strictly(has_quoting)), schema, self.name).to_pandas().set_axis(starts)

    def _strictly(self, has_quoting: bool) -> Iterator[tuple[int, list[str]]]:
        """Each row's first line, and its cells. Leniency would let an open quotation mark swallow rows."""
        width, line = len(self.header), self.start + 1
        csv.field_size_limit(MAX_CSV_BYTES)
        with open_text(self.path) as file:
            reader = csv.reader(
                islice(file, self.start, None),
                delimiter=self.delimiter,
                quoting=csv.QUOTE_MINIMAL if has_quoting else csv.QUOTE_NONE,
                skipinitialspace=self.spaced,
                strict=True,
            )
            try:
                for cells in reader:
                    if any(map(str.strip, cells[width:])):
                        raise InputError(
                            f"{self.at(line)}: more cells than the header has. "
                            "Quote cells that hold the separator."
                        )
                    if self.delimiter == "\t" and any("\t" in cell and "\n" in cell for cell in cells):
                        raise csv.Error("a cell holds what looks like further rows")
                    yield line, cells + [""] * (width - len(cells))
                    line = self.start + reader.line_num + 1
            except csv.Error as error:
                raise InputError(f"{self.at(line)}: {error}. Is a quotation mark left open?") from error

    def _has_quoting(self) -> bool:
        """Many TSV files quote nothing. A stray quotation mark shows it, in lines that are all rows."""
        if self.delimiter != "\t":
            return True
        has_stray = False
        with open_text(self.path) as file:
            for line in filter(str.strip, islice(file, self.start, None)):
                if line.count("\t") != len(self.header) - 1:
                    return True
                has_stray = has_stray or ('"' in line and bool(STRAY_QUOTE.search(line)))
        return not has_stray


def _first_rows(head: str, delimiter: str) -> list[Row]:
    reader, rows, line = csv.reader(io.StringIO(head), delimiter=delimiter, skipinitialspace=True), [], 1
    with suppress(csv.Error):
        for cells in reader:
            if any(cells := [cell.strip() for cell in cells]):
                rows.append(Row(line, reader.line_num, cells))
            if len(rows) == HEADER_WITHIN:
                break
            line = reader.line_num + 1
    return rows


def _find_header(head: str) -> tuple[str, Row]:
    """The first row that names two known columns or, failing that, that spans the rows below it."""
    splits = {each: _first_rows(head, each) for each in DELIMITERS}
    for place in range(HEADER_WITHIN):
        for delimiter, rows in splits.items():
            if place < len(rows) and len(rows[place].cells) > 1 and roles_among(rows[place].cells[:50]) > 1:
                return delimiter, rows[place]
    widths = {each: Counter(len(row.cells) for row in rows) for each, rows in splits.items()}
    even = {each: max((n for w, n in counts.items() if w > 1), default=0) for each, counts in widths.items()}
    delimiter = max(even, key=even.__getitem__)
    if 2 * even[delimiter] < len(splits[delimiter]) and len(splits[delimiter][-1].cells) == 1:  # one column
        delimiter = ","
    rows = splits[delimiter] or [Row(1, 1, [])]
    if rows[0].cells[:-1] == [""]:  # an index, and one column
        return delimiter, rows[0]
    used = {place for row in rows[len(rows) // 2 :] for place, cell in enumerate(row.cells) if cell}
    wanted = max(len(used) - 1, min(len(used), 2))  # an index column has no title
    return delimiter, max(rows, key=lambda row: min(sum(map(bool, row.cells)), wanted))
