"""Near copies among pictures, from their signatures."""

from functools import cache, cached_property

import numpy as np
import torch

from ..data.signatures import colour_layouts, grey_thumbnails
from .alignment import (
    COARSE_SIDE,
    STARTS,
    aligned,
    coarse_edges,
    correlation,
    fine_edges,
    inverted,
    shared_detail,
    warped,
)
from .matches import Matches, discoveries, isolation
from .neighbours import Classes, Projection, tiles, unit

FADE = torch.tensor([0.1, 0.5, 0.9, 1, 1, 1, 1, 1, 1, 0.9, 0.5, 0.1])  # crops and padding change the border
COLOUR_GAIN, SHAPE_WEIGHT = 4, 0.6
ALL_VIEWS_UP_TO = 20_000_000  # pairs; larger sets are searched only as they are and mirrored
LOOKALIKES = 24
SAVED_AGAIN = 0.1  # of an ordinary neighbour's distance
BATCH, FIRST_BATCHES = 256, 3
# On clean splits of digits, clothes and road signs, under 0.3% of the pictures reach either of these.
SAME_DETAIL, ENOUGH_EVIDENCE = 0.96, 1.35


class Pictures:
    """What the search needs of a set. A training set's is worked out once, for all the test sets."""

    def __init__(self, signatures: np.ndarray) -> None:
        self.grey = grey_thumbnails(signatures)
        self.edges = coarse_edges(self.grey)
        layouts = np.log(colour_layouts(signatures) + np.float32(8))
        light = layouts.mean(axis=1, keepdims=True)
        self.layouts = (light + COLOUR_GAIN * (layouts - light)).reshape(len(layouts), -1)

    @cached_property
    def projections(self) -> tuple[Projection, Projection]:
        """Those of the shapes and of the colours, fitted to this set."""
        return Projection(_faded(self.edges), 40, 0.3), Projection(self.layouts, 40, 0.55)

    @cached_property
    def places(self) -> tuple[np.ndarray, np.ndarray]:
        return self.project(self)

    def project(self, other: "Pictures") -> tuple[np.ndarray, np.ndarray]:
        """Return the shapes of the `other` set in this one's terms, alone and with their colours."""
        shape, layout = self.projections
        shapes = unit(shape(_faded(other.edges)))
        return shapes, np.hstack([layout(other.layouts), SHAPE_WEIGHT * shapes])


def match_pictures(test: Pictures, train: Pictures, classes: Classes) -> Matches:
    """A copy shares fine detail once it is aligned, or is closer in shape and colour than chance allows.

    Pairs are aligned from the most promising down, until a whole batch holds no copy.
    """
    (own, own_whole), (theirs, their_whole) = train.project(test), train.places
    near = classes.nearest(own_whole, their_whole)
    ratios, chances = isolation(near.distances)
    offered, views, likeness = _candidates(test.edges, train.projections[0], theirs, classes, near.rows[:, 0])
    usual = np.einsum("qd,qkd->q", own, theirs[_farther(near.rows, 4)]) / 4
    order = np.argsort(np.minimum(ratios, np.sqrt((1.001 - likeness) / (1.001 - usual))), kind="stable")
    order = order[near.rows[order, 0] >= 0]

    partners, verified, alike = near.rows[:, 0].copy(), np.zeros(len(own), bool), np.zeros(len(own))
    for number, at in enumerate(range(0, len(order), BATCH), 1):
        rows = order[at : at + BATCH]
        chosen, warps = _best_aligned(test.edges[rows], train.edges, offered[rows], views[rows])
        others = _farther(near.rows[rows], LOOKALIKES)
        distinct, places = np.unique(others, return_inverse=True)
        lookalikes = fine_edges(train.grey[distinct])[torch.from_numpy(places.reshape(others.shape))]
        lookalikes[torch.from_numpy(others == chosen[:, None])] = 0
        verified[rows], alike[rows] = _same_detail(test.grey[rows], train.grey[chosen], warps, lookalikes)
        partners[rows] = np.where(verified[rows], chosen, partners[rows])
        if number >= FIRST_BATCHES and not verified[rows].any():
            break
    distances = np.sqrt(ratios * np.sqrt(1.001 - alike))
    # Copies that were merely saved again say nothing on how many frames or crops there are.
    return Matches(partners, verified | discoveries(chances, ~verified | (ratios > SAVED_AGAIN)), distances)


