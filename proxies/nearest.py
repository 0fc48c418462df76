"""Exact nearest-neighbour search among the training vectors of a class, or of all other classes.

Float32 matrix products are fast but lose digits, so they only screen: whatever lies within their proven
rounding error of the best is measured again directly, in float64.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np
import torch

from .parts import chunks

_BLOCK = 64  # vectors; screening keeps only the least distance to each block
_TILE_BLOCKS = 8
_TILE_QUERIES = 512
_CANDIDATE_CELLS = 1 << 20


class Neighbours(NamedTuple):
    """Each query's least distance, and every pair (queries[i], training rows[i]) at that distance."""

    distances: np.ndarray
    queries: np.ndarray
    rows: np.ndarray


class NearestSearch:
    def __init__(self, latent: np.ndarray, rows_by_class: dict[int, np.ndarray], device: str) -> None:
        self._latent = latent
        self._spans: dict[int, range] = {}  # each class's blocks
        self._slots = np.empty(len(latent), np.intp)  # where each training row's vector is kept
        self._has_copy = np.empty(len(latent), bool)
        kept, blocks = [], 0
        for c, rows in rows_by_class.items():
            # A collapsed model gives thousands of equal vectors, and every one would pass the screening.
            vectors = latent.take(rows, axis=0)
            as_bytes = vectors.view(np.dtype((np.void, vectors[0].nbytes)))[:, 0]
            _, firsts, slots, copies = np.unique(as_bytes, True, True, True)
            self._slots[rows], self._has_copy[rows] = blocks * _BLOCK + slots, copies[slots] > 1
            kept.append(np.pad(rows[firsts], (0, -len(firsts) % _BLOCK), mode="edge"))
            self._spans[c] = range(blocks, blocks + len(kept[-1]) // _BLOCK)
            blocks = self._spans[c].stop
        self._rows = np.concatenate(kept)

        spreads = np.ptp(latent, axis=0)
        self._columns = np.flatnonzero(spreads)  # the others add the same to every distance
        self._centre = latent.mean(axis=0, dtype=np.float64)[self._columns].astype(latent.dtype)
        self._scale = float(spreads.max()) or 1.0
        # Screening is off by at most this times ‖query‖² + ‖vector‖².
        self._error = (len(self._columns) + 16) * float(np.finfo(np.float32).eps)
        table = np.empty((len(self._rows), len(self._columns) + 1), np.float32)
        for part in chunks(*table.shape):
            table[part, :-1] = vectors = self._normalise(latent.take(self._rows[part], axis=0))
            table[part, -1] = np.einsum("ij,ij->i", vectors, vectors, dtype=np.float64) * (1 - self._error)
        self._blocks = torch.from_numpy(table).to(device).view(blocks, _BLOCK, -1)
        self._block_errors = 2 * self._error * self._blocks[:, :, -1].amax(1, keepdim=True)

    def within(self, c: int, queries: np.ndarray) -> Neighbours:
        return self._search(queries, [self._spans[c]])

    def outside(self, c: int, queries: np.ndarray) -> Neighbours:
        own = self._spans[c]
        return self._search(queries, [range(own.start), range(own.stop, len(self._blocks))])

    def beside(self, c: int, rows: np.ndarray) -> Neighbours:
        """The nearest other member of class c to each of these training rows of it."""
        slots = np.where(self._has_copy[rows], -1, self._slots[rows])
        return self._search(self._latent[rows], [self._spans[c]], slots)

    def _normalise(self, vectors: np.ndarray) -> np.ndarray:
        with np.errstate(over="ignore"):  # a query that overflows passes every screening
            return ((vectors.take(self._columns, axis=1) - self._centre) / self._scale).astype(np.float32)

    def _search(
        self, queries: np.ndarray, spans: list[range], barred: np.ndarray | None = None
    ) -> Neighbours:
        least, found = np.full(len(queries), np.inf), []
        with _full_precision():
            for asking, slots in self._screen(queries, spans, barred):
                rows = self._rows[slots]
                if barred is not None:
                    allowed = (barred[asking] < 0) | (rows != self._rows[barred[asking]])
                    asking, rows = asking[allowed], rows[allowed]
                squares = np.square(queries[asking].astype(np.float64) - self._latent[rows]).sum(axis=1)
                np.minimum.at(least, asking, squares)
                best = squares == least[asking]
                found.append((asking[best], rows[best], squares[best]))
        asking, rows, squares = map(np.concatenate, zip(*found, strict=True))
        best = squares == least[asking]
        return Neighbours(np.sqrt(least), asking[best], rows[best])

    def _screen(
        self, queries: np.ndarray, spans: list[range], barred: np.ndarray | None
    ) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Batches of (query, slot) pairs, among which are all the nearest."""
        device = self._blocks.device
        blocks = torch.cat([torch.arange(span.start, span.stop, device=device) for span in spans])
        tile_count = -(-len(queries) // _TILE_QUERIES)
        for asking in np.array_split(np.arange(len(queries)), tile_count):
            vectors = torch.from_numpy(self._normalise(queries[asking])).to(device)
            # A probe times a row of the table is ‖query − vector‖² − ‖query‖².
            probes = torch.nn.functional.pad(-2 * vectors, (0, 1), value=1)
            minima = self._block_minima(probes, spans)
            ceilings = minima + self._block_errors[blocks]
            if barred is not None:  # a block's minimum says nothing if it may be the barred vector's
                ceilings[blocks[:, None] == torch.from_numpy(barred[asking] // _BLOCK).to(device)] = torch.inf
            limits = ceilings.amin(0) + 2 * self._error * vectors.square().sum(1) + 1e-30
            close = (minima > limits).logical_not_().nonzero()  # written so that NaN passes
            for part in chunks(len(close), self._blocks[0].numel(), _CANDIDATE_CELLS):
                block, query = blocks[close[part, 0]], close[part, 1]
                products = torch.bmm(probes[query, None], self._blocks.index_select(0, block).mT)[:, 0]
                pair, place = (products > limits[query, None]).logical_not_().nonzero(as_tuple=True)
                yield asking[query[pair].cpu().numpy()], (block[pair] * _BLOCK + place).cpu().numpy()

    def _block_minima(self, probes: torch.Tensor, spans: list[range]) -> torch.Tensor:
        """(blocks, queries), from tiles of products that stay in the processor's cache."""
        step = _TILE_BLOCKS * (_TILE_QUERIES // len(probes))
        minima = probes.new_empty(sum(map(len, spans)), len(probes))
        tile = probes.new_empty(step, _BLOCK, len(probes))
        columns, done = probes.T.contiguous(), 0
        for span in spans:
            for start in span[::step]:
                blocks = self._blocks[start : min(start + step, span.stop)]
                products = tile[: len(blocks)]
                torch.mm(blocks.flatten(0, 1), columns, out=products.flatten(0, 1))
                torch.amin(products, 1, out=minima[done : done + len(blocks)])
                done += len(blocks)
        return minima


@contextmanager
def _full_precision() -> Iterator[None]:
    """The error bound holds for true float32, not for TF32 or bfloat16, which the caller may have allowed."""
    backends = (torch.backends.cuda.matmul, torch.backends.mkldnn.matmul)  # pyright: ignore
    before = [backend.fp32_precision for backend in backends]
    try:
        for backend in backends:
            backend.fp32_precision = "ieee"
        with torch.autocast("cpu", enabled=False), torch.autocast("cuda", enabled=False):
            yield
    finally:
        for backend, precision in zip(backends, before, strict=True):
            backend.fp32_precision = precision
