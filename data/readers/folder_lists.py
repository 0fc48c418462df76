"""The lists of labels and metadata that lie in a folder of images."""

import os
import warnings
from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd

from ..classes import as_number, matches
from ..errors import InputError
from ..input_set import InputSet
from .columns import candidates
from .input_tables import Wanted, read_inputs
from .table_formats import SUFFIXES, open_table
from .tables import Table

OWN_NAMES = ("metadata", "labels", "_classes")  # of a list that describes its whole folder
MOST_LISTS = 20  # more files are one for each image, as detection tools write them


def label_lists_in(root: Path, label_column: str | None) -> list[Table]:
    """The tables in a folder that have a column of images and one more. Those with the usual names win."""
    tables = []
    for file in _own_lists(root) or _tables(root)[:MOST_LISTS]:
        with suppress(*() if _has_own_name(file) else (InputError,)):  # a read-me is no table
            table = open_table(file)
            titles = table.titles if table else []
            if table and len(titles) > 1 and (candidates(titles, "path") or candidates(titles, "image id")):
                tables.append(table)
    return tables


def with_description(
    root: Path, files: list[Path], folders: list[str], paths: pd.DataFrame, wanted: Wanted
) -> tuple[InputSet | None, pd.DataFrame]:
    """For class folders: the set of their own list if that contradicts them, and the files' metadata."""
    if not (lists := _own_lists(root)):
        return None, paths
    try:
        table = open_table(lists[0])
        assert table is not None
        listed = read_inputs(table, Wanted(None, False, wanted.label_column, kind="image"))
    except InputError as error:
        warnings.warn(f"Read the class folders, and not {lists[0]}. {error}", stacklevel=3)
        return None, paths
    places = {os.path.abspath(str(file)): row for row, file in enumerate(listed.inputs.files)}  # noqa: PTH100
    rows = np.array([places.get(os.path.abspath(file), -1) for file in files])  # noqa: PTH100
    if listed.labelled:
        labels = [listed.class_name(label) for label in listed.labels[rows[rows >= 0]]]
        pairs = set(zip(np.array(folders)[rows >= 0].tolist(), labels, strict=True))
        if _contradict(pairs):
            left_out = f" {(rows < 0).sum():,} images that it lacks were left out." * bool((rows < 0).any())
            warnings.warn(
                f"{table.name} puts images in other classes than their folders do. Its labels were used."
                f"{left_out} Move it away to use the folders.",
                stacklevel=3,
            )
            return read_inputs(table, wanted._replace(kind="image")), paths
        if wanted.known is None and _number_differently(pairs, sorted(set(folders))):
            warnings.warn(
                f"{root}: the classes are numbered in the text order of their folders, and {table.name} "
                "numbers them differently. Name that file as the set to use its numbers.",
                stacklevel=3,
            )
    described = listed.metadata.drop(columns="path", errors="ignore").reindex(rows).reset_index(drop=True)
    return None, paths.join(described)


def _contradict(pairs: set[tuple[str, str]]) -> bool:
    """Each folder may go by another name in the list, but not by another folder's, and by one only."""
    folders, labels = (sorted({pair[side] for pair in pairs}) for side in (0, 1))
    found = matches(labels, folders)
    if len(found) == len(labels):
        return any(folders[found[label]] != folder for folder, label in pairs)
    return not len(pairs) == len(folders) == len(labels)


def _number_differently(pairs: set[tuple[str, str]], folders: list[str]) -> bool:
    places = {folder: place for place, folder in enumerate(folders) if as_number(folder) is None}
    return any(as_number(label) not in (None, places[folder]) for folder, label in pairs if folder in places)


def _own_lists(root: Path) -> list[Path]:
    return list(filter(_has_own_name, _tables(root)))


def _has_own_name(file: Path) -> bool:
    stem, _, suffix = file.name.lower().partition(".")
    return stem in OWN_NAMES and suffix not in ("txt", "json")  # those hold class names or settings


def _tables(root: Path) -> list[Path]:
    return sorted(
        file for file in root.iterdir() if file.name.lower().endswith(SUFFIXES) and file.name[0] != "."
    )
