"""A folder of class folders, or of images with a list of their labels."""

import os
import warnings
from contextlib import suppress
from pathlib import Path

import pandas as pd

from ..classes import as_number, listing, number_by_name
from ..errors import InputError
from ..input_set import InputSet
from ..pictures import PictureFiles, is_image_name
from .clips import clips_in
from .folder_lists import label_lists_in, with_description
from .input_tables import Wanted, read_inputs
from .tables import FrameTable

SYSTEM_FOLDERS = {"__MACOSX", "__pycache__", "@eaDir", "$RECYCLE.BIN", "System Volume Information"}
SPLIT_NAMES = {"train", "training", "test", "testing", "val", "valid", "validation"}


def read_folder(root: Path, name: str, wanted: Wanted) -> InputSet:
    by_class, known = list_classes(root), wanted.known
    filled = [class_name for class_name, files in by_class.items() if files]
    loose = [root / entry.name for entry in _visible(root) if _is_image(entry)]
    files = [file for class_name in filled for file in by_class[class_name]]
    if loose and not filled and not wanted.labels_needed:
        return InputSet(PictureFiles(loose), None, "image", metadata=_paths(loose, root))
    if len(filled) < 2 and len(lists := label_lists_in(root, wanted.label_column)) == 1:
        listed = read_inputs(lists[0], wanted._replace(kind="image"))
        if (unlisted := len(loose) + len(files) - len(listed)) > 0:
            warnings.warn(f"{name}: left out {unlisted:,} images that {lists[0].name} lacks.", stacklevel=2)
        return listed
    if not filled and len(clips := clips_in(root)):
        return read_inputs(FrameTable(clips, name, root), wanted._replace(kind="clip"))
    if not filled:
        raise InputError(
            f"{name} has no class folders with images. "
            + (_tables_nearby(root, bool(loose)) or "Put each class's images into a folder of its own.")
        )
    splits = [folder for folder in filled if folder.lower() in SPLIT_NAMES]
    if splits == filled or any(
        by_class[folder][0].parent != root / folder for folder in splits if splits[1:]
    ):
        advice = _tables_nearby(root, False) or f"Name one of them, such as {root / splits[0]}."
        raise InputError(f"{name} holds splits, not classes. {advice}")
    names = [class_name for class_name in filled for _ in by_class[class_name]]
    listed, metadata = with_description(root, files, names, _paths(files, root), wanted)
    if listed is not None:
        return listed
    labels, class_names = number_by_name(names, known, name)
    if loose:
        left_out = listing(file.name for file in loose)
        warnings.warn(f"{name}: left out images that are in no class folder: {left_out}.", stacklevel=2)
    if known is None:
        _warn_of_other_numberings(list(by_class), filled, name)
    return InputSet(PictureFiles(files), labels, "image", class_names=class_names, metadata=metadata)


def _tables_nearby(root: Path, has_images: bool) -> str:
    """Advice that names the tables which may be meant."""
    patterns = ["*.csv", "*.tsv", "*.jsonl", "*.parquet", "*/*.parquet", *["../*.csv"] * has_images]
    files = [os.path.normpath(file) for pattern in patterns for file in sorted(root.glob(pattern))]
    return f"Name a table of inputs and labels, such as one of {listing(files, 6)}." if files else ""


def _paths(files: list[Path], root: Path) -> pd.DataFrame:
    prefix = len(root.parts)
    return pd.DataFrame({"path": [_printable("/".join(file.parts[prefix:])) for file in files]})


def list_classes(root: Path) -> dict[str, list[Path]]:
    """Folders, and the images at any depth in each, in text order."""
    seen = {root.resolve()}
    return {entry.name: _images_in(Path(entry), seen) for entry in _visible(root) if entry.is_dir()}


def refuse_class_folders(out: Path) -> None:
    """A set that is saved in a folder hides that folder's own images."""
    if out.is_dir() and (held := [folder for folder, files in list_classes(out).items() if files]):
        raise InputError(
            f"{out} has images in {listing(held)}, and would then read as the new set. Choose another folder."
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


def warn_of_hidden_classes(root: Path, name: str) -> None:
    with suppress(InputError, OSError):  # faults in folders that are not read do not matter
        if hidden := [folder for folder, files in list_classes(root).items() if files]:
            warnings.warn(
                f"{name}: read its images.npz, and not the images in {listing(hidden)}. "
                "Move images.npz away to read those.",
                stacklevel=3,
            )


def _warn_of_other_numberings(folders: list[str], filled: list[str], name: str) -> None:
    numbers = [number for folder in filled if (number := as_number(folder)) is not None]
    if len(numbers) == len(filled):
        if numbers != sorted(numbers):
            warnings.warn(
                f"{name}: each folder's number is its label (numeric order: {listing(sorted(numbers))}). "
                f"torchvision's ImageFolder counts in text order ({listing(numbers)}); for a model trained "
                "that way, rename each folder to its place in that order.",
                stacklevel=3,
            )
    elif filled != folders[: len(filled)]:
        empty = sorted(set(folders) - set(filled))
        warnings.warn(
            f"{name}: folders without images ({listing(empty)}) get no label, so the classes are numbered "
            f"from 0 as {listing(filled)}.",
            stacklevel=3,
        )
