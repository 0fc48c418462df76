"""The last step of every reader: pixels and labels become a set, in the form of the training set."""

from collections.abc import Sequence
from typing import NamedTuple

import pandas as pd

from .classes import Numbering, renumber
from .decode_cache import decode_cached
from .image_set import ImageSet
from .pictures import Decoded, ImageFile, describe_changes, reshape


class Listing(NamedTuple):
    """Image files, labelled and not yet decoded."""

    files: Sequence[ImageFile]
    numbering: Numbering
    metadata: pd.DataFrame


def from_files(listing: Listing, like: ImageSet | None, name: str) -> ImageSet:
    decoded = decode_cached(listing.files, None if like is None else like.images.shape[1:], name)
    return _assemble(decoded, listing.numbering, listing.metadata, name, None)


def conform(images: ImageSet, like: ImageSet | None, name: str) -> ImageSet:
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
    if changes := describe_changes(decoded.pixels.shape, decoded.resized, decoded.converted):
        edition = ", ".join([edition or ImageSet(decoded.pixels, labels, name=name).edition, *changes])
    return ImageSet(
        decoded.pixels, labels, class_names=class_names, metadata=metadata, name=name, edition=edition
    )
