"""Logarithms of sums of Gaussian kernels, a few points at a time and in float64."""

from collections.abc import Iterator

import numpy as np

from ..data.arrays import as_array
from .devices import products
from .rows import chunks, squared_lengths

_TILE_CELLS, _FEWEST_POINTS = 1 << 18, 32
_SCREENED_FROM = 128  # dimensions; with fewer, many kernels count, and their products are cheap
_SCREENED_CELLS = 1 << 22
_NEGLIGIBLE = 1e-10  # the share of a sum that the kernels which are left out may make up together


def log_kernel_sums(points: np.ndarray, centres: np.ndarray, variance: float, device: str) -> np.ndarray:
    """log Σ exp(−‖point − centre‖² / 2 variance) over the centres, for each point."""
    probes, offsets = points / variance, squared_lengths(centres) / (-2 * variance)
    if points.shape[1] >= _SCREENED_FROM and len(points) >= _FEWEST_POINTS:
        tiles = _kernels_that_count(probes, centres, offsets, device)
    else:
        tiles = ((probes[part], slice(None)) for part in _tiles(len(points), len(centres)))
    sums = []
    for some, near in tiles:
        exponents = as_array(products(some, centres[near], device))
        exponents += offsets[near]
        sums.append(_log_sum_exp(exponents))
    return np.concatenate(sums) - squared_lengths(points) / (2 * variance)


def _kernels_that_count(
    probes: np.ndarray, centres: np.ndarray, offsets: np.ndarray, device: str
) -> Iterator[tuple[np.ndarray, np.ndarray | slice]]:
    """A few probes at a time, with the centres whose kernels are not negligible for all of them.

    In many dimensions these are few. Float32 products find them, within a proven rounding error.
    """
    rough_centres, rough_offsets = centres.astype(np.float32), offsets.astype(np.float32)
    error = 2 * (probes.shape[1] + 16) * float(np.finfo(np.float32).eps)
    margins = np.log(len(centres) / _NEGLIGIBLE) + error * (squared_lengths(probes) - 2 * offsets.min())
    for part in chunks(len(probes), len(centres), max(_SCREENED_CELLS, _FEWEST_POINTS * len(centres))):
        with np.errstate(over="ignore", invalid="ignore"):  # a probe that overflows rules nothing out
            exponents = as_array(products(probes[part].astype(np.float32), rough_centres, device))
            exponents += rough_offsets
            negligible = exponents < (exponents.max(axis=1) - margins[part]).astype(np.float32)[:, None]
        for some in chunks(len(exponents), 1, _FEWEST_POINTS):
            near = np.flatnonzero(~negligible[some].all(axis=0))
            yield probes[part][some], near if 2 * len(near) < len(centres) else slice(None)


def held_out_log_kernel_sums(
    own: np.ndarray, centres: np.ndarray, stretches: np.ndarray, variance: float, device: str
) -> np.ndarray:
    """The same for the points x = centres[own], each without its own kernel.

    For each x, the squared length of an offset u is ‖u‖² + stretch (u · x)².
    """
    squares, sums = squared_lengths(centres), []
    for part in _tiles(len(own), len(centres)):
        rows = own[part, None]
        along = squares[rows] - as_array(products(centres[own[part]], centres, device))
        exponents = (2 + along * stretches[part, None]) * along
        exponents += squares
        exponents /= -2 * variance
        np.put_along_axis(exponents, rows, -np.inf, axis=1)
        sums.append(_log_sum_exp(exponents))
    return np.concatenate(sums) + squares[own] / (2 * variance)


def _tiles(points: int, centres: int) -> Iterator[slice]:
    return chunks(points, centres, max(_TILE_CELLS, _FEWEST_POINTS * centres))


def _log_sum_exp(exponents: np.ndarray) -> np.ndarray:
    """SciPy's `logsumexp` in place. Terms under e⁻⁶⁰ of the largest add nothing, and underflow is slow."""
    largest = exponents.max(axis=1)
    exponents -= largest[:, None]
    return np.log(np.exp(exponents.clip(-60, out=exponents), out=exponents).sum(axis=1)) + largest
