"""Exact nearest-neighbour search among the training vectors of a class, or of all other classes.

Float32 matrix products are fast but lose digits, so they only screen: whatever lies within their proven
rounding error of the best is measured again directly, in float64. The bound needs true float32.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import torch
from torch.nn.functional import embedding, pad

from ..models.devices import full_precision
from .rows import chunks

_BLOCK = 64  # vectors; screening keeps only the least distance to each block
_TILE_CELLS = 1 << 18
_TILE_QUERIES = 512
_CANDIDATE_CELLS = 1 << 20
_FIRST_SHARE = 16  # one in this many vectors of the other classes is searched first
_FEW_QUERIES = 32  # a class with fewer is not worth a pass of its own over the table


class NearestRows(NamedTuple):
    """Each query's least distance, and every pair (queries[i], training rows[i]) at that distance."""

    distances: np.ndarray
    queries: np.ndarray
    rows: np.ndarray


class NearestSearch:
    """Keeps a table with a slot for each distinct vector of each class: centred, scaled, then its ‖·‖²."""

    def __init__(self, latent: np.ndarray, rows_by_class: dict[int, np.ndarray], device: str) -> None:
        self._latent = latent
        self._spans: dict[int, slice] = {}  # each class's slots
        self._lone_slots = np.full(len(latent), -1)  # a row's slot, unless its class has a copy of it
        kept, count = [], 0
        for c, rows in rows_by_class.items():
            # A collapsed model gives thousands of equal vectors, and every one would pass the screening.
            vectors = latent.take(rows, axis=0)
            as_bytes = vectors.view(np.dtype((np.void, vectors[0].nbytes)))[:, 0]
            _, firsts, copies = np.unique(as_bytes, return_index=True, return_counts=True)
            kept.append(rows[firsts])
            self._lone_slots[kept[-1]] = np.where(copies == 1, count + np.arange(len(firsts)), -1)
            self._spans[c] = slice(count, count := count + len(firsts))
        self._rows = np.concatenate(kept)  # each slot's training row

        spreads = np.ptp(latent, axis=0)
        self._columns = np.flatnonzero(spreads)  # the others add the same to every distance
        self._centre = latent.mean(axis=0, dtype=np.float64)[self._columns].astype(latent.dtype)
        self._scale = float(spreads.max()) or 1.0
        # Screening is off by at most this times ‖query‖² + ‖vector‖².
        self._error = (len(self._columns) + 16) * float(np.finfo(np.float32).eps)
        table = np.empty((count, len(self._columns) + 1), np.float32)
        for part in chunks(*table.shape):
            table[part, :-1] = vectors = self._normalise(latent.take(self._rows[part], axis=0))
            table[part, -1] = np.einsum("ij,ij->i", vectors, vectors) * (1 - self._error)
        self._table = torch.from_numpy(table).to(device)
        self._slots = torch.arange(count, device=device)

        members = [self._table[span, :-1] for span in self._spans.values()]
        self._centroids = torch.stack([vectors.mean(0) for vectors in members])
        self._centroid_of = torch.repeat_interleave(torch.tensor(list(map(len, kept)), device=device))
        with full_precision(self._table.device):
            self._along_own = torch.cat(list(map(torch.mv, members, self._centroids)))

    def within(self, c: int, queries: np.ndarray) -> NearestRows:
        return self._search(queries, self._slots[self._spans[c]])

    def beside(self, c: int, rows: np.ndarray) -> NearestRows:
        """The nearest other member of class c to each of these training rows of it."""
        own = self._lone_slots[rows]
        return self._search(self._latent[rows], self._slots[self._spans[c]], np.stack([own, own + 1]))

    def gaps(self, rows_by_class: dict[int, np.ndarray]) -> np.ndarray:
        """The distance from each of these training rows to the nearest vector of another class."""
        rows = np.concatenate(list(rows_by_class.values()))
        counts = np.array([len(each) for each in rows_by_class.values()])
        spans = np.array([(self._spans[c].start, self._spans[c].stop) for c in rows_by_class])
        gaps, few = np.empty(len(rows)), np.repeat(counts < _FEW_QUERIES, counts)
        if few.any():
            barred = np.repeat(spans, counts, axis=0)[few].T
            gaps[few] = self._search(self._latent[rows[few]], self._slots, barred).distances
        for (c, each), stop in zip(rows_by_class.items(), counts.cumsum(), strict=True):
            if len(each) >= _FEW_QUERIES:
                gaps[stop - len(each) : stop] = self._class_gaps(c, each)
        return gaps

    def _class_gaps(self, c: int, rows: np.ndarray) -> np.ndarray:
        """`gaps` for many rows of one class.

        Two vectors are at least as far apart as their shadows on the line between their classes' centroids.
        So a search of the few with the nearest shadows rules out most of the rest.
        """
        queries, span = self._latent.take(rows, axis=0), self._spans[c]
        others = torch.cat([self._slots[: span.start], self._slots[span.stop :]])
        own, line_of = self._centroids[self._centroid_of[span.start]], self._centroid_of[others]
        lines = self._centroids - own
        lengths = lines.norm(dim=1)
        with full_precision(self._table.device):
            shadows = (self._along_own - self._table[:, :-1] @ own)[others]  # times the line's length
            starts = lines @ own
            query_shadows = self._on_device(self._normalise(queries)) @ lines.T
        ahead = (shadows - starts[line_of]) / lengths[line_of]
        first = ahead.topk(len(others) // _FIRST_SHARE + 1, largest=False, sorted=False).indices
        at_most = self._search(queries, others[first]).distances
        reaches = (query_shadows + self._on_device(at_most / self._scale)[:, None] * lengths).amax(0)
        rounding = 16 * self._error * self._table[:, -1].max()
        return self._search(queries, others[shadows <= (reaches + rounding + 1e-30)[line_of]]).distances

    def _on_device(self, array: np.ndarray) -> torch.Tensor:
        return torch.from_numpy(array).to(self._table.device)

    def _normalise(self, vectors: np.ndarray) -> np.ndarray:
        with np.errstate(over="ignore"):  # a query that overflows passes every screening
            centred = vectors.take(self._columns, axis=1) - self._centre
            return (centred / self._scale).astype(np.float32, copy=False)

    def _search(
        self, queries: np.ndarray, slots: torch.Tensor, barred: np.ndarray | None = None
    ) -> NearestRows:
        """`slots` ascend. `barred` has the start and the stop of slots that each query is to pass over."""
        least, found = np.full(len(queries), np.inf), []
        with full_precision(self._table.device):
            for asking, near in self._screen(queries, slots, barred):
                if barred is not None:
                    allowed = (near < barred[0, asking]) | (near >= barred[1, asking])
                    asking, near = asking[allowed], near[allowed]
                rows = self._rows[near]
                squares = np.square(queries[asking].astype(np.float64) - self._latent[rows]).sum(axis=1)
                np.minimum.at(least, asking, squares)
                best = squares == least[asking]
                found.append((asking[best], rows[best], squares[best]))
        asking, rows, squares = map(np.concatenate, zip(*found, strict=True))
        best = squares == least[asking]
        return NearestRows(np.sqrt(least), asking[best], rows[best])

    def _screen(
        self, queries: np.ndarray, slots: torch.Tensor, barred: np.ndarray | None
    ) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Batches of (query, slot) pairs that hold all the nearest that are not barred."""
        blocks = torch.cat([slots, slots[-1].repeat(-len(slots) % _BLOCK)]).view(-1, _BLOCK)
        block_errors = 2 * self._error * self._table[:, -1][blocks].amax(1, keepdim=True)
        for asking in np.array_split(np.arange(len(queries)), -(-len(queries) // _TILE_QUERIES)):
            vectors = self._on_device(self._normalise(queries[asking]))
            # A probe times a row of the table is ‖query − vector‖² − ‖query‖².
            probes = pad(-2 * vectors, (0, 1), value=1)
            minima = self._block_minima(probes, blocks)
            ceilings = minima + block_errors
            if barred is not None:
                starts, stops = self._on_device(barred[:, asking])
                firsts, lasts = blocks[:, :1], blocks[:, -1:]
                ceilings.masked_fill_((firsts < stops) & (lasts >= starts), torch.inf)  # partly barred
                minima.masked_fill_((firsts >= starts) & (lasts < stops), torch.inf)  # wholly
            limits = ceilings.amin(0) + 2 * self._error * vectors.square().sum(1) + 1e-30
            close = (minima > limits).logical_not_().nonzero()  # written so that NaN passes
            for part in chunks(len(close), _BLOCK * probes.shape[1], _CANDIDATE_CELLS):
                candidates, query = blocks[close[part, 0]], close[part, 1]
                products = torch.bmm(probes[query, None], embedding(candidates, self._table).mT)[:, 0]
                pair, place = (products > limits[query, None]).logical_not_().nonzero(as_tuple=True)
                yield asking[query[pair].cpu().numpy()], candidates[pair, place].cpu().numpy()

    def _block_minima(self, probes: torch.Tensor, blocks: torch.Tensor) -> torch.Tensor:
        """(blocks, queries), from tiles of products that stay in the processor's cache."""
        columns, count = probes.T.contiguous(), len(probes)
        step = max(1, _TILE_CELLS // (_BLOCK * max(columns.shape)))
        minima, tile = probes.new_empty(len(blocks), count), probes.new_empty(step, _BLOCK, count)
        for slots, least in zip(blocks.split(step), minima.split(step), strict=True):
            products = tile[: slots.shape[0]]
            torch.mm(embedding(slots.flatten(), self._table), columns, out=products.flatten(0, 1))
            torch.amin(products, 1, out=least)
        return minima
