"""Any source of inputs, read one at a time and brought to the form that the model takes."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from torch.utils.data import DataLoader, Dataset

from .assembly import Listing
from .classes import number_by_name, refuse_two_orders, renumber, with_classes
from .copies import fingerprint
from .decode_cache import files_digest
from .errors import InputError
from .hashing import digest
from .image_set import ImageSet
from .limits import check_pixels
from .pictures import Shape, as_picture, fit_picture, read_picture, usual_shape
from .readers.folders import list_unlabelled
from .readers.npz_files import array_names, read_arrays
from .readers.torch_datasets import TorchSource, as_input
from .sources import as_path, find_set

Images = str | Path | ImageSet | Dataset | DataLoader
Item = tuple[np.ndarray, int]  # a uint8 HWC picture, or numbers for the model as they are; and its label
Rows = Sequence[int] | None  # None is all of them


@dataclass(frozen=True)
class Form:
    """What a model takes and gives. Whatever is None here, the training set decides."""

    size: tuple[int, int] | None = None  # height, width
    channels: int | None = None
    class_names: tuple[str, ...] | None = None
    transform: Callable[[Any], Any] | None = None  # takes a PIL image, of any size
    transform_digest: str = ""  # taken once, as a transform may keep state
    settled: bool = False  # by the training set

    def __post_init__(self) -> None:
        if self.size and (self.transform or min(self.size) < 1):
            raise InputError("The size must be at least 1, and a transform does its own resizing.")
        if self.channels not in (None, 1, 3):
            raise InputError(f"Images have 1 channel or 3, not {self.channels}.")
        check_pixels("That size", *self.size or (1, 1))

    def shape_for(self, picture: np.ndarray) -> Shape:
        return (*(self.size or picture.shape[:2]), self.channels or picture.shape[2])

    def fit(self, item: np.ndarray) -> np.ndarray:
        return fit_picture(item, self.shape_for(item)) if item.dtype == np.uint8 else item

    def prepare(self, item: np.ndarray) -> np.ndarray:
        if self.transform is None or item.dtype != np.uint8:
            return self.fit(item)
        try:
            result = self.transform(as_picture(self.fit(item)))
        except Exception as error:  # the user's code can raise anything
            raise InputError(
                f"On a PIL image, the transform raised {type(error).__name__}: {error}"
            ) from error
        return as_input(result)


@dataclass(frozen=True)
class Stream:
    name: str
    form: Form
    count: int | None  # None if it can only be read from start to end
    read: Callable[[Rows], Iterator[Item]]  # as they are stored
    digest: Callable[[], str]  # of the content
    edition: str | None = None
    labelled: bool = True  # otherwise every label is 0
    has_pictures: bool = True
    metadata: pd.DataFrame = field(default_factory=pd.DataFrame)

    def items(self, rows: Rows = None, changes: Counter[str] | None = None) -> Iterator[Item]:
        """As the model takes them. `changes` counts the pictures that were "resized" and "converted"."""
        for item, label in self.read(rows):
            if (
                changes is not None
                and self.has_pictures
                and item.shape != (shape := self.form.shape_for(item))
            ):
                changes.update(resized=item.shape[:2] != shape[:2], converted=item.shape[2] != shape[2])
            yield self.form.prepare(item), label


def open_stream(source: Images, form: Form, role: str, *, labels_needed: bool = True) -> Stream:
    """The stream's own `form` is settled, and serves for the sets that follow it."""
    like = with_classes(form.class_names) if form.settled or form.class_names else None
    if isinstance(source, Dataset | DataLoader):
        return _of_dataset(TorchSource(source, role), form, like, role, labels_needed)
    if not isinstance(source, str | Path | ImageSet):
        raise InputError(
            f"{role} is a {type(source).__name__}, not a path, ImageSet, Dataset, DataLoader or Trace."
        )
    bare = None if labels_needed or isinstance(source, ImageSet) else _unlabelled(as_path(source))
    found, name = find_set(source, like) if bare is None else (bare, str(source))
    if isinstance(found, Listing):
        stream = _of_files(found, form, name)
    else:
        stream = _of_arrays(found, form, like, name)
    return replace(stream, labelled=bare is None)


def _unlabelled(path: Path) -> ImageSet | Listing | None:
    if path.is_dir():
        return list_unlabelled(path)
    if array_names(path) & {"images", "labels"} == {"images"}:
        images = read_arrays(path, str(path))["images"]
        return ImageSet(images, np.zeros(images.shape[:1]), name=str(path))
    return None


def _of_files(listing: Listing, form: Form, name: str) -> Stream:
    files, (labels, class_names), metadata = listing

    def read(rows: Rows) -> Iterator[Item]:
        return (
            (read_picture(files[row]), labels[row]) for row in (range(len(files)) if rows is None else rows)
        )

    form = _settled(form, lambda: usual_shape(files), class_names)
    return Stream(
        name, form, len(files), read, lambda: digest(files_digest(files), labels), metadata=metadata
    )


def _of_arrays(images: ImageSet, form: Form, like: ImageSet | None, name: str) -> Stream:
    labels, class_names = images.labels, images.class_names
    if like is not None:
        labels, class_names = renumber(labels, class_names, like, name)

    def read(rows: Rows) -> Iterator[Item]:
        return ((images.images[row], labels[row]) for row in (range(len(images)) if rows is None else rows))

    form = _settled(form, lambda: images.images.shape[1:], class_names)
    return Stream(
        name,
        form,
        len(images),
        read,
        lambda: digest(images.digest, labels),
        images.edition,
        metadata=images.metadata,
    )


def _of_dataset(
    source: TorchSource, form: Form, like: ImageSet | None, name: str, labels_needed: bool
) -> Stream:
    first, first_label = next(source.read(None if not source.count else [0]), (None, None))
    if first is None:
        raise InputError(f"{name} holds no inputs.")
    own, wanted = source.class_names, None if like is None else like.class_names
    numbered = bool(own) and all(map(str.isdecimal, own or ()))
    if own and numbered and like is not None and not wanted and own != tuple(sorted(own, key=int)):
        refuse_two_orders(own, "the training set", name)
    numbers: dict[int, int] = {}

    def number(label: int | None) -> int:
        if label is None:
            if labels_needed or first_label is not None:
                raise InputError(f"{name}: each sample needs a label, as in (input, label).")
            return 0
        if label not in numbers:
            if own and label >= len(own):
                raise InputError(f"{name}: label {label} has no name in its `classes`.")
            by_name = like is not None and (wanted or numbered)
            numbers[label] = int(number_by_name([own[label]], like, name)[0][0]) if own and by_name else label
        return numbers[label]

    def read(rows: Rows) -> Iterator[Item]:
        return ((item, number(label)) for item, label in source.read(rows))

    def content() -> str:
        return digest([(fingerprint(item), label) for item, label in read(None)])

    pictures = bool(first.dtype == np.uint8)
    form = _settled(form, (lambda: first.shape) if pictures else None, wanted or own)
    return Stream(
        name,
        form,
        source.count,
        read,
        content,
        labelled=first_label is not None,
        has_pictures=pictures,
        metadata=pd.DataFrame({} if source.subset is None else {"dataset_index": source.subset}),
    )


def _settled(form: Form, shape: Callable[[], Shape] | None, class_names: tuple[str, ...] | None) -> Form:
    if shape is not None and not (form.channels and (form.size or form.transform)):
        height, width, channels = shape()
        size = None if form.transform else form.size or (height, width)
        form = replace(form, size=size, channels=form.channels or channels)
    return replace(form, class_names=form.class_names or class_names, settled=True)
