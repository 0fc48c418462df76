"""The artifact with its preprocessing: inputs in, class probabilities out."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby
from typing import Any

import numpy as np
import torch
from torch import nn

from ..data import InputSet
from ..data.hashing import digest
from ..data.input_set import select
from ..models import Preprocessing
from ..models.forward import forward, per_class
from ..models.onnx_model import OnnxModel
from ..models.training import NO_CLASS
from ..mutation.instances import CPU
from ..mutation.seeding import seeded

SUM_TOLERANCE = 0.1  # a quantised softmax does not quite add up to 1


@dataclass(frozen=True)
class Answers:
    """A class and its probability per input: `NO_CLASS` and 0 where the output is unusable."""

    classes: np.ndarray
    confidences: np.ndarray

    @classmethod
    def of(cls, probabilities: np.ndarray) -> "Answers":
        usable = np.isfinite(probabilities).all(1)
        confidences = np.where(usable, probabilities.max(1), 0).round(5)  # as a baseline stores them
        return cls(np.where(usable, probabilities.argmax(1), NO_CLASS), confidences)


@dataclass(frozen=True)
class Pipeline:
    network: nn.Module
    preprocessing: Preprocessing
    returns: str
    batch_size: int
    samples: int
    seed: int

    def outputs(self, inputs: InputSet, run: int = 0) -> np.ndarray:
        """Probabilities: the median of one seeded run's samples. A row that is no distribution is NaN."""
        seeds = [run_seed(self.seed, run, sample) for sample in range(self.samples)]
        samples = [self._distribution(self.scores(inputs, seed)) for seed in seeds]
        median = np.median(samples, axis=0) + 1e-300  # the medians of all classes may be 0
        return median / median.sum(1, keepdims=True)

    def answers(self, outputs: np.ndarray, test: InputSet) -> Answers:
        return Answers.of(outputs)

    def distance(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        """From 0 to 1, for each input."""
        return total_variation(first, second)

    def scores(self, inputs: InputSet, seed: int = 0) -> torch.Tensor:
        """What the model returns, one row per input."""
        parts = []
        if isinstance(self.network, OnnxModel):
            self.network.reseed(seed)
        with seeded(seed), torch.no_grad():
            for batch in even_batches(inputs, self.batch_size):
                ready = self.preprocessing.of_batch(batch, CPU)
                parts.append(forward(self.network, ready, len(batch)).double())
        return torch.cat(parts)

    def _distribution(self, scores: torch.Tensor) -> np.ndarray:
        if self.returns == "logits":
            return per_class(scores).softmax(1).numpy()
        if scores.shape[1] == 1:  # one output for two classes
            scores = torch.cat([1 - scores, scores], dim=1)
        proper = (scores >= 0).all(1) & ((scores.sum(1) - 1).abs() <= SUM_TOLERANCE)
        return scores.where(proper[:, None], torch.nan).numpy()


def run_seed(seed: int, run: int, sample: int = 0) -> int:
    return int(digest(seed, run, sample)[:7], 16)


def even_batches(inputs: InputSet, size: int) -> Iterator[Any]:
    """Copies, in batches that never vary: a dynamically quantised model's outputs depend on the batch."""
    for rows in np.array_split(np.arange(len(inputs)), math.ceil(len(inputs) / size)):
        batch = select(inputs.inputs, rows)
        if isinstance(batch, list) and inputs.kind in ("image", "tensor"):
            yield from (np.stack(list(alike)) for _, alike in groupby(batch, lambda x: (x.shape, x.dtype)))
        else:
            yield batch


def total_variation(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Per input. An unusable output is as far away as can be."""
    return np.nan_to_num(np.abs(first - second).sum(1) / 2, nan=1)
