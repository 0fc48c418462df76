"""Tables that fill batch by batch, in place: joining batches at the end would double the memory."""

import torch

from ..data.errors import InputError
from ..data.limits import check_bytes


class GrowingTables:
    def __init__(self, expected_rows: int) -> None:
        self._room, self._filled = expected_rows, 0
        self._tables: dict[str, torch.Tensor] = {}
        self.irregular: set[str] = set()  # absent from some batch, or of another width there

    @property
    def tables(self) -> dict[str, torch.Tensor]:
        return {name: table[: self._filled] for name, table in self._tables.items()}

    def add(self, count: int, batch: dict[str, torch.Tensor]) -> None:
        """The first `count` rows of each tensor."""
        start, stop = self._filled, self._filled + count
        if not start:
            self._tables = {
                name: torch.zeros(0, values.shape[1], dtype=torch.promote_types(values.dtype, torch.float32))
                for name, values in batch.items()
            }
        if not start or stop > self._room:
            self._grow(self._room if stop <= self._room else stop + stop // 2)
        self.irregular |= batch.keys() ^ self._tables.keys()
        for name in batch.keys() & self._tables.keys():
            if batch[name].shape[1] == self._tables[name].shape[1]:
                self._tables[name][start:stop] = batch[name][:count]
            else:
                self.irregular.add(name)
        self._filled = stop

    def _grow(self, rows: int) -> None:
        row_bytes = sum(table.shape[1] * table.element_size() for table in self._tables.values())
        try:
            check_bytes(f"The trace of {rows:,} inputs", rows * row_bytes)
        except InputError as error:
            raise InputError(f"{error} Name fewer or narrower layers with --layers or --features.") from None
        for name, table in self._tables.items():
            self._tables[name] = table.new_zeros(rows, table.shape[1])
            self._tables[name][: self._filled] = table[: self._filled]
        self._room = rows
