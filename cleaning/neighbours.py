"""Nearest neighbours, found in tiles so that no whole matrix of distances is ever held."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

TILE_CELLS = 2**19
NEIGHBOURS = 80
FEWEST_TILE_ROWS = 32  # fewer make matrix products slow


class Neighbours(NamedTuple):
    """For each query, the nearest rows and their distances, with the nearest first."""

    rows: np.ndarray
    distances: np.ndarray


def tiles(count: int, width: int) -> Iterator[slice]:
    """Yield slices of `count` queries, each of which is to be compared with `width` inputs."""
    step = max(FEWEST_TILE_ROWS, TILE_CELLS // max(1, width))
    return (slice(start, start + step) for start in range(0, count, step))


def unit(vectors: np.ndarray) -> np.ndarray:
    """Return the rows scaled to length 1."""
    return vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-12)


def smallest(costs: np.ndarray, count: int) -> Neighbours:
    """Return the places and values of each row's `count` smallest entries."""
    places = np.argpartition(costs, count - 1, axis=1)[:, :count]
    values = np.take_along_axis(costs, places, axis=1)
    order = np.argsort(values, axis=1)
    return Neighbours(np.take_along_axis(places, order, axis=1), np.take_along_axis(values, order, axis=1))


class Classes:
    """The rows that are compared: queries with the candidates of their own class.

    Without `candidates`, the queries are compared with one another.
    """

    def __init__(self, queries: np.ndarray, candidates: np.ndarray | None = None) -> None:
        self.count, self.within = len(queries), candidates is None
        asking = _rows_by_label(queries)
        offered = asking if candidates is None else _rows_by_label(candidates)
        self.blocks = [
            (rows, offered[label])
            for label, rows in asking.items()
            if len(offered.get(label, ())) > self.within
        ]
        self.pairs = sum(len(rows) * len(others) for rows, others in self.blocks)

    def nearest(self, queries: Any, candidates: Any, count: int = NEIGHBOURS) -> Neighbours:
        """Find Euclidean neighbours of dense or sparse rows. Missing ones are -1, and infinitely far."""
        found = np.full((self.count, count), -1, np.int32)
        squares = np.full((self.count, count), np.inf, np.float32)
        for rows, others in self.blocks:
            costs_of, kept = _squared_distances(candidates[others]), min(count, len(others) - self.within)
            for tile in tiles(len(rows), len(others)):
                costs = costs_of(queries[rows[tile]])
                if self.within:
                    np.fill_diagonal(costs[:, tile], np.inf)
                places, squares[rows[tile], :kept] = smallest(costs, kept)
                found[rows[tile], :kept] = others[places]
        return Neighbours(found, np.sqrt(squares.clip(0)))


def _rows_by_label(labels: np.ndarray) -> dict[Any, np.ndarray]:
    return pd.Series(labels).groupby(labels).indices  # pyright: ignore[reportReturnType]


def _squared_distances(vectors: Any) -> Callable[[Any], np.ndarray]:
    if not isinstance(vectors, np.ndarray):  # sparse rows have length 1
        columns = (-2 * vectors).T.tocsr()
        return lambda queries: (queries @ columns).toarray() + 2
    centre = vectors.mean(axis=0)  # a far origin would cost float32 its digits
    vectors = vectors - centre
    table = np.vstack([-2 * vectors.T, np.square(vectors).sum(axis=1), np.ones_like(vectors[:, 0])])

    def costs(queries: np.ndarray) -> np.ndarray:
        queries = queries - centre
        return np.column_stack([queries, np.ones_like(queries[:, 0]), np.square(queries).sum(axis=1)]) @ table

    return costs


class Projection:
    """Principal components, with the strong ones damped, and scaled to a mean square length of 1."""

    SAMPLE = 2000

    def __init__(
        self, vectors: np.ndarray, width: int, damping: float = 0.5, standardise: bool = False
    ) -> None:
        sample = vectors[:: -(-len(vectors) // self.SAMPLE)].astype(np.float32)
        self.centre = sample.mean(axis=0)
        sample -= self.centre
        spreads = sample.std(axis=0)
        spreads = np.where(standardise & (spreads > 0), spreads, 1)
        sample /= spreads
        variances, axes = np.linalg.eigh((sample.T @ sample).astype(float) / len(sample))
        # The floor keeps directions in which nothing varies from being blown up.
        variances = variances[-width:].clip(0) + 1e-4 * variances[-1] + 1e-30
        scales = variances ** (-damping / 2)
        scales /= np.sqrt((variances * scales**2).sum())
        self.axes = (axes[:, -width:] * scales / spreads[:, None]).astype(np.float32)

    def __call__(self, vectors: np.ndarray) -> np.ndarray:
        parts = [(vectors[tile] - self.centre) @ self.axes for tile in tiles(*vectors.shape)]
        return np.concatenate(parts).astype(np.float32, copy=False)
