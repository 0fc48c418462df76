"""How much of its seed's structure an image keeps."""

import numpy as np
import torch
from torch.nn import functional as F

from .judges import in_chunks, resized
from .lessons import blurred

LARGEST_SIDE = 96


def closeness(images: np.ndarray, seeds: np.ndarray) -> np.ndarray:
    """Per row, the correlation of the two images without their grain and their lighting; 1 for a copy."""
    parts = [
        (_structure(some) * _structure(their_seeds)).sum(1)
        for some, their_seeds in zip(in_chunks(images), in_chunks(seeds), strict=True)
    ]
    return np.where((images == seeds).all(axis=(1, 2, 3)), 1, torch.cat(parts).numpy())


def _structure(images: np.ndarray) -> torch.Tensor:
    side = min(max(images.shape[1:3]), LARGEST_SIDE)
    batch = resized(images, side, torch.device("cpu"))
    band = blurred(batch, min(0.8, side / 40)) - blurred(batch, side / 8)
    return F.normalize(band.flatten(1), eps=1e-3)
