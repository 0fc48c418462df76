"""Exact nearest-neighbour search among the training vectors of a class, or of all other classes.

Float32 matrix products are fast but lose digits, so they only give a lower bound on each distance. Whatever
that bound cannot rule out is measured again directly, in float64.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ..data.arrays import as_array
from .devices import on_device, products
from .rows import chunks, squared_lengths

_TILE_QUERIES, _TILE_SLOTS = 512, 4096
_FEW_QUERIES = 32  # a class with fewer is not worth an order of search of its own
_REDUCED_FROM, _KEPT_SHARE, _MOST_AXES = 64, 0.5, 512  # dimensions
_MOST_PASSING = 0.05  # of a tile's pairs; beyond it, products in all dimensions are quicker
_AXES_SAMPLE, _AXES_ROUNDS = 4096, 3


class NearestRows(NamedTuple):
    """Each query's least distance, and every pair (queries[i], training rows[i]) at that distance."""

    distances: np.ndarray
    queries: np.ndarray
    rows: np.ndarray


class NearestSearch:
    """Keeps a slot for each distinct vector of each class."""

    def __init__(self, latent: np.ndarray, rows_by_class: dict[int, np.ndarray], device: str) -> None:
        self._latent, self._device = latent, device
        self._spans: dict[int, tuple[int, int]] = {}  # each class's slots
        self._lone_slots = np.full(len(latent), -1)  # a row's slot, unless its class has a copy of it
        kept, count = [], 0
        for c, rows in rows_by_class.items():
            # A collapsed model gives thousands of equal vectors, and no bound would rule one out.
            vectors = latent.take(rows, axis=0)
            as_bytes = vectors.view(np.dtype((np.void, vectors[0].nbytes)))[:, 0]
            _, firsts, copies = np.unique(as_bytes, return_index=True, return_counts=True)
            kept.append(rows[firsts])
            self._lone_slots[kept[-1]] = np.where(copies == 1, count + np.arange(len(firsts)), -1)
            self._spans[c] = count, (count := count + len(firsts))
        self._rows = np.concatenate(kept)  # each slot's training row
        self._bounds = _Bounds(latent, self._rows, self._spans, reduce=latent.shape[1] >= _REDUCED_FROM)

    def within(self, c: int, queries: np.ndarray) -> NearestRows:
        return self._search(queries, np.arange(*self._spans[c]))

    def beside(self, c: int, rows: np.ndarray) -> NearestRows:
        """The nearest other member of class c to each of these training rows of it."""
        own = self._lone_slots[rows]
        return self._search(self._latent[rows], np.arange(*self._spans[c]), barred=np.c_[own, own + 1])

    def gaps(self, rows_by_class: dict[int, np.ndarray]) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Batches of these training rows, each with its distance to the nearest vector of another class."""
        few = {c: rows for c, rows in rows_by_class.items() if 0 < len(rows) < _FEW_QUERIES}
        if few:
            rows = np.concatenate(list(few.values()))
            barred = np.repeat([self._spans[c] for c in few], list(map(len, few.values())), axis=0)
            yield rows, self._search(self._latent[rows], np.arange(len(self._rows)), barred=barred).distances
        for c, rows in rows_by_class.items():
            if len(rows) >= _FEW_QUERIES:
                queries = self._latent[rows]
                slots, ahead, reaches = self._bounds.others_in_order(c, queries)
                yield rows, self._search(queries, slots, shadows=(ahead, reaches)).distances

    def _search(
        self,
        queries: np.ndarray,
        slots: np.ndarray,
        barred: np.ndarray | None = None,
        shadows: tuple[np.ndarray, np.ndarray] | None = None,
    ) -> NearestRows:
        """`barred` has the start and the stop of slots that each query is to pass over."""
        queries, least, found = queries.astype(np.float64), np.full(len(queries), np.inf), []
        ahead, reaches = shadows or (np.zeros(len(slots)), np.zeros(len(queries)))

        def measure(asking: np.ndarray, near: np.ndarray) -> None:
            if barred is not None:
                allowed = (near < barred[asking, 0]) | (near >= barred[asking, 1])
                asking, near = asking[allowed], near[allowed]
            rows, squares = self._rows[near], np.empty(len(near))
            for part in chunks(len(near), queries.shape[1]):
                offsets = self._latent.take(rows[part], axis=0).astype(np.float64)
                offsets -= queries.take(asking[part], axis=0)
                squares[part] = squared_lengths(offsets)
            np.minimum.at(least, asking, squares)
            best = squares == least[asking]
            found.append((asking[best], rows[best], squares[best]))

        probes, lengths = self._bounds.probes(queries)
        for part in chunks(len(slots), 1, _TILE_SLOTS):
            tile, undecided = slots[part], np.flatnonzero(np.sqrt(least) >= ahead[part.start] - reaches)
            for asking in (undecided[some] for some in chunks(len(undecided), 1, _TILE_QUERIES)):
                at_least = products(probes[asking], self._bounds.table[tile], self._device)
                if barred is not None:
                    is_barred = (tile >= barred[asking, :1]) & (tile < barred[asking, 1:])
                    at_least[on_device(is_barred, self._device)] = np.inf
                if np.isinf(least[asking]).any():  # the vector with the least bound gives a first limit
                    measure(asking, tile[as_array(at_least.argmin(1))])
                limits = on_device(self._bounds.limits(least[asking], lengths[asking]), self._device)
                passing = ~(at_least > limits[:, None])  # written so that NaN passes
                query, place = np.divmod(np.ravel(as_array(passing.reshape(-1).nonzero())), len(tile))
                if self._bounds.is_reduced and len(query) > _MOST_PASSING * len(asking) * _TILE_SLOTS:
                    self._bounds = _Bounds(self._latent, self._rows, self._spans, reduce=False)
                    return self._search(queries, slots, barred, shadows)
                measure(asking[query], tile[place])
        asking, rows, squares = map(np.concatenate, zip(*found, strict=True))
        best = squares == least[asking]
        return NearestRows(np.sqrt(least), asking[best], rows[best])


class _Bounds:
    """Lower bounds on distances. `table` has a row for each slot: its vector in float32, and then its ‖·‖².

    A wide vector is reduced to its leading principal components and the length of the rest. Two vectors are
    at least as far apart as those. That holds for any orthonormal axes, so rough ones do.
    """

    def __init__(
        self, latent: np.ndarray, rows: np.ndarray, spans: dict[int, tuple[int, int]], *, reduce: bool
    ) -> None:
        self.is_reduced, self._spans = reduce, spans
        sample = latent[rows[:: len(rows) // _AXES_SAMPLE + 1]].astype(np.float64)
        self._centre, self._scale = sample.mean(axis=0), float(latent.max() - latent.min()) or 1.0
        width = latent.shape[1]
        if reduce:
            sample = ((sample - self._centre) / self._scale).astype(np.float32)
            self._axes = sample[: min(int(_KEPT_SHARE * width), _MOST_AXES)].T
            for _ in range(_AXES_ROUNDS):
                self._axes = np.linalg.qr((sample.T @ (sample @ np.float32(self._axes))).astype(float)).Q
            width = self._axes.shape[1] + 1
        # A bound is off by at most this times ‖query‖² + ‖vector‖².
        self._error = (width + 16) * float(np.finfo(np.float32).eps)
        self.table = np.empty((len(rows), width + 1), np.float32)
        for part in chunks(len(rows), latent.shape[1], 1 << 18):
            self.table[part, :-1] = vectors = self._reduced(latent[rows[part]])
            self.table[part, -1] = squared_lengths(vectors) * (1 - self._error)
        members = [self.table[start:stop, :-1] for start, stop in spans.values()]
        self._centroids = np.stack([vectors.mean(axis=0) for vectors in members])
        self._centroid_of = np.repeat(np.arange(len(members)), list(map(len, members)))
        self._along_own = np.concatenate(list(map(np.matmul, members, self._centroids)))

    def _reduced(self, vectors: np.ndarray) -> np.ndarray:
        centred = vectors - self._centre
        centred /= self._scale
        if not self.is_reduced:
            return centred
        leading = centred @ self._axes
        return np.c_[leading, np.sqrt((squared_lengths(centred) - squared_lengths(leading)).clip(0))]

    def probes(self, queries: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """A probe times a row of the table bounds ‖query − vector‖² − ‖query‖². Also returns ‖query‖²."""
        vectors = self._reduced(queries)
        with np.errstate(over="ignore"):  # a query that overflows rules nothing out
            return np.c_[-2 * vectors, np.ones(len(vectors))].astype(np.float32), squared_lengths(vectors)

    def limits(self, squares: np.ndarray, lengths: np.ndarray) -> np.ndarray:
        """The products beyond which a vector is farther than these squared distances."""
        with np.errstate(over="ignore"):
            return (squares / self._scale**2 - (1 - self._error) * lengths + 1e-30).astype(np.float32)

    def others_in_order(self, c: int, queries: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The slots of the other classes, how far each lies ahead, and how far each query reaches.

        Both are measured from c's centroid, along the line to another class's. Two vectors are at least as
        far apart as their shadows on that line, so a search in this order can stop early.
        """
        start, stop = self._spans[c]
        others = np.r_[:start, stop : len(self.table)]
        own, line_of = self._centroids[self._centroid_of[start]], self._centroid_of[others]
        lines = self._centroids - own
        # Rounding counts for much along a short line, so each counts as a little longer than it is.
        slack = 4 * np.sqrt(self._error * self.table[:, -1].max(), dtype=float) + 1e-15
        lengths = np.linalg.norm(lines, axis=1) + slack
        shadows = (self._along_own - self.table[:, :-1] @ own)[others] - (lines @ own)[line_of]
        ahead = shadows / lengths[line_of]
        reaches = ((self._reduced(queries) - own) @ lines.T / lengths).max(axis=1) + slack
        order = np.argsort(ahead)
        return others[order], self._scale * ahead[order], self._scale * reaches
