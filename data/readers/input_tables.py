"""A table of pictures, texts or features, with their labels, as an input set."""

import re
from typing import Any

from ..choosers import chooser_columns
from ..classes import listing
from ..errors import InputError
from ..input_set import PAIR_SEPARATOR, InputSet, Kind
from ..pictures import PictureFiles, is_image_name
from .cells import first_cell, is_nested, stripped
from .cleaned_lists import holds_inputs, inputs_of, is_cleaned
from .clips import RATE, is_clip_name, read_clips
from .columns import candidates, column_for, plain, taken_note
from .label_columns import Labels, Wanted, label_title, read_labels, refuse_two_labels
from .picture_columns import embedded_files, id_title, image_title, is_embedded, listed_files
from .tables import Table

MAYBE_A_FEATURE = "comment|message|content|document|review"  # titles of a text, or of one feature among many
TEXT_PAIRS = (
    *(("sentence1", "sentence2"), ("question1", "question2"), ("text1", "text2"), ("texta", "textb")),
    *(("text", "textpair"), ("premise", "hypothesis")),
)
MAYBE_SECOND = ("answer", "response", "context", "passage")  # half of a pair, or a note on the text


Read = tuple[Any, list[str], Labels, Any]  # the inputs, their columns' titles, the labels and the metadata


def read_inputs(table: Table, wanted: Wanted) -> InputSet:
    if not table.titles:
        raise InputError(f"{table.name} is empty. It needs a header, and a row for each input.")
    rows = table.read(verbatim=True)
    notes = []
    if is_cleaned(table):
        if not holds_inputs(table):
            raise InputError(
                f"{table.name} lists rows, and not the inputs themselves. To run a model on a list, make it "
                "from a folder or a table of inputs."
            )
        rows, notes = inputs_of(table, rows, wanted.every_row)
        wanted = wanted._replace(label_column="label", text_column=None)
    kind = wanted.kind if wanted.kind in READERS else _kind(table, rows, wanted)
    inputs, titles, labels, metadata = READERS[kind](table, rows, wanted)
    found = InputSet(
        inputs, labels.numbers, kind, class_names=labels.class_names, metadata=metadata, name=table.name
    )
    found.notes = (taken_note(table.name, {"label": labels.titles, "input": titles}), *notes)
    return found


def _kind(table: Table, rows: Any, wanted: Wanted) -> Kind:
    if wanted.text_column:
        return "text"
    if any(is_clip_name(first_cell(rows[title])) for title in _clip_titles(table)):
        return "clip"
    titles = _text_pair(table.titles) or candidates(table.titles, "text")
    texts = [title for title in titles if isinstance(first_cell(rows[title]), str)]
    if title := image_title(table, rows):
        are_pictures = is_embedded(rows[title]) or is_image_name(str(first_cell(rows[title])).strip())
        return "text" if texts and not are_pictures else "image"
    if texts and re.fullmatch(MAYBE_A_FEATURE, plain(texts[0])) and len(_others(table, wanted)) > 2:
        raise InputError(
            f"{table.name}: is {texts[0]!r} the model's text, or one of the features "
            f"{listing(_others(table, wanted))}? Pass --text-column {texts[0]}. For features, give it "
            "another title, or pass the pair (features, labels)."
        )
    if texts:
        return "text"
    title = id_title(table)  # beside features, a bare id names no picture
    return "image" if title and (plain(title) != "id" or len(table.titles) <= 2) else "row"


def _pictures(table: Table, rows: Any, wanted: Wanted) -> Read:
    if not (title := image_title(table, rows) or id_title(table)):
        raise InputError(
            f"{table.name} needs a header with the columns 'path' and 'label', or a column 'image' of "
            f"encoded images. Its columns are {listing(table.titles, 30)}."
        )
    labels = read_labels(table, rows.drop(columns=title), wanted)
    metadata = _metadata(table, rows.drop(columns=labels.titles))
    if is_embedded(rows[title]):
        files, paths = embedded_files(table, rows[title])
        if paths is not None and "path" not in metadata:
            metadata.insert(0, "path", paths.to_numpy())
    else:
        files, paths = listed_files(table, rows[title])
        refuse_two_labels(table, paths.str.removeprefix("./"), labels.numbers)
        metadata = metadata.rename(columns={title: "path"}).assign(path=paths.to_numpy())
    return PictureFiles(files), [title], labels, metadata


