"""Bound what a graph computes on a box of inputs, by backward linear relaxation.

The method is CROWN (Zhang et al., "Efficient neural network robustness certification with general
activation functions", 2018), with the rounding of the float32 model as a bounded error on every value.
"""

import math
import time
from dataclasses import replace
from functools import partial

import torch
from torch import Tensor

from .graph import Affine, Graph, Node, Relu, Unsupported

FLOAT32 = torch.finfo(torch.float32)
COEFFICIENTS_AT_ONCE = 2**23  # 64 MiB


class Bounds:
    """Bounds on every node for inputs from `lower` to `upper`. With `linear` off they are plain intervals.

    Raises `TimeoutError` once `time.monotonic()` passes `deadline`.
    """

    def __init__(
        self, graph: Graph, lower: Tensor, upper: Tensor, *, deadline: float = math.inf, linear: bool = True
    ) -> None:
        self._nodes, self._deadline, self._linear = graph.nodes, deadline, linear
        self._boxes = {graph.nodes[0]: (lower.double(), upper.double())}
        self._shifts: dict[Node, Tensor] = {}
        self._errors: dict[Node, Tensor] = {}
        for node in graph.nodes:
            self._check_time()
            if isinstance(node, Affine):
                self._bound_affine(node)
            elif isinstance(node, Relu):
                low, high = self._tighten(node.parent) if linear else self._boxes[node.parent]
                self._boxes[node] = low.relu(), high.relu()

    def margins(self, label: int, sign: int = 1) -> Tensor:
        """For each other class, a lower bound on `sign` times the lead of the logit of `label` over it."""
        logits = self._nodes[-1]
        low, high = (side.flatten() for side in self._boxes[logits])
        rows = sign * self._leads(label)
        least = rows.relu() @ low - (-rows).relu() @ high
        if self._linear:
            parts = rows.split(self._rows_at_once(logits))
            least = least.maximum(torch.cat([self._least(logits, part) for part in parts]))
        return least

    def slopes(self, label: int) -> tuple[Tensor, Tensor]:
        """(other classes, inputs): the centre and the radius of an interval for each lead's gradient."""
        leads = self._leads(label)
        pending = {self._nodes[-1]: (leads, torch.zeros_like(leads))}
        for node in self._nodes[:0:-1]:
            if node not in pending:
                continue
            centre, radius = pending.pop(node)
            if isinstance(node, Affine):
                radii = [each.abs() for each in _transposed(replace(node, apply=node.absolute), radius)]
                handed = list(zip(node.parents, _transposed(node, centre), radii, strict=True))
            else:
                assert isinstance(node, Relu)
                low, high = (side.flatten() for side in self._boxes[node.parent])
                # Where a ReLU may be off, the gradient may be 0 too.
                least = torch.where(low >= 0, centre - radius, (centre - radius).clamp(max=0)) * (high > 0)
                most = torch.where(low >= 0, centre + radius, (centre + radius).clamp(min=0)) * (high > 0)
                handed = [(node.parent, (least + most) / 2, (most - least) / 2)]
            for parent, centre, radius in handed:
                earlier = pending.get(parent, (0, 0))
                pending[parent] = earlier[0] + centre, earlier[1] + radius
        return pending[self._nodes[0]]

    def rounding(self) -> float:
        """How far float32 can move any logit from its value in real numbers."""
        drifts = {self._nodes[0]: torch.zeros_like(self._boxes[self._nodes[0]][0])}
        for node in self._nodes:
            if isinstance(node, Affine):
                given = [drifts[parent] for parent in node.parents]
                carried = node.absolute(*given) - node.absolute(*map(torch.zeros_like, given))
                drifts[node] = carried.abs() + self._errors[node].view(node.shape)
            elif isinstance(node, Relu):
                drifts[node] = drifts[node.parent]
        return float(drifts[self._nodes[-1]].max())

    def _leads(self, label: int) -> Tensor:
        width = self._nodes[-1].shape.numel()
        count = max(width, 2)
        others = torch.arange(count)[torch.arange(count) != label]
        rows = torch.zeros(count - 1, count, dtype=torch.float64).scatter_(1, others[:, None], -1.0)
        rows[:, label] = 1
        return rows[:, -width:]  # a lone logit is that of class 1, against 0

    def _bound_affine(self, node: Affine) -> None:
        boxes = [self._boxes[parent] for parent in node.parents]
        zeros = [torch.zeros_like(low) for low, _ in boxes]
        centre = node.apply(*((low + high) / 2 for low, high in boxes))
        spread = (node.absolute(*((high - low) / 2 for low, high in boxes)) - node.absolute(*zeros)).abs()
        size = node.absolute(*(high.maximum(-low) for low, high in boxes)).abs()
        if not (size < FLOAT32.max / 2).all():
            raise Unsupported("a value may be NaN or infinite")
        # Holds for a sum in any order. `eps` is twice the error of one rounding, and the spare half covers
        # the float64 arithmetic here.
        error = math.expm1(node.roundings * FLOAT32.eps) * size + node.roundings * FLOAT32.tiny
        self._shifts[node], self._errors[node] = node.apply(*zeros).flatten(), error.flatten()
        self._boxes[node] = centre - spread - error, centre + spread + error

    def _tighten(self, node: Node) -> tuple[Tensor, Tensor]:
        """Linear bounds where the interval leaves the sign open: a ReLU is exact everywhere else."""
        low, high = (side.flatten().clone() for side in self._boxes[node])
        unsettled = ((low < 0) & (high > 0)).nonzero()[:, 0]
        for chunk in unsettled.split(max(self._rows_at_once(node) // 2, 1)) if len(unsettled) else ():
            rows = low.new_zeros(len(chunk), len(low)).scatter_(1, chunk[:, None], 1.0)
            least, negated_most = self._least(node, torch.cat([rows, -rows])).chunk(2)
            low[chunk], high[chunk] = low[chunk].maximum(least), high[chunk].minimum(-negated_most)
        self._boxes[node] = low.view(node.shape), high.view(node.shape)
        return self._boxes[node]

    def _rows_at_once(self, target: Node) -> int:
        widest = max(node.shape.numel() for node in self._nodes[: self._nodes.index(target) + 1])
        return max(COEFFICIENTS_AT_ONCE // (8 * widest), 1)  # a step holds several such arrays

    def _least(self, target: Node, rows: Tensor) -> Tensor:
        """Lower bounds on `rows @ target`: each node is replaced by its parents until the input is left."""
        pending, least = {target: rows}, rows.new_zeros(len(rows))
        for node in reversed(self._nodes):
            if node not in pending:
                continue
            self._check_time()
            weights = pending.pop(node)
            if isinstance(node, Affine):
                least += weights @ self._shifts[node] - weights.abs() @ self._errors[node]
                handed = zip(node.parents, _transposed(node, weights), strict=True)
            elif isinstance(node, Relu):
                low, high = (side.flatten() for side in self._boxes[node.parent])
                # Above the ReLU lies its chord; below it 0 or the identity, whichever leaves less area.
                chord = torch.where((low < 0) & (high > 0), high / (high - low), (low >= 0).double())
                negative = weights.clamp(max=0)
                least += negative @ (chord * (-low).relu())
                handed = [(node.parent, negative * chord + weights.relu() * (high > -low))]
            else:
                low, high = (side.flatten() for side in self._boxes[node])
                least += weights.relu() @ low + weights.clamp(max=0) @ high
                handed = []
            for parent, share in handed:
                pending[parent] = pending[parent] + share if parent in pending else share
        if not least.isfinite().all():
            raise Unsupported("a value may be NaN or infinite")
        return least

    def _check_time(self) -> None:
        if time.monotonic() >= self._deadline:
            raise TimeoutError


def _transposed(node: Affine, weights: Tensor) -> list[Tensor]:
    """`weights` times the matrix of the map, for each parent. An affine map's gradient is that matrix."""
    with torch.enable_grad():
        zeros = [weights.new_zeros(parent.shape, requires_grad=True) for parent in node.parents]
        pull_back = partial(torch.autograd.grad, node.apply(*zeros).flatten(), zeros)
    return [share.reshape(len(weights), -1) for share in torch.vmap(pull_back)(weights)]
