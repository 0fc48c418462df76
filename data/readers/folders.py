"""A folder of class folders, or of images with a list of their labels."""

import os
import re
from pathlib import Path

import pandas as pd

from ..classes import listing, number_by_name
from ..errors import InputError
from ..input_set import InputSet
from ..pictures import PictureFiles, is_image_name
from .clips import clips_in
from .columns import candidates
from .input_tables import read_inputs
from .label_columns import Wanted
from .table_formats import open_table
from .tables import FrameTable

SYSTEM_FOLDERS = {"__MACOSX", "__pycache__", "@eaDir", "$RECYCLE.BIN", "System Volume Information"}
OWN_LIST = re.compile(r"(?i)(metadata|labels|_classes)\.(csv|tsv|jsonl|parquet)")
SPLIT_NAMES = {"train", "training", "test", "testing", "val", "valid", "validation"}


def read_folder(root: Path, name: str, wanted: Wanted) -> InputSet:
    by_class, known = list_classes(root), wanted.known
    filled = [class_name for class_name, files in by_class.items() if files]
    loose = [root / entry.name for entry in _visible(root) if _is_image(entry)]
    files = [file for class_name in filled for file in by_class[class_name]]
    if loose and not filled and not wanted.labels_needed:
        return InputSet(PictureFiles(loose), None, "image", metadata=_paths(loose, root))
    listed = _own_list(root, wanted, len(loose) + len(files), has_class_folders=len(filled) > 1)
    if listed is not None and (listed.labelled or len(filled) < 2):
        return listed
    if len(filled) == 1 and filled[0].lower() in ("images", "imgs", "img", "data"):
        filled = []  # it holds all the classes
    if not filled and len(clips := clips_in(root)):
        return read_inputs(FrameTable(clips, name, root), wanted._replace(kind="clip"))
    if not filled:
        raise InputError(
            f"{name} has no class folders with images. "
            + (_tables_nearby(root) or "Put each class's images into a folder of its own.")
        )
    splits = [folder for folder in filled if folder.lower() in SPLIT_NAMES]
    if splits == filled or any(
        by_class[folder][0].parent != root / folder for folder in splits if splits[1:]
    ):
        advice = _tables_nearby(root) or f"Name one of them, such as {root / splits[0]}."
        raise InputError(f"{name} holds splits, not classes. {advice}")
    names = [class_name for class_name in filled for _ in by_class[class_name]]
    labels, class_names = number_by_name(names, known, name)
    if known is None and class_names and filled != list(by_class)[: len(filled)]:
        raise InputError(
            f"{name}: the folders {listing(sorted(set(by_class) - set(filled)))} hold no images. Are they "
            "classes, which shift the numbers of the others? Remove them, or name all with --classes."
        )
    metadata = _paths(files, root)
    if listed is not None:
        described = listed.metadata.assign(path=_paths(listed.inputs.files, root)["path"])
        metadata = metadata.merge(described.drop_duplicates("path"), "left", "path")
    found = InputSet(PictureFiles(files), labels, "image", class_names=class_names, metadata=metadata)
    if loose:
        left_out = listing((file.name for file in loose), 4)
        found.notes = (f"{name}: left out {len(loose):,} images that are in no class folder: {left_out}.",)
    return found


def _own_list(root: Path, wanted: Wanted, images: int, *, has_class_folders: bool) -> InputSet | None:
    """The set of a folder's metadata.csv or the like. If that has labels, it stands for the folder."""
    lists = [entry.path for entry in _visible(root) if OWN_LIST.fullmatch(entry.name)]
    if len(lists) > 1:
        raise InputError(f"{root} has the lists {listing(lists)}. Name one of them as the set.")
    if not lists or not (table := open_table(lists[0])):
        return None
    has_labels = bool(wanted.label_column or candidates(table.titles, "label"))
    if has_class_folders and not (candidates(table.titles, "path") or candidates(table.titles, "image id")):
        return None
    if has_class_folders and not has_labels:
        return read_inputs(table, Wanted(labels_needed=False, kind="image"))
    listed = read_inputs(table, wanted._replace(kind="image"))
    if images > len(listed):
        raise InputError(
            f"{table.name} lists only {len(listed):,} of the {images:,} images in {root}. Name that file "
            "as the set to read just those, or move it away to read the class folders."
        )
    return listed


def _tables_nearby(root: Path) -> str:
    """Advice that names the tables which may be meant."""
    patterns = ["*.csv", "*.tsv", "*.txt", "*.jsonl", "*.parquet", "*/*.parquet", "*/*.arrow"]
    files = [os.path.normpath(file) for pattern in patterns for file in sorted(root.glob(pattern))]
    return f"Name a table of inputs and labels, such as one of {listing(files, 6)}." if files else ""


def _paths(files: list[Path], root: Path) -> pd.DataFrame:
    prefix = len(root.parts)
    return pd.DataFrame({"path": [_printable("/".join(file.parts[prefix:])) for file in files]})


def list_classes(root: Path) -> dict[str, list[Path]]:
    """Folders, and the images at any depth in each, in text order."""
    seen = {root.resolve()}
    return {entry.name: _images_in(Path(entry), seen) for entry in _visible(root) if entry.is_dir()}


def refuse_class_folders(root: Path) -> None:
    """A set that is saved in a folder as images.npz hides that folder's own images."""
    if root.is_dir() and (held := [folder for folder, files in list_classes(root).items() if files]):
        raise InputError(
            f"A set saved as images.npz hides class folders, and {root} has images in {listing(held)}. "
            "Give each of the two a folder of its own, or name the .npz file as the set."
        )


def _images_in(folder: Path, seen: set[Path]) -> list[Path]:
    if (real := folder.resolve()) in seen:
        raise InputError(f"{folder} leads to {real}, which is already part of the set. Remove the link.")
    seen.add(real)
    files = []
    for entry in _visible(folder):
        if entry.is_dir():
            files += _images_in(Path(entry), seen)
        elif _is_image(entry):
            if not entry.is_file():
                raise InputError(f"{entry.path} is a broken link, or not a regular file.")
            files.append(folder / entry.name)
    return files


def _visible(folder: Path) -> list[os.DirEntry[str]]:
    with os.scandir(folder) as entries:
        visible = [entry for entry in entries if entry.name[0] != "." and entry.name not in SYSTEM_FOLDERS]
    return sorted(visible, key=lambda entry: entry.name)


def _is_image(entry: os.DirEntry[str]) -> bool:
    return is_image_name(entry.name) and not entry.is_dir()


def _printable(path: str) -> str:
    return os.fsencode(path).decode(errors="replace")