def _faded(edges: torch.Tensor) -> np.ndarray:
    return (edges * (FADE[:, None] * FADE)).flatten(1).numpy()


def _farther(neighbours: np.ndarray, count: int) -> np.ndarray:
    """Neighbours that are alike, but too far down the list to be further copies or frames."""
    ranks = (neighbours >= 0).sum(axis=1, keepdims=True) * np.linspace(0.4, 0.999, count)
    return np.take_along_axis(neighbours, ranks.astype(int), axis=1)


@cache
def _views() -> np.ndarray:
    """A view is linear in the pixels, so each is a matrix that turns edges into faded edges."""
    basis = torch.eye(COARSE_SIDE**2).view(-1, COARSE_SIDE, COARSE_SIDE)
    return np.stack([_faded(warped(basis, back.expand(len(basis), 2, 3))[0]) for back in inverted(STARTS)])


def _candidates(
    edges: torch.Tensor, shape: Projection, theirs: np.ndarray, classes: Classes, nearest: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each query's three candidates, the views from which their alignments start, and its best cosine.

    They are the `nearest`, the closest in shape, and the closest to any other view of the query.
    """
    views = len(STARTS) if classes.pairs <= ALL_VIEWS_UP_TO else 2
    axes, offset = np.hstack(list(_views()[:views] @ shape.axes)), shape.centre @ shape.axes
    places, cosines = np.zeros((classes.count, views), int), np.zeros((classes.count, views))
    for rows, others in classes.blocks:
        table = theirs[others].T.copy()
        seen = unit((edges[rows].flatten(1).numpy() @ axes).reshape(len(rows) * views, -1) - offset)
        queries, view = np.divmod(np.arange(len(seen)), views)
        for tile in tiles(len(seen), len(others)):
            products, at = seen[tile] @ table, (rows[queries[tile]], view[tile])
            if classes.within:
                products[np.arange(len(products)), queries[tile]] = -2
            best = products.argmax(axis=1)
            places[at], cosines[at] = others[best], products[np.arange(len(best)), best]
    starts = np.zeros((classes.count, 3), int)
    starts[:, 2] = 1 + cosines[:, 1:].argmax(axis=1)
    offered = np.column_stack([nearest, np.take_along_axis(places, starts[:, 1:], axis=1)])
    return offered, starts, cosines.max(axis=1)


def _best_aligned(
    edges: torch.Tensor, their_edges: torch.Tensor, rows: np.ndarray, views: np.ndarray
) -> tuple[np.ndarray, torch.Tensor]:
    fixed, moving = edges.repeat_interleave(rows.shape[1], 0), their_edges[rows.ravel()]
    warps = aligned(fixed, moving, STARTS[views.ravel()], steps=4)
    best = np.arange(len(rows)), correlation(fixed, *warped(moving, warps)).view(rows.shape).argmax(1).numpy()
    return rows[best], warps.view(*rows.shape, 2, 3)[best]


def _same_detail(
    grey: np.ndarray, their_grey: np.ndarray, warps: torch.Tensor, lookalikes: torch.Tensor
) -> tuple[np.ndarray, np.ndarray]:
    """Whether each pair is one picture, and the correlation of its edges."""
    fixed, moving = fine_edges(grey), torch.from_numpy(their_grey).float()
    moved, inside = warped(moving, aligned(fixed, fine_edges(moving), warps, steps=2), "bicubic")
    moved = fine_edges(moved)
    shared, left_over = shared_detail(fixed, moved, inside, lookalikes)
    # A photograph has much that is its own, so a lower correlation proves as much as a digit's high one.
    evidence = shared.clamp(0, 0.999).atanh() * left_over**0.75
    same = (shared >= SAME_DETAIL) | (evidence >= ENOUGH_EVIDENCE)
    return same.numpy(), correlation(fixed, moved, inside).numpy()
