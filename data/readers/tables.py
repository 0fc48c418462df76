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
from ..limits import check_bytes
from .cells import as_floats, distinct_names, is_nested, typed

CHUNK_CELLS = 2**20
NARROW = 32  # columns of numbers; more are held in single precision, to halve their memory
GAPPED_NUMBERS = ("integer", "floating", "mixed-integer-float")
INDEX = "untitled index"  # a column of the chunks: the index that pandas saved, or that a DataFrame has
FILL_IN = "Fill it in, or remove the row."


class Table:
    """Each format gives its `chunks`. Columns without a title are left out, but for the `INDEX`."""

    unit = "row"  # what the numbers in a chunk's index count
    holds_text = False  # whether numbers, too, come as text

    def __init__(self, name: str, titles: Sequence[str], folder: Path = Path()) -> None:
        self.name, self.folder = name, folder
        self.titles = [title for title in titles if not re.fullmatch(r"|Unnamed: \d+", title)]
        self.class_names: dict[str, tuple[str, ...]] = {}  # by column, where the format stores them
        self.stored_titles: list[Any] = list(titles)  # as a model that was trained on it knows them
        if twice := [title for title, count in Counter(self.titles).items() if count > 1]:
            raise InputError(f"{name}: two columns have the same name, {twice[0]!r}. Rename one.")

    def chunks(self, numbers: Collection[str], verbatim: bool) -> Iterator[pd.DataFrame]:
        raise NotImplementedError

    def read(
        self, numbers: Sequence[str] = (), *, verbatim: bool = False, with_index: bool = False
    ) -> pd.DataFrame:
        """All rows that are not empty. Spaces around a text file's cells stay only if `verbatim`.

        The columns `numbers` become floats piece by piece, so their text is never in memory as a whole.
        """
        parts, size = [], 0
        with reading(self.name):
            for chunk in self.chunks(set(numbers), verbatim) if self.titles else ():
                if INDEX in chunk and not with_index:
                    del chunk[INDEX]
                others = chunk.drop(columns=list(numbers))
                size += others.memory_usage().sum() + 4 * len(chunk) * len(numbers)
                check_bytes(self.name, int(size))
                if len(chunk):
                    parts += [pd.concat([others, self.floats(chunk[numbers])], axis=1) if numbers else chunk]
        if not parts:
            raise InputError(f"{self.name} holds no inputs: there are no rows below its header.")
        return pd.concat(parts)

    def as_pandas(self, rows: Any, texts: Collection[str] = ()) -> pd.DataFrame:
        """The `verbatim` rows with the titles and types that pandas gives them. `texts` stay text."""
        gapped = [title for title in rows if pd.api.types.infer_dtype(rows[title]) in GAPPED_NUMBERS]
        return self._with_stored_titles(
            rows.astype({title: float for title in gapped if rows[title].dtype == object})
        )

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

    def _with_stored_titles(self, rows: Any) -> pd.DataFrame:
        titles = {plain: title for title in self.stored_titles if (plain := str(title).strip()) in rows}
        return rows[list(titles)].rename(columns=titles)

    def floats(self, cells: Any) -> pd.DataFrame:
        if cells.shape[1] <= NARROW and all(dtype == np.float64 for dtype in cells.dtypes):
            return cells
        plain = all(isinstance(dtype, np.dtype) and dtype.kind in "fiub" for dtype in cells.dtypes)
        floats = cells if plain else pd.DataFrame({title: as_floats(c) for title, c in cells.items()})
        with np.errstate(over="ignore"):
            values = floats.to_numpy(float if cells.shape[1] <= NARROW else np.float32)
        if np.isnan(values).any():
            for row, place in np.argwhere(np.isnan(values) & cells.notna().to_numpy())[:1]:
                cell = str(cells.iat[row, place])[:40]
                raise InputError(
                    f"{self.at(cells.index[row])}: {cells.columns[place]} is {cell!r}, "
                    "which is not a number. Correct it, or remove the row."
                )
        return pd.DataFrame(values, cells.index, cells.columns, copy=False)


class FrameTable(Table):
    """A DataFrame. An index with a name counts as a column."""

    places: Any = None  # what messages call the rows, if not 0, 1, 2, …

    def __init__(self, frame: pd.DataFrame, name: str, folder: Path = Path()) -> None:
        super().__init__(name, list(with_plain_titles(frame.iloc[:0]).columns), folder)
        self.frame, self.stored_titles = frame, list(frame)

    def chunks(self, numbers: Collection[str], verbatim: bool) -> Iterator[pd.DataFrame]:
        frame = with_plain_titles(self.frame)
        frame = frame if verbatim else frame.loc[:, self.titles]
        if self.places is None:
            yield frame.assign(**{INDEX: self.frame.index.get_level_values(-1)})
        else:
            yield frame.set_axis(self.places)


@contextmanager
def reading(name: str) -> Iterator[None]:
    try:
        yield
    except UnicodeDecodeError as error:
        raise InputError(f"{name} is not UTF-8 text. Save it as “CSV UTF-8”.") from error
    except (OSError, EOFError, zlib.error, pa.ArrowException, pd.errors.ParserError) as error:
        raise InputError(f"Cannot read {name}: {error}") from error


def with_plain_titles(frame: pd.DataFrame) -> pd.DataFrame:
    named = all(name is not None and name not in frame.columns for name in frame.index.names)
    return frame.reset_index(drop=not named).rename(columns=lambda title: str(title).strip())
