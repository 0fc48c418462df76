"""The last step of every reader: pixels and labels become a set, in the form of the training set."""

from collections.abc import Sequence

import pandas as pd

from .classes import Numbering, renumber
from .decode_cache import decode_cached
from .errors import InputError
from .image_set import ImageSet
from .pictures import Decoded, ImageFile, describe_changes, reshape


def from_files(
    files: Sequence[ImageFile], numbering: Numbering, metadata: pd.DataFrame, like: ImageSet | None, name: str
) -> ImageSet:
    if not files:
        raise InputError(f"{name} holds no images.")
    decoded = decode_cached(files, None if like is None else like.images.shape[1:], name)
    return _assemble(decoded, numbering, metadata, name, None)


def conform(images: ImageSet, like: ImageSet | None, name: str) -> ImageSet:
    if not len(images):
        raise InputError(f"{name} holds no images.")
    if like is None:
        numbering, decoded = (images.labels, images.class_names), Decoded(images.images, 0, 0)
    else:
        numbering = renumber(images.labels, images.class_names, like, name)
        decoded = reshape(images.images, like.images.shape[1:], name)
    if (
        name == images.name
        and decoded.pixels is images.images
        and numbering[0] is images.labels
        and numbering[1] == images.class_names
    ):
        return images
    return _assemble(decoded, numbering, images.metadata, name, images._edition)


def _assemble(
    decoded: Decoded, numbering: Numbering, metadata: pd.DataFrame, name: str, edition: str | None
) -> ImageSet:
    labels, class_names = numbering
    if changes := describe_changes(decoded):
        edition = ", ".join([edition or ImageSet(decoded.pixels, labels, name=name).edition, *changes])
    return ImageSet(
        decoded.pixels, labels, class_names=class_names, metadata=metadata, name=name, edition=edition
    )
