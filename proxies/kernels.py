"""Logarithms of sums of Gaussian kernels, a few points at a time and in float64."""

import numpy as np
import torch

from .rows import chunks

_TILE_CELLS = 1 << 18
_FEWEST_POINTS = 32


def log_kernel_sums(points: np.ndarray, centres: np.ndarray, variance: float, device: str) -> np.ndarray:
    """log Σ exp(−‖point − centre‖² / 2 variance) over the centres, for each point. Overwrites both."""
    xs, ts = (
        torch.from_numpy(np.divide(vectors, np.sqrt(variance), out=vectors)).to(device)
        for vectors in (points, centres)
    )
    offsets = -_squared_lengths(ts) / 2
    sums = [_log_sum_exp(torch.addmm(offsets, xs[part], ts.T)) for part in _tiles(len(xs), len(ts))]
    return (torch.cat(sums) - _squared_lengths(xs) / 2).cpu().numpy()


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
    return torch.cat([vectors[part].square().sum(1) for part in chunks(*vectors.shape)])


def _tiles(points: int, centres: int) -> list[slice]:
    return list(chunks(points, centres, max(_TILE_CELLS, _FEWEST_POINTS * centres)))


def _log_sum_exp(exponents: torch.Tensor) -> torch.Tensor:
    """`torch.logsumexp` in place. Terms under e⁻⁶⁰ of the largest add nothing, and underflow is slow."""
    largest = exponents.amax(1, keepdim=True)
    return exponents.sub_(largest).clamp_(min=-60).exp_().sum(1).log_() + largest[:, 0]
