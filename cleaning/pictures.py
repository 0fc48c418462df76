"""Near copies among pictures, from their signatures."""

from functools import cached_property
from typing import NamedTuple

import numpy as np
import torch

from ..data.signatures import colour_layouts, grey_thumbnails
from .alignment import STARTS, aligned, coarse_edges, correlation, fine_edges, inverted, shared_detail, warped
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
        parts = np.split(self.grey, range(BATCH, len(self.grey), BATCH))
        self.edges = torch.cat([coarse_edges(part) for part in parts])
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


class _Candidates(NamedTuple):
    """For each query, a few rows, and for each of them the view from which its alignment starts."""

    rows: np.ndarray
    views: np.ndarray


def match_pictures(test: Pictures, train: Pictures, classes: Classes) -> Matches:
    """A copy shares fine detail once it is aligned, or is closer in shape and colour than chance allows.

    Pairs are aligned from the most promising down, until a whole batch holds no copy.
    """
    (own, own_whole), (theirs, their_whole) = train.project(test), train.places
    near = classes.nearest(own_whole, their_whole)
    ratios, chances = isolation(near.distances)
    offered, likeness = _candidates(test.edges, train.projections[0], theirs, classes, near.rows[:, 0])
    usual = np.einsum("qd,qkd->q", own, theirs[_farther(near.rows, 4)]) / 4
    order = np.argsort(np.minimum(ratios, np.sqrt((1.001 - likeness) / (1.001 - usual))), kind="stable")
    order = order[near.rows[order, 0] >= 0]

    partners, verified, alike = near.rows[:, 0].copy(), np.zeros(len(own), bool), np.zeros(len(own))
    for number, at in enumerate(range(0, len(order), BATCH), 1):
        rows = order[at : at + BATCH]
        chosen, warps = _best_aligned(test.edges[rows], train.edges, offered.rows[rows], offered.views[rows])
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


def _candidates(
    edges: torch.Tensor, shape: Projection, theirs: np.ndarray, classes: Classes, nearest: np.ndarray
) -> tuple[_Candidates, np.ndarray]:
    """Beside `nearest`: the closest in shape, and the closest to any other view. Also the best cosine."""
    views = len(STARTS) if classes.pairs <= ALL_VIEWS_UP_TO else 2
    # A view is linear in the pixels, so that it and the projection make one matrix.
    basis = torch.eye(edges[0].numel()).view(-1, *edges.shape[1:])
    maps = [_faded(warped(basis, back.expand(len(basis), 2, 3))[0]) for back in inverted(STARTS[:views])]
    axes, offset = np.hstack([each @ shape.axes for each in maps]), shape.centre @ shape.axes
    found = _Candidates(nearest[:, None].repeat(3, axis=1), np.zeros((classes.count, 3), int))
    likeness, flat = np.zeros(classes.count), edges.flatten(1).numpy()
    for rows, others in classes.blocks:
        table = theirs[others].T.copy()
        for tile in tiles(len(rows), views * len(others)):
            some = rows[tile]
            seen = unit((flat[some] @ axes).reshape(len(some) * views, -1) - offset)
            cosines = (seen @ table).reshape(len(some), views, -1)
            if classes.within:
                cosines[np.arange(len(some)), :, np.arange(len(rows))[tile]] = -2
            places = cosines.argmax(axis=2)
            best = np.take_along_axis(cosines, places[..., None], axis=2)[..., 0]
            found.views[some, 2] = 1 + best[:, 1:].argmax(axis=1)
            found.rows[some, 1:] = others[np.take_along_axis(places, found.views[some, 1:], axis=1)]
            likeness[some] = best.max(axis=1)
    return found, likeness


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
