"""A table of pictures, texts or features, with their labels, as an input set."""

import warnings
from typing import Any, NamedTuple

from ..classes import ClassNames, listing
from ..errors import InputError
from ..input_set import InputSet, Kind
from ..pictures import PictureFiles, is_image_name
from .cells import first_cell, is_nested, stripped
from .cleaned_lists import inputs_of, is_cleaned
from .clips import RATE, is_clip_name, read_clips
from .columns import candidates, column_for
from .image_paths import is_image_nearby
from .label_columns import Labels, read_labels, refuse_two_labels
from .label_lists import embedded_files, id_title, image_title, is_embedded, listed_files
from .tables import Table


class Wanted(NamedTuple):
    """What the caller knows of a set before it is read."""

    known: ClassNames = None
    labels_needed: bool = True
    label_column: str | None = None
    text_column: str | None = None
    kind: Kind | None = None


def read_inputs(table: Table, wanted: Wanted) -> InputSet:
    if not table.titles:
        raise InputError(f"{table.name} is empty. It needs a header, and a row for each input.")
    rows = table.read(verbatim=True)
    if is_cleaned(table):
        rows, wanted = inputs_of(table, rows), wanted._replace(label_column="label", text_column=None)
    kind = wanted.kind if wanted.kind in READERS else _kind(table, rows, wanted)
    inputs, labels, metadata = READERS[kind](table, rows, wanted)
    return InputSet(
        inputs, labels.numbers, kind, class_names=labels.class_names, metadata=metadata, name=table.name
    )


def _kind(table: Table, rows: Any, wanted: Wanted) -> Kind:
    if wanted.text_column:
        return "text"
    if any(is_clip_name(first_cell(rows[title])) for title in _clip_titles(table)):
        return "clip"
    has_texts = any(isinstance(first_cell(rows[title]), str) for title in candidates(table.titles, "text"))
    if title := image_title(table, rows):
        are_pictures = is_embedded(rows[title]) or is_image_name(str(first_cell(rows[title])).strip())
        return "text" if has_texts and not are_pictures else "image"
    if has_texts:
        return "text"
    title = id_title(table)
    is_list = title and (
        len(table.titles) == 2 or is_image_nearby(table.folder, str(first_cell(rows[title])))
    )
    return "image" if is_list else "row"


def _pictures(table: Table, rows: Any, wanted: Wanted) -> tuple[Any, Labels, Any]:
    if not (title := image_title(table, rows) or id_title(table) or _beside_label(table, wanted)):
        raise InputError(
            f"{table.name} needs a header with the columns 'path' and 'label', or a column 'image' of "
            f"encoded images. Its columns are {listing(table.titles, 30)}."
        )
    labels = _labels(table, rows.drop(columns=title), wanted)
    metadata = _metadata(table, rows.drop(columns=labels.titles))
    if is_embedded(rows[title]):
        files, paths = embedded_files(table, rows[title])
        if paths is not None and "path" not in metadata:
            metadata.insert(0, "path", paths.to_numpy())
    else:
        files, paths = listed_files(table, rows[title])
        refuse_two_labels(table, paths.str.removeprefix("./"), labels.numbers)
        metadata = metadata.rename(columns={title: "path"}).assign(path=paths.to_numpy())
    return PictureFiles(files), labels, metadata


def _texts(table: Table, rows: Any, wanted: Wanted) -> tuple[Any, Labels, Any]:
    title = column_for(table.titles, "text", table.name, wanted.text_column) or _beside_label(table, wanted)
    if not title:
        raise InputError(
            f"{table.name} has no column 'text'. Its columns are {listing(table.titles, 30)}. "
            "Name the column of texts with --text-column. The first row must be a header."
        )
    if is_nested(column := rows.pop(title)):
        raise InputError(f"{table.name}: {title!r} holds no texts. Name their column with --text-column.")
    labels = _labels(table, rows, wanted)
    texts = column.astype(object).fillna("").map(str)
    if len(empty := texts.index[texts.str.strip() == ""]):
        warnings.warn(f"{table.at(empty[0])}: the text is empty ({len(empty):,} such rows).", stacklevel=2)
    if ids := candidates(list(rows), "id"):
        refuse_two_labels(table, (rows[ids[0]].astype(str) + ": " + texts), labels.numbers)
    return texts.tolist(), labels, _metadata(table, rows.drop(columns=labels.titles))


def _clips(table: Table, rows: Any, wanted: Wanted) -> tuple[Any, Labels, Any]:
    if not (titles := _clip_titles(table)):
        raise InputError(f"{table.name} has no column 'path'. Its columns are {listing(table.titles, 30)}.")
    labels = _labels(table, rows.drop(columns=titles[0]), wanted)
    files, paths = listed_files(table, rows.pop(titles[0]))
    clips, rates = read_clips(files)
    metadata = _metadata(table, rows.drop(columns=labels.titles))
    return clips, labels, metadata.assign(path=paths.to_numpy(), **{RATE: rates})


def _clip_titles(table: Table) -> list[str]:
    return candidates(table.titles, "path") or candidates(table.titles, "audio")


def _features(table: Table, rows: Any, wanted: Wanted) -> tuple[Any, Labels, Any]:
    labels = _labels(table, rows, wanted, are_features=True)
    if not len((rows := rows.drop(columns=labels.titles)).columns):
        raise InputError(f"{table.name} has no column beside its labels.")
    if nested := [title for title in rows if is_nested(rows[title])]:
        raise InputError(f"{table.name}: {nested[0]!r} holds lists or files. Give each feature a column.")
    frame = table.as_pandas(rows).reset_index(drop=True)
    spaced = [title for title in frame if str(first_cell(frame[title])).startswith(" ")]
    # An encoder that ignores unknown categories would hide the difference. Class names show how it was read.
    if table.holds_text and spaced and wanted.known and not wanted.known[0].startswith(" "):
        warnings.warn(
            f"{table.name}: the cells of {listing(spaced, 3)} start with a space, and the model gets them "
            "so, as from pandas.read_csv. If it was trained without them, pass the DataFrame that you read.",
            stacklevel=2,
        )
    return frame, labels, _metadata(table, rows)


def _labels(table: Table, rows: Any, wanted: Wanted, *, are_features: bool = False) -> Labels:
    known, needed, chosen = wanted.known, wanted.labels_needed, wanted.label_column
    return read_labels(table, rows, known, needed, chosen, are_features=are_features)


def _metadata(table: Table, rows: Any) -> Any:
    return table.metadata(rows.apply(stripped) if table.holds_text else rows)


def _beside_label(table: Table, wanted: Wanted) -> str | None:
    """The only column that there is, apart from the labels and ids."""
    if not (label := column_for(table.titles, "label", table.name, wanted.label_column)):
        return None
    others = [title for title in table.titles if title not in (label, *candidates(table.titles, "id"))]
    return others[0] if len(others) == 1 else None


READERS = {"image": _pictures, "text": _texts, "row": _features, "clip": _clips}
