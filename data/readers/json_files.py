"""JSON files with one object on each line, or with a list of objects."""

import json
from collections.abc import Collection, Iterator
from itertools import chain, islice
from pathlib import Path
from typing import Any

import pandas as pd

from ..errors import InputError
from ..limits import MAX_CSV_BYTES, check_bytes
from .delimited_files import open_text
from .tables import Table, reading, with_titles

TITLES_WITHIN = 1000  # objects


class JsonTable(Table):
    """Its rows go by the numbers of their lines, or by their places in the list."""

    def __init__(self, path: Path, name: str) -> None:
        self.path, self.name = path, name
        with reading(name):
            first = [record for _, record in islice(self._records(), TITLES_WITHIN)]
        self.stored_titles = list(dict.fromkeys(chain.from_iterable(first)))
        super().__init__(name, [title.strip() for title in self.stored_titles], path.parent)

    def chunks(self, numbers: Collection[str], verbatim: bool) -> Iterator[pd.DataFrame]:
        records = dict(self._records())
        frame = pd.DataFrame(list(records.values()), pd.Index(list(records)))
        self.stored_titles = list(frame)
        yield frame.rename(columns=str.strip)

    def as_pandas(self, rows: Any) -> pd.DataFrame:
        return with_titles(rows, self.stored_titles)

    def _records(self) -> Iterator[tuple[int, dict[str, Any]]]:
        with open_text(self.path) as file:
            is_list = file.read(4096).lstrip().startswith("[")
            file.seek(0)
            self.unit, size = "row" if is_list else "line", 0
            for line, text in enumerate([file.read(MAX_CSV_BYTES + 1)] if is_list else file, 1):
                check_bytes(self.name, size := size + len(text), MAX_CSV_BYTES)
                try:
                    content = json.loads(text.strip() or "{}")
                except (ValueError, RecursionError) as error:
                    if is_list:
                        raise InputError(f"{self.name} is not valid JSON: {error}") from error
                    content = None
                for place, record in enumerate(content or ()) if is_list else [(line, content)]:
                    if not isinstance(record, dict):
                        raise InputError(
                            f"{self.at(place)}: this is no JSON object. Write one for each input."
                        )
                    if record:
                        yield place, record
