"""Exact copies of images, within a set or in another."""

import hashlib

import numpy as np

from .image_set import ImageSet


def find_copies(images: ImageSet | np.ndarray, among: ImageSet | np.ndarray | None = None) -> np.ndarray:
    """For each image, the first row of `among` with the same pixels, or -1. Labels play no part.

    Without `among`, the first earlier row of its own set.
    """
    keys = _keys(images)
    first: dict[object, int] = {}
    for row, key in enumerate(keys if among is None else _keys(among)):
        first.setdefault(key, row)
    rows = np.array([first.get(key, -1) for key in keys], dtype=np.int64)
    if among is None:
        rows[rows == np.arange(len(rows))] = -1
    return rows


def _keys(images: ImageSet | np.ndarray) -> list[object]:
    pixels = images.images if isinstance(images, ImageSet) else images
    size = pixels.shape[1:3]
    return [(size, hashlib.sha256(image.tobytes()).digest()) for image in pixels]
