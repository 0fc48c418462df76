"""The artifact with its preprocessing: pixels in, class probabilities out."""

import hashlib
import math
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import nn

from ..data.hashing import digest
from ..models import Preprocessing, load_model
from ..models.forward import forward, per_class
from ..models.loading import load_callable
from ..models.onnx_network import OnnxNetwork
from ..models.training import NO_CLASS
from ..mutation.instances import CPU, seeded
from .settings import Settings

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
    settings: Settings
    preprocessing: Preprocessing
    network: nn.Module
    fault: Callable[[np.ndarray], np.ndarray] = np.asarray  # what a mutant does to the pixels first

    def probabilities(self, pixels: np.ndarray, run: int = 0) -> np.ndarray:
        """The median of the samples of one seeded run. A row that is no distribution is NaN."""
        seeds = [digest(self.settings.seed, run, n) for n in range(self.settings.repeatability.samples)]
        samples = [self._distribution(self.scores(pixels, int(seed[:7], 16))) for seed in seeds]
        median = np.median(samples, axis=0) + 1e-300  # the medians of all classes may be 0
        return median / median.sum(1, keepdims=True)

    def scores(self, pixels: np.ndarray, seed: int = 0) -> torch.Tensor:
        """What the model returns, one row per image."""
        parts = []
        if isinstance(self.network, OnnxNetwork):
            self.network.reseed(seed)
        with seeded(seed), torch.no_grad():
            for batch in np.array_split(pixels, math.ceil(len(pixels) / self.settings.artifact.batch_size)):
                ready = self.preprocessing.of_batch(self.fault(batch).copy(), CPU)
                parts.append(forward(self.network, ready, len(batch)).double())
        return torch.cat(parts)

    def _distribution(self, scores: torch.Tensor) -> np.ndarray:
        if self.settings.artifact.returns == "logits":
            return per_class(scores).softmax(1).numpy()
        if scores.shape[1] == 1:  # one output for two classes
            scores = torch.cat([1 - scores, scores], dim=1)
        proper = (scores >= 0).all(1) & ((scores.sum(1) - 1).abs() <= SUM_TOLERANCE)
        return scores.where(proper[:, None], torch.nan).numpy()


def load_pipeline(settings: Settings) -> Pipeline:
    artifact, steps = settings.artifact, settings.preprocessing
    if artifact.onnx:
        network = OnnxNetwork(Path(artifact.onnx), artifact.output)
    else:
        with seeded(settings.seed):
            network = load_model(artifact.model or "", artifact.weights).cpu()
        with suppress(NotImplementedError):  # an exported model has its mode built in
            network.eval()
    if steps.function:
        preprocessing = Preprocessing(function=load_callable(steps.function), identity=steps.function)
    else:
        described = steps.model_dump(exclude={"function", "channels"})
        preprocessing = Preprocessing(bgr=steps.channels == "bgr", **described)
    return Pipeline(settings, preprocessing, network)


def identify(pipeline: Pipeline) -> dict[str, Any]:
    """`sha256` covers the weights, or the ONNX file followed by its external data."""
    artifact, steps, network = pipeline.settings.artifact, pipeline.settings.preprocessing, pipeline.network
    files = network.files if isinstance(network, OnnxNetwork) else [Path(artifact.weights or "")]
    specs = {"model": artifact.model, "preprocessing": steps.function}
    return {
        "kind": "ONNX" if artifact.onnx else "PyTorch",
        "files": [str(file) for file in files],
        "sha256": _sha256(files),
        "code": {role: _code_identity(spec) for role, spec in specs.items() if spec},
        "preprocessing": steps.model_dump(exclude={"function"}),
    }


def _code_identity(spec: str) -> str:
    location, _, name = spec.rpartition(":")
    return f"{_sha256([Path(location)])}:{name}" if location.endswith(".py") else spec


def _sha256(files: list[Path]) -> str:
    hashed = hashlib.sha256()
    for file in files:
        with file.open("rb") as stream:
            hashlib.file_digest(stream, lambda: hashed)
    return hashed.hexdigest()
