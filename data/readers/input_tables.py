"""A table of texts or of features, with their labels."""

from ..classes import ClassNames, listing, number_by_name
from ..errors import InputError
from ..input_set import InputSet, Kind
from .columns import column_for
from .tables import Table


def read_inputs(
    table: Table, known: ClassNames, label_column: str | None, text_column: str | None, kind: Kind
) -> InputSet:
    label = column_for(table.titles, "label", table.name, label_column)
    text = column_for(table.titles, "text", table.name, text_column) if kind == "text" else None
    if not label or (kind == "text" and not text):
        raise InputError(f"{table.name} lacks its labels or texts. Its columns are {listing(table.titles)}.")
    rows = table.read()
    codes, names = table.names(rows.pop(label), "label")
    numbers, class_names = number_by_name(names, known, table.name)
    inputs = rows.pop(text).tolist() if text else table.metadata(rows)
    return InputSet(
        inputs, numbers[codes], kind, class_names=class_names, metadata=table.metadata(rows), name=table.name
    )
