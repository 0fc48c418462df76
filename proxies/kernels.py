"""Logarithms of sums of Gaussian kernels, a few points at a time and in float64."""

import math
from collections.abc import Iterator

import numpy as np
import torch

from ..models.devices import full_precision
from .rows import chunks

_TILE_CELLS = 1 << 18
_FEWEST_POINTS = 32
_SCREENED_FROM = 128  # dimensions; with fewer, many kernels count, and their products are cheap
_SCREENED_CELLS = 1 << 22
_NEGLIGIBLE = 1e-10  # the share of a sum that the kernels which are left out may make up together


def log_kernel_sums(points: np.ndarray, centres: np.ndarray, variance: float, device: str) -> np.ndarray:
    """log Σ exp(−‖point − centre‖² / 2 variance) over the centres, for each point. Overwrites both."""
    xs, ts = (
        torch.from_numpy(np.divide(vectors, np.sqrt(variance), out=vectors)).to(device)
        for vectors in (points, centres)
    )
    offsets = -_squared_lengths(ts) / 2
    if xs.shape[1] >= _SCREENED_FROM and len(xs) >= _FEWEST_POINTS:
        tiles = _kernels_that_count(xs, ts, offsets)
    else:
        tiles = ((xs[part], slice(None)) for part in _tiles(len(xs), len(ts)))
    sums = [_log_sum_exp(torch.addmm(offsets[near], some, ts[near].T)) for some, near in tiles]
    return (torch.cat(sums) - _squared_lengths(xs) / 2).cpu().numpy()


def _kernels_that_count(
    xs: torch.Tensor, ts: torch.Tensor, offsets: torch.Tensor
) -> Iterator[tuple[torch.Tensor, torch.Tensor | slice]]:
    """A few points at a time, with the centres whose kernels are not negligible for all of them.

    In many dimensions these are few. Float32 products find them, within a proven rounding error.
    """
    rough_ts, rough_offsets = ts.float(), offsets.float()
    error = 2 * (xs.shape[1] + 16) * torch.finfo(torch.float32).eps
    for part in chunks(len(xs), len(ts), max(_SCREENED_CELLS, _FEWEST_POINTS * len(ts))):
        with full_precision(xs.device):
            exponents = torch.addmm(rough_offsets, xs[part].float(), rough_ts.T)
        for some, rough in zip(xs[part].split(_FEWEST_POINTS), exponents.split(_FEWEST_POINTS), strict=True):
            rounding = error * (some.square().sum(1).max() - 2 * offsets.min())
            best = rough.sub_(rough.amax(1, keepdim=True)).amax(0)
            # It is written so that NaN passes.
            near = (best < math.log(_NEGLIGIBLE / len(ts)) - rounding).logical_not_().nonzero()[:, 0]
            yield some, near if 2 * len(near) < len(ts) else slice(None)


def held_out_log_kernel_sums(
    own: np.ndarray, centres: np.ndarray, stretches: np.ndarray, variance: float, device: str
) -> np.ndarray:
    """The same for the points x = centres[own], each without its own kernel.

    For each x, the squared length of an offset u is ‖u‖² + stretch (u · x)².
    """
    ts, selves, extras = (torch.from_numpy(array).to(device) for array in (centres, own, stretches))
    squares, sums = _squared_lengths(ts), []
    for part in _tiles(len(own), len(ts)):
        rows = selves[part, None]
        along = squares[rows] - ts[selves[part]] @ ts.T
        lengths = (2 * along + squares).sub_(squares[rows]).addcmul_(along * extras[part, None], along)
        sums.append(_log_sum_exp(lengths.scatter_(1, rows, torch.inf).div_(-2 * variance)))
    return torch.cat(sums).cpu().numpy()


def _squared_lengths(vectors: torch.Tensor) -> torch.Tensor:
    return torch.linalg.vector_norm(vectors, dim=1).square_()


def _tiles(points: int, centres: int) -> list[slice]:
    return list(chunks(points, centres, max(_TILE_CELLS, _FEWEST_POINTS * centres)))


def _log_sum_exp(exponents: torch.Tensor) -> torch.Tensor:
    """`torch.logsumexp` in place. Terms under e⁻⁶⁰ of the largest add nothing, and underflow is slow."""
    largest = exponents.amax(1, keepdim=True)
    return exponents.sub_(largest).clamp_(min=-60).exp_().sum(1).log_() + largest[:, 0]
