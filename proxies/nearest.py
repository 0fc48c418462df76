"""Exact nearest-neighbour search among the training vectors of a class, or of all other classes.

Float32 matrix products are fast but lose digits, so they only screen: whatever lies within their proven
rounding error of the best is measured again directly, in float64. The bound needs true float32.

For wide vectors, a lower bound from a third of the dimensions first rules out most of the training set.
"""

from collections.abc import Iterator
from functools import cached_property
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
_BOUNDED_FROM = 256  # dimensions
_FIRST_SHARE_IF_BOUNDED = 128  # the nearest vectors pass the bounds, and would be measured twice
_BOUNDED_PAIRS = 1 << 17  # a smaller search is not worth the bounds
_BOUNDED_BLOCK, _BOUNDED_QUERIES, _BOUNDED_CELLS = 16, 256, 1 << 23
_MOST_PASSING = 0.3  # of the blocks; beyond it, full products are quicker than picking pairs out
_AXES_SAMPLE, _AXES_ROUNDS = 4096, 3

Pairs = Iterator[tuple[np.ndarray, np.ndarray]]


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
        share = _FIRST_SHARE if len(self._columns) < _BOUNDED_FROM else _FIRST_SHARE_IF_BOUNDED
        first = ahead.topk(len(others) // share + 1, largest=False, sorted=False).indices
        at_most = self._search(queries, others[first]).distances
        horizons = (query_shadows + self._on_device(at_most / self._scale)[:, None] * lengths).amax(0)
        rounding = 16 * self._error * self._table[:, -1].max()
        return self._search(queries, others[shadows <= (horizons + rounding + 1e-30)[line_of]]).distances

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
            for asking, near in self._candidates(queries, slots, barred):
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

    def _candidates(self, queries: np.ndarray, slots: torch.Tensor, barred: np.ndarray | None) -> Pairs:
        """Batches of (query, slot) pairs that hold all the nearest that are not barred."""
        if len(self._columns) >= _BOUNDED_FROM and len(queries) * len(slots) >= _BOUNDED_PAIRS:
            return self._screen_by_bounds(queries, slots, barred)
        return self._screen(queries, np.arange(len(queries)), slots, barred)

    def _screen_by_bounds(self, queries: np.ndarray, slots: torch.Tensor, barred: np.ndarray | None) -> Pairs:
        """The vector with the least lower bound is measured, and rules out all whose bounds lie beyond it."""
        blocks = _in_blocks(slots, _BOUNDED_BLOCK)
        reduced = embedding(blocks.flatten(), self._bounds.table)
        step = min(len(queries), _BOUNDED_QUERIES, _BOUNDED_CELLS // len(slots) + 1)
        room = reduced.new_empty(len(reduced) * step)  # fresh memory for each step would cost a fifth more
        for start in range(0, len(queries), step):
            asking = np.arange(start, min(start + step, len(queries)))
            vectors = self._on_device(self._normalise(queries[asking]))
            own = self._bounds.reduced(vectors)
            at_least = room[: len(reduced) * len(asking)].view(*blocks.shape, -1)
            torch.mm(reduced, _probes(own[:, :-1]).T, out=at_least.flatten(0, 1))
            if barred is not None:
                starts, stops = self._on_device(barred[:, asking])
                at_least.masked_fill_((blocks[..., None] >= starts) & (blocks[..., None] < stops), torch.inf)
            minima = at_least.amin(1)
            least, block = minima.min(0)
            best = blocks[block, at_least[block, :, self._on_device(asking - start)].argmin(1)]
            offsets = queries[asking].astype(np.float64) - self._latent[self._rows[best.cpu().numpy()]]
            limits = self._on_device(np.square(offsets / self._scale).sum(1)).float() - own[:, -1] + 1e-30
            query, block = (minima <= limits).T.nonzero(as_tuple=True)
            if len(query) > _MOST_PASSING * minima.numel() or not (least + limits).isfinite().all():
                yield from self._screen(queries, np.arange(start, len(queries)), slots, barred)
                return
            pair, place = (at_least[block, :, query] <= limits[query, None]).nonzero(as_tuple=True)
            query, near = query[pair], blocks[block[pair], place]
            lists = zip(near.split(query.bincount().tolist()), _probes(vectors), strict=True)
            close = (
                torch.cat([embedding(each, self._table) @ probe for each, probe in lists]) <= limits[query]
            )
            yield asking[query[close].cpu().numpy()], near[close].cpu().numpy()

    @cached_property
    def _bounds(self) -> "_DistanceBounds":
        return _DistanceBounds(self._table[:, :-1], self._error)

    def _screen(
        self, queries: np.ndarray, chosen: np.ndarray, slots: torch.Tensor, barred: np.ndarray | None
    ) -> Pairs:
        """The candidates for the chosen queries, from full products."""
        blocks = _in_blocks(slots, _BLOCK)
        block_errors = 2 * self._error * self._table[:, -1][blocks].amax(1, keepdim=True)
        for asking in np.array_split(chosen, -(-len(chosen) // _TILE_QUERIES)):
            vectors = self._on_device(self._normalise(queries[asking]))
            probes = _probes(vectors)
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


def _in_blocks(slots: torch.Tensor, size: int) -> torch.Tensor:
    return torch.cat([slots, slots[-1].repeat(-len(slots) % size)]).view(-1, size)


def _probes(queries: torch.Tensor) -> torch.Tensor:
    """A probe times a row of a table is ‖query − vector‖² − ‖query‖²."""
    return pad(-2 * queries, (0, 1), value=1)


class _DistanceBounds:
    """Reduces a vector to its leading principal components, the length of the rest, and then its ‖·‖².

    Two vectors are at least as far apart as these. That holds for any orthonormal axes, so rough ones do.
    """

    def __init__(self, vectors: torch.Tensor, error: float) -> None:
        sample = vectors[:: len(vectors) // _AXES_SAMPLE + 1].cpu()
        axes = sample[: vectors.shape[1] // 3].T
        for _ in range(_AXES_ROUNDS):
            axes = torch.linalg.qr((sample.T @ (sample @ axes)).double()).Q.float()
        self._axes = axes.to(vectors.device)
        self._error = 4 * axes.shape[1] ** 0.5 * error  # as each component has an error of its own
        parts = chunks(len(vectors), vectors.shape[1], _TILE_CELLS)
        self.table = torch.cat([self.reduced(vectors[part]) for part in parts])

    def reduced(self, vectors: torch.Tensor) -> torch.Tensor:
        leading, squares = vectors @ self._axes, vectors.square().sum(1, keepdim=True)
        rest = ((1 + self._error) * squares - leading.square().sum(1, keepdim=True)).sqrt()
        return torch.cat([leading, rest, (1 - self._error) * squares], dim=1)
