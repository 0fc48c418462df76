"""Prove a claim about a class's score for every row in a box, by halving it, or find a row that breaks it."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np
import torch

from .bounds import Bounds
from .graph import Graph, Unsupported

Scores = Callable[[np.ndarray], np.ndarray]  # from rows to the served probabilities
FIRST_TRIES, LATER_TRIES = 4000, 32
LEAST_FALL = 1e-5  # of a score; float32 rounding can cause a smaller one
MOST_PROVEN_FALL = 1e-6  # in the logits, across the box
MOST_ROUNDING = 0.01  # of a score; beyond it, the slopes say too little about what is served
AGREEMENT = 1e-3


@dataclass(frozen=True)
class Claim:
    """`sign` times the score of `label` never falls along `column` or, without one, never exceeds `limit`."""

    names: list[str]
    lower: np.ndarray
    upper: np.ndarray
    whole: np.ndarray  # which columns the model takes as whole numbers
    label: int
    sign: int
    seconds: float
    column: int | None = None
    limit: float = 0


class Proof(NamedTuple):
    status: Literal["proven", "falsified", "unknown"]
    reason: str = ""
    rows: np.ndarray | None = None  # the counterexample: one row, or a pair
    rounding: float = 0  # how far float32 could move a monotonic score the wrong way


def prove(claim: Claim, scores: Scores, graph: Graph | str) -> Proof:
    """`graph` gives the logits, or says why there is none. Counterexamples come from `scores` alone."""
    deadline, rng = time.monotonic() + claim.seconds, np.random.default_rng(0)
    if (rows := _attack(claim, scores, claim.lower, claim.upper, FIRST_TRIES, rng)) is not None:
        return Proof("falsified", rows=rows)
    if isinstance(graph, str):
        return Proof("unknown", graph)
    tried = _drawn(claim, claim.lower, claim.upper, LATER_TRIES, rng)
    logits = torch.stack([Graph(graph.nodes)(torch.from_numpy(row[None])) for row in tried])
    logits = torch.cat([0 * logits, logits], 1) if logits.shape[1] == 1 else logits
    if not np.allclose(logits.softmax(1).numpy(), scores(tried), atol=AGREEMENT):
        return Proof("unknown", "the served outputs differ from those of the recorded operations")
    boxes, rounding = [(claim.lower, claim.upper)], 0.0
    try:
        while boxes:
            lower, upper = boxes.pop()
            bounds = Bounds(graph, *_widened(lower, upper), deadline=deadline)
            if _holds(claim, bounds):
                if claim.column is not None:  # a score moves by half as much as the logits, at two rows
                    rounding = max(rounding, bounds.rounding())
                continue
            if (rows := _attack(claim, scores, lower, upper, LATER_TRIES, rng)) is not None:
                return Proof("falsified", rows=rows)
            centre, radius = bounds.slopes(claim.label)
            effects = (centre.abs() + radius).amax(0).numpy() * (upper - lower)
            widest = np.arange(len(lower)) == effects.argmax()
            middle = (lower + upper) / 2
            boxes += [(lower, np.where(widest, middle, upper)), (np.where(widest, middle, lower), upper)]
    except TimeoutError:
        return Proof("unknown", f"timed out after {claim.seconds:g} s")
    except Unsupported as error:
        return Proof("unknown", str(error))
    if rounding > MOST_ROUNDING:
        return Proof("unknown", f"float32 rounding could turn the score by {min(rounding, 1):.2g}")
    return Proof("proven", rounding=rounding)


def _widened(lower: np.ndarray, upper: np.ndarray) -> tuple[torch.Tensor, torch.Tensor]:
    """By the rounding of a row to float32."""
    slack = np.finfo(np.float32).eps * np.maximum(-lower, upper)
    return torch.from_numpy(lower - slack)[None], torch.from_numpy(upper + slack)[None]


def _holds(claim: Claim, bounds: Bounds) -> bool:
    if claim.column is None:
        # The score is 1 / (1 + Σ exp(−lead)), which rises with every lead.
        leads = -claim.sign * bounds.margins(claim.label, -claim.sign)
        return claim.sign / (1 + float((-leads).exp().sum())) <= claim.limit - LEAST_FALL
    centre, radius = (each[:, claim.column] for each in bounds.slopes(claim.label))
    width = (claim.upper - claim.lower)[claim.column]
    return bool(((claim.sign * centre - radius) * width >= -MOST_PROVEN_FALL).all())


def _attack(
    claim: Claim, scores: Scores, lower: np.ndarray, upper: np.ndarray, count: int, rng: np.random.Generator
) -> np.ndarray | None:
    rows = _drawn(claim, lower, upper, count, rng)[None]
    if claim.column is not None:
        other = _drawn(claim, lower, upper, count, rng)[:, claim.column]
        rows = rows.repeat(2, axis=0)
        rows[..., claim.column] = np.sort([rows[0, :, claim.column], other], axis=0)
    found = np.stack([claim.sign * scores(each)[:, claim.label] for each in rows])
    excess = found[0] - (claim.limit if claim.column is None else found[1] + LEAST_FALL)
    excess = np.nan_to_num(excess, nan=np.inf)
    return rows[:, excess.argmax()] if excess.max() > 0 else None


def _drawn(
    claim: Claim, lower: np.ndarray, upper: np.ndarray, count: int, rng: np.random.Generator
) -> np.ndarray:
    """Many lie on the faces and corners, where a piecewise linear function has its extremes."""
    rows = lower + (upper - lower) * rng.uniform(-0.25, 1.25, (count, len(lower))).clip(0, 1)
    return np.where(claim.whole, rows.round().clip(np.ceil(claim.lower), np.floor(claim.upper)), rows)
