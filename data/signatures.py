"""Small stand-ins for pictures, which are enough to recognise an altered copy."""

from collections.abc import Sequence
from functools import lru_cache
from itertools import groupby

import numpy as np

SIDE, COLOUR_SIDE = 24, 6
WIDTH = SIDE**2 + 3 * COLOUR_SIDE**2
MOST_PIXELS_READ = 256  # along a side; every pixel of a signature is still a mean of a hundred or more
VALUES_AT_ONCE = 2**18
LUMA = np.array([0.299, 0.587, 0.114], np.float32)


def picture_signatures(inputs: Sequence[object] | np.ndarray) -> np.ndarray | None:
    """Return a row of `WIDTH` bytes for each input, or None if the inputs are not pictures.

    A row is a grey thumbnail and a much smaller one in colour. Pictures may differ in size, and may have
    their channels first or last. Those that are not uint8 are stretched from black to white.
    """
    pictures = [each for each in inputs if isinstance(each, np.ndarray) and _is_picture(each)]
    if len(pictures) < len(inputs):
        return None
    parts = [np.empty((0, WIDTH), np.uint8)]
    for _, run in groupby(pictures, key=lambda picture: (picture.shape, picture.dtype)):
        alike = list(run)
        step = max(1, VALUES_AT_ONCE // alike[0].size)
        parts += [_signatures(np.array(alike[start : start + step])) for start in range(0, len(alike), step)]
    return np.concatenate(parts)


def grey_thumbnails(signatures: np.ndarray) -> np.ndarray:
    """Return the part of the signatures that has the shape (count, SIDE, SIDE)."""
    return signatures[:, : SIDE**2].reshape(-1, SIDE, SIDE)


def colour_layouts(signatures: np.ndarray) -> np.ndarray:
    """Return the part of the signatures that has the shape (count, 3, COLOUR_SIDE, COLOUR_SIDE)."""
    return signatures[:, SIDE**2 :].reshape(-1, 3, COLOUR_SIDE, COLOUR_SIDE)


@lru_cache(maxsize=512)
def averaging(length: int, side: int) -> np.ndarray:
    """Return the (side, length) matrix that resizes one axis, with a triangular filter."""
    step = length / side
    gaps = np.abs((np.arange(side)[:, None] + 0.5) * step - np.arange(length) - 0.5)
    weights = np.maximum(0, 1 - gaps / max(step, 1))
    return (weights / weights.sum(axis=1, keepdims=True)).astype(np.float32)


def _is_picture(values: np.ndarray) -> bool:
    sides = sorted(values.shape)
    has_channels = values.ndim == 3 and min(values.shape[0], values.shape[2]) <= 4
    flat = values.ndim == 2 and values.dtype in (np.uint8, np.uint16)
    return values.dtype.kind in "fiu" and (has_channels or flat) and sides[-2] > 4


def _signatures(batch: np.ndarray) -> np.ndarray:
    batch = batch[:, None] if batch.ndim == 3 else batch
    batch = batch if batch.shape[1] <= 4 else batch.transpose(0, 3, 1, 2)
    down, across = (max(1, length // MOST_PIXELS_READ) for length in batch.shape[2:])
    channels = 3 if batch.shape[1] >= 3 else 1
    pixels = batch[:, :channels, down // 2 :: down, across // 2 :: across].astype(np.float32, order="C")
    if batch.dtype != np.uint8:
        pixels = np.nan_to_num(pixels, posinf=0, neginf=0)
        pixels -= pixels.min(axis=(1, 2, 3), keepdims=True)
        pixels *= 255 / np.maximum(pixels.max(axis=(1, 2, 3), keepdims=True), 1e-30)
    small = _resized(pixels, SIDE)
    grey = LUMA @ small.reshape(len(small), 3, -1) if channels == 3 else small.reshape(len(small), -1)
    colour = _resized(small, COLOUR_SIDE).repeat(3 // channels, axis=1).reshape(len(small), -1)
    return np.concatenate([grey, colour], axis=1).round().astype(np.uint8)


def _resized(pixels: np.ndarray, side: int) -> np.ndarray:
    height, width = pixels.shape[2:]
    narrow = pixels.reshape(-1, width) @ averaging(width, side).T
    return averaging(height, side) @ narrow.reshape(*pixels.shape[:3], side)
