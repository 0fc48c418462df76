"""How much of its seed's structure an image keeps."""

import numpy as np
import pandas as pd
import torch
from torch.nn import functional as F

from ...data import ImageSet, InputError
from .distortions import blurred
from .judges import in_chunks, resized

LARGEST_SIDE = 96
TURNS = np.radians([-20, -15, -10, -5, 5, 10, 15, 20])


def closeness(images: np.ndarray, seeds: np.ndarray, enough: float = 1) -> np.ndarray:
    """Per row, the correlation of the two images without their grain and their lighting; 1 for a copy.

    Where that is under `enough`, the seed may turn a little to match.
    """
    side, parts = min(max(images.shape[1:3]), LARGEST_SIDE), []
    for chunks in zip(in_chunks(images), in_chunks(seeds), strict=True):
        some, their_seeds = (resized(chunk, side, torch.device("cpu")) for chunk in chunks)
        structure = _structure(some)
        best = (structure * _structure(their_seeds)).sum(1)
        if (far := best < enough).any():
            turned = [(structure[far] * _structure(_turned(their_seeds[far], turn))).sum(1) for turn in TURNS]
            best[far] = torch.stack([best[far], *turned]).amax(0)
        parts.append(best)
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


def _structure(batch: torch.Tensor) -> torch.Tensor:
    side = batch.shape[2]
    band = blurred(batch, min(0.8, side / 40)) - blurred(batch, side / 8)
    return F.normalize(band.flatten(1), eps=1e-3)


def _turned(batch: torch.Tensor, angle: float) -> torch.Tensor:
    matrix = batch.new_tensor([[[np.cos(angle), -np.sin(angle), 0], [np.sin(angle), np.cos(angle), 0]]])
    grid = F.affine_grid(matrix, [1, *batch.shape[1:]], align_corners=False).expand(len(batch), -1, -1, -1)
    return F.grid_sample(batch, grid, padding_mode="border", align_corners=False)
