"""Keep classes and corruptions balanced, and limit the variants per seed."""

import math

import numpy as np

MOST_SLACK = 2.0


class Quotas:
    """No class or corruption gets over an even share of `count`, times a slack that starts at 1."""

    def __init__(self, labels: np.ndarray, appeal: np.ndarray, kinds: int, count: int, per_seed: int) -> None:
        """`appeal` is how readily each seed is drawn; 0 leaves it out."""
        self._labels, self._appeal = labels, appeal
        self._seed_room = (appeal > 0) * per_seed
        self._by_class, self._by_kind = np.zeros(labels.max() + 1, int), np.zeros(kinds, int)
        self._class_share = _even_share(np.bincount(labels, self._seed_room), count)
        self._kind_share = count / kinds
        self._slack = 1.0

    def has_room(self, seed_row: int, kind: int) -> bool:
        return (
            self._seed_room[seed_row] > 0
            and self._class_room[self._labels[seed_row]] * self.kind_room[kind] > 0
        )

    def add(self, seed_row: int, kind: int) -> None:
        self._seed_room[seed_row] -= 1
        self._by_class[self._labels[seed_row]] += 1
        self._by_kind[kind] += 1

    def loosen(self) -> bool:
        """Allow a little more imbalance. False once that is at its limit."""
        before, self._slack = self._slack, min(self._slack + 0.1, MOST_SLACK)
        return self._slack > before

    @property
    def seed_weights(self) -> np.ndarray:
        """Each class's room, spread over its seeds that are not used up."""
        free = self._appeal * (self._seed_room > 0)
        return free * (self._class_room / np.bincount(self._labels, free).clip(min=1e-9))[self._labels]

    @property
    def kind_room(self) -> np.ndarray:
        return math.ceil(self._kind_share * self._slack) - self._by_kind

    @property
    def _class_room(self) -> np.ndarray:
        return math.ceil(self._class_share * self._slack) - self._by_class


def _even_share(capacities: np.ndarray, count: int) -> float:
    """What each class must give, when those with too few seeds give all that they have."""
    left = float(count)
    for place, capacity in enumerate(np.sort(capacities)[:-1]):
        if capacity >= (share := left / (len(capacities) - place)):
            return share
        left -= capacity
    return left
