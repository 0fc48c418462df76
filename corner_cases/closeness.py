"""How much of its seed's structure an image keeps."""

import numpy as np
import pandas as pd
import torch
from torch.nn import functional as F

from ..data import ImageSet, InputError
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


def seeds_of(images: ImageSet, seeds: ImageSet) -> np.ndarray:
    """Each image's seed pixels: by its `seed_row` where it has a manifest, and otherwise row for row."""
    if "seed_row" in images.metadata:
        rows = np.asarray(pd.to_numeric(images.metadata["seed_row"], errors="coerce"), float)
        fits = np.isin(rows, np.arange(len(seeds))).all()
    else:
        rows, fits = np.arange(len(images)), len(images) == len(seeds)
    if not fits or (seeds.labels[rows.astype(int)] != images.labels).any():
        raise InputError(
            f"{seeds.name} does not hold the seeds of {images.name}. Each image needs a seed with its label, "
            "in the row that its seed_row column names, or else in its own row."
        )
    return seeds.images[rows.astype(int)]


def _structure(images: np.ndarray) -> torch.Tensor:
    side = min(max(images.shape[1:3]), LARGEST_SIDE)
    batch = resized(images, side, torch.device("cpu"))
    band = blurred(batch, min(0.8, side / 40)) - blurred(batch, side / 8)
    return F.normalize(band.flatten(1), eps=1e-3)
