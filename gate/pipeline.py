"""The served predictor, run under a seed: inputs in, class probabilities and served classes out."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from scipy.special import softmax
from torch import nn

from ..data import InputSet
from ..data.arrays import as_array
from ..data.classes import match_classes
from ..data.hashing import digest
from ..models.predictor import NO_CLASS, Outputs, Predictor
from ..mutation.seeding import seeded

SUM_TOLERANCE = 0.1  # a quantised softmax does not quite add up to 1


@dataclass(frozen=True)
class Served:
    """A class and its probability per input: `NO_CLASS` and 0 where the output is unusable."""

    classes: np.ndarray
    confidences: np.ndarray
    scores: np.ndarray | None = None  # the probability of every class

    @classmethod
    def of(cls, outputs: Outputs) -> "Served":
        served = outputs.scores[np.arange(len(outputs)), outputs.answers]
        confidences = np.where(outputs.answers == NO_CLASS, 0, served).round(5)  # as a baseline stores them
        return cls(outputs.answers, confidences, outputs.scores)

    def __getitem__(self, rows: np.ndarray) -> "Served":
        scores = None if self.scores is None else self.scores[rows]
        return Served(self.classes[rows], self.confidences[rows], scores)

    @property
    def usable(self) -> bool:
        return NO_CLASS not in self.classes

    def renumbered(self, own: Sequence[str] | None, wanted: Sequence[str] | None) -> "Served":
        """From the order of its `own` class names to another order of the same classes."""
        if (places := class_places(own, wanted)) is None:
            return self
        scores = None if self.scores is None else self.scores[:, np.argsort(places)]
        return Served(np.append(places, NO_CLASS)[self.classes], self.confidences, scores)


class ServedFunction(nn.Module):
    """The user's serving function, as the module that a predictor takes."""

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__()
        self.function = function

    def forward(self, batch: Any) -> torch.Tensor:
        outputs = self.function(batch.numpy() if isinstance(batch, torch.Tensor) else batch)
        return torch.from_numpy(np.array(as_array(outputs), float))


@dataclass(frozen=True, eq=False, kw_only=True)
class Pipeline(Predictor):
    returns: str
    samples: int
    seed: int

    def outputs(self, inputs: InputSet, run: int = 0) -> Outputs:
        """Probabilities: the median of one seeded run's samples. A row that is no distribution is NaN."""
        runs = [self.seeded_run(inputs, run_seed(self.seed, run, sample)) for sample in range(self.samples)]
        samples = [self._distribution(each.scores.astype(float)) for each in runs]
        median = np.median(samples, axis=0) + 1e-300  # the medians of all classes may be 0
        # Only a model that is not random on purpose has one answer of its own.
        answers = runs[0].answers if runs[0].served_apart and self.samples == 1 else median.argmax(1)
        usable = np.isfinite(median).all(1)
        return Outputs(median / median.sum(1, keepdims=True), np.where(usable, answers, NO_CLASS))

    def answers(self, outputs: Outputs, test: InputSet) -> Served:
        return Served.of(outputs)

    def served(self, inputs: InputSet) -> Served:
        return self.answers(self.outputs(inputs), inputs)

    def distance(self, first: Outputs, second: Outputs) -> np.ndarray:
        """From 0 to 1, for each input."""
        return total_variation(first.scores, second.scores)

    def seeded_run(self, inputs: InputSet, seed: int = 0) -> Outputs:
        """What the model returns."""
        if self.form == "onnx":
            self.network.reseed(seed)  # pyright: ignore[reportCallIssue]
        with seeded(seed):
            return self.predict(inputs)

    def _distribution(self, scores: np.ndarray) -> np.ndarray:
        one_for_two = scores.shape[1] == 1
        with np.errstate(invalid="ignore"):
            if self.returns == "logits":
                return softmax(np.hstack([np.zeros_like(scores), scores]) if one_for_two else scores, axis=1)
            scores = np.hstack([1 - scores, scores]) if one_for_two else scores
            proper = (scores >= 0).all(1) & (np.abs(scores.sum(1) - 1) <= SUM_TOLERANCE)
        return np.where(proper[:, None], scores, np.nan)


def class_places(own: Sequence[str] | None, wanted: Sequence[str] | None) -> np.ndarray | None:
    """The place of each class among the `wanted`, or None unless both name the same classes."""
    if not own or not wanted:
        return None
    places = match_classes(own, wanted)[0]
    return places if sorted(places) == list(range(len(wanted))) else None


def run_seed(seed: int, run: int, sample: int = 0) -> int:
    return int(digest(seed, run, sample)[:7], 16)


def total_variation(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Per input. An unusable output is as far away as can be."""
    return np.nan_to_num(np.abs(first - second).sum(1) / 2, nan=1)