def _texts(table: Table, rows: Any, wanted: Wanted) -> Read:
    titles = _text_titles(table, wanted)
    if nested := [title for title in titles if is_nested(rows[title])]:
        raise InputError(f"{table.name}: {nested[0]!r} holds no texts. Name their column with --text-column.")
    if table.holds_text and _has_spaced_header(table):
        rows = rows.apply(stripped)
    texts, *second = (rows.pop(title).astype(object).fillna("").map(str) for title in titles)
    texts = texts + PAIR_SEPARATOR + second[0] if second else texts
    labels = read_labels(table, rows, wanted)
    if ids := candidates(list(rows), "id"):
        refuse_two_labels(table, (rows[ids[0]].astype(str) + ": " + texts), labels.numbers)
    return texts.tolist(), titles, labels, _metadata(table, rows.drop(columns=labels.titles))


def _text_titles(table: Table, wanted: Wanted) -> list[str]:
    """The column of texts, or the two of a pair."""
    titles, chosen = table.titles, wanted.text_column
    if chosen:
        named = [chosen] if chosen in titles else chosen.split(",", 1)
        return [str(column_for(titles, "text", table.name, each)) for each in named]
    if pair := _text_pair(titles):
        return pair
    others = _others(table, wanted)
    if not (
        title := column_for(titles, "text", table.name) or (len(others) == 1 < len(titles) and others[0])
    ):
        raise InputError(
            f"{table.name} has no column 'text'. Its columns are {listing(titles, 30)}. "
            "Name the column of texts with --text-column. The first row must be a header."
        )
    seconds = [each for each in others if plain(each) in MAYBE_SECOND and each != title]
    if seconds and plain(title) != "text":
        raise InputError(
            f"{table.name}: does the model take {title!r} alone, or as a pair with {seconds[0]!r}? "
            f"Pass --text-column {title}, or --text-column {title},{seconds[0]}."
        )
    return [title]


def _text_pair(titles: list[str]) -> list[str]:
    own = {plain(title): title for title in titles}
    return next(
        ([own[first], own[second]] for first, second in TEXT_PAIRS if {first, second} <= set(own)), []
    )


def _clips(table: Table, rows: Any, wanted: Wanted) -> Read:
    if not (titles := _clip_titles(table)):
        raise InputError(f"{table.name} has no column 'path'. Its columns are {listing(table.titles, 30)}.")
    labels = read_labels(table, rows.drop(columns=titles[0]), wanted)
    files, paths = listed_files(table, rows.pop(titles[0]))
    clips, rates = read_clips(files)
    metadata = _metadata(table, rows.drop(columns=labels.titles))
    return clips, titles[:1], labels, metadata.assign(path=paths.to_numpy(), **{RATE: rates})


def _clip_titles(table: Table) -> list[str]:
    return candidates(table.titles, "path") or candidates(table.titles, "audio")


def _features(table: Table, rows: Any, wanted: Wanted) -> Read:
    labels = read_labels(table, rows, wanted, are_features=True)
    metadata = _metadata(table, rows := rows.drop(columns=labels.titles))
    if not len((rows := rows.drop(columns=chooser_columns(rows))).columns):
        raise InputError(f"{table.name} has no column beside its labels.")
    if nested := [title for title in rows if is_nested(rows[title])]:
        raise InputError(f"{table.name}: {nested[0]!r} holds lists or files. Give each feature a column.")
    known_texts = set(map(plain, wanted.text_columns))
    cells = _without_stray_spaces(table, rows, wanted) if table.holds_text else rows
    frame = table.as_pandas(cells, [title for title in rows if plain(title) in known_texts])
    return frame.reset_index(drop=True), list(rows), labels, metadata


def _without_stray_spaces(table: Table, rows: Any, wanted: Wanted) -> Any:
    """To an encoder " clerk" is not "clerk", so spaces stay where they are part of the value.

    They are not where they follow every separator, those before numbers too, unless the model's own names
    show that it was trained with them.
    """
    firsts = [str(first_cell(rows[title])) for title in rows]
    is_style = _has_spaced_header(table) or any(re.fullmatch(r" +-?[\d.]+ *", cell) for cell in firsts)
    if is_style and not any(name.startswith(" ") for name in (*(wanted.known or ()), *wanted.text_columns)):
        return rows.apply(stripped)
    return rows.apply(lambda cells: cells.mask(stripped(cells).isin(cells.unique()), stripped(cells)))


def _has_spaced_header(table: Table) -> bool:
    return str(table.stored_titles[-1]).startswith(" ")


def _metadata(table: Table, rows: Any) -> Any:
    return table.metadata(rows.apply(stripped) if table.holds_text else rows)


def _others(table: Table, wanted: Wanted) -> list[str]:
    """The titles but those of the labels and the ids."""
    label = label_title(table, table.titles, wanted.labels_needed, wanted.label_column)
    return [title for title in table.titles if title not in (label, *candidates(table.titles, "id"))]


READERS = {"image": _pictures, "text": _texts, "row": _features, "clip": _clips}
