"""A table of any format: its titles at once, and its rows when they are asked for."""

import re
import zlib
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from ..errors import ONE_LABEL, InputError
from .cells import as_floats, distinct_names, is_nested, stripped, typed
from .totals import totals_row

NARROW = 32  # columns of numbers; more are held in single precision, to halve their memory
GAPPED_NUMBERS = ("integer", "floating", "mixed-integer-float")
INDEX = "untitled index"  # a column of the rows: the index that pandas saved, or that a DataFrame has
SAVED_INDEX = "Unnamed: 0"  # what pandas calls that index once it has read the file again
FILL_IN = "Fill it in, or remove the row."


class Table:
    """Each format gives its `stored_rows`. Columns without a title are left out, but for the `INDEX`."""

    unit = "row"  # what the numbers in the index of the rows count
    holds_text = False  # whether numbers, too, come as text

    def __init__(self, name: str, stored_titles: Sequence[Any], folder: Path = Path()) -> None:
        self.name, self.folder = name, folder
        self.stored_titles = list(stored_titles)  # as a model that was trained on the table knows them
        titles = [str(title).strip() for title in stored_titles]
        self.titles = [title for title in titles if not re.fullmatch(r"|Unnamed: \d+", title)]
        self.class_names: dict[str, tuple[str, ...]] = {}  # by column, where the format stores them
        if twice := [title for title, count in Counter(self.titles).items() if count > 1]:
            raise InputError(f"{name}: two columns have the same name, {twice[0]!r}. Rename one.")

    def stored_rows(self, numbers: Sequence[str]) -> pd.DataFrame:
        """A format without types may parse the columns `numbers` as it reads, which is quicker."""
        raise NotImplementedError

    def read(
        self, numbers: Sequence[str] = (), *, verbatim: bool = False, with_index: bool = False
    ) -> pd.DataFrame:
        """All rows, with the columns `numbers` as floats. Spaces around a cell stay only if `verbatim`."""
        with reading(self.name):
            rows = self.stored_rows(numbers) if self.titles else pd.DataFrame()
        if rows.empty:
            raise InputError(f"{self.name} holds no inputs: there are no rows below its header.")
        if total := totals_row(rows):
            raise InputError(
                f"{self.at(rows.index[total.place])}: {total.sign}. Remove the row of totals. "
                "If it is an input after all, move it further up."
            )
        wanted = {*(rows if verbatim else self.titles)} - {*numbers, INDEX}
        others = rows[[title for title in rows if title in wanted or (with_index and title == INDEX)]]
        if self.holds_text and not verbatim:
            others = others.apply(stripped)
        return pd.concat([others, self.floats(rows[numbers])], axis=1) if numbers else others

    def as_pandas(self, rows: Any, texts: Collection[str] = ()) -> pd.DataFrame:
        """The `verbatim` rows with the titles and types that pandas gives them. `texts` stay text."""
        objects = [title for title in rows if rows[title].dtype == object]
        gapped = [title for title in objects if pd.api.types.infer_dtype(rows[title]) in GAPPED_NUMBERS]
        titles = {plain: title for title in self.stored_titles if (plain := str(title).strip()) in rows}
        return rows.astype(dict.fromkeys(gapped, float))[list(titles)].rename(columns=titles)

    def at(self, place: object) -> str:
        return f"{self.name}, {self.unit} {place}"

    def distinct(self, column: Any, what: str) -> tuple[np.ndarray, list[str]]:
        """Each cell's place among the distinct names in a column, or -1 if it is empty, and those names."""
        try:
            return distinct_names(column)
        except (TypeError, NotImplementedError) as error:
            raise InputError(
                f"{self.name}: each input needs one {what}, and {column.name!r} holds lists. {ONE_LABEL}"
            ) from error

    def names(self, column: Any, what: str) -> tuple[np.ndarray, list[str]]:
        """As `distinct`, for a column that must be filled."""
        codes, names = self.distinct(column, what)
        self.refuse(column, codes < 0, f"the {what} is missing", FILL_IN)
        return codes, names

    def refuse(self, rows: Any, wrong: Any, cause: str, remedy: str) -> None:
        """Raise an error that names the first of the `rows` that is `wrong`, if one is."""
        if len(places := rows.index[np.asarray(wrong)]):
            more = f" ({len(places):,} rows have such a fault)" if len(places) > 1 else ""
            raise InputError(f"{self.at(places[0])}: {cause}{more}. {remedy}")

    def metadata(self, rows: Any) -> pd.DataFrame:
        """The columns of single values, with numbers as numbers."""
        flat = {title: column for title, column in rows.items() if not is_nested(column)}
        columns = {
            title: typed(c) if self.holds_text and c.dtype.kind == "O" else c for title, c in flat.items()
        }
        return pd.DataFrame(columns, index=rows.index).reset_index(drop=True)

    def floats(self, cells: Any) -> pd.DataFrame:
        """The cells as numbers. One that is neither a number nor empty is an error."""
        precision = np.float64 if cells.shape[1] <= NARROW else np.float32
        if (cells.dtypes == precision).all():
            return cells
        values = np.empty(cells.shape, precision, order="F")
        for place, (title, column) in enumerate(cells.items()):
            with np.errstate(over="ignore"):
                values[:, place] = as_floats(column)
            gaps = np.isnan(values[:, place])
            if gaps.any() and len(wrong := stripped(column[gaps].astype("string")).dropna()):
                raise InputError(
                    f"{self.at(wrong.index[0])}: {title} is {wrong.iloc[0][:40]!r}, "
                    "which is not a number. Correct it, or remove the row."
                )
        return pd.DataFrame(values, cells.index, cells.columns, copy=False)


class FrameTable(Table):
    """A DataFrame. An index with a name counts as a column, but not as a feature."""

    places: list[int] | None = None  # what messages call the rows, if not 0, 1, 2, …

    def __init__(self, frame: pd.DataFrame, name: str, folder: Path = Path()) -> None:
        super().__init__(name, list(with_plain_titles(frame.iloc[:0]).drop(columns=INDEX)), folder)
        self.frame, self.stored_titles = frame, list(frame)

    def stored_rows(self, numbers: Sequence[str]) -> pd.DataFrame:
        """With its untitled columns, as the user's model may have been trained on just this frame."""
        rows = with_plain_titles(self.frame)
        return rows if self.places is None else rows.set_axis(self.places)


@contextmanager
def reading(name: str) -> Iterator[None]:
    try:
        yield
    except UnicodeDecodeError as error:
        raise InputError(f"{name} is not UTF-8 text. Save it as “CSV UTF-8”.") from error
    except (OSError, EOFError, zlib.error, pa.ArrowException) as error:
        raise InputError(f"Cannot read {name}: {error}") from error


def with_plain_titles(frame: pd.DataFrame) -> pd.DataFrame:
    """The frame with its index in the column `INDEX`, and under its own name too if it has one."""
    named = all(name is not None and name not in frame.columns for name in frame.index.names)
    rows = frame.reset_index(drop=not named).rename(columns=lambda title: str(title).strip())
    return rows.assign(**{INDEX: rows.get(SAVED_INDEX, frame.index.get_level_values(-1))})
