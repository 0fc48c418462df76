"""The share of test images whose class is proven to hold within a radius."""

import numpy as np
import torch

from ...data import InputSet
from ...models.devices import model_input
from ...models.onnx_model import OnnxModel
from ..pipeline import Pipeline, Served
from ..results import ROUNDING, Check
from ..settings import Certificates
from ..verifier.certificates import certify

STATUSES = ("certified", "falsified", "unknown")


class _Preprocessed(torch.nn.Module):
    def __init__(self, pipeline: Pipeline) -> None:
        super().__init__()
        self.steps, self.network = pipeline.preprocessing.of_tensor, pipeline.network

    def forward(self, images: torch.Tensor) -> torch.Tensor:
        return self.network(self.steps(images))


def why_not_certifiable(pipeline: Pipeline, kind: str) -> str | None:
    if kind != "image":
        return f"a radius is for images, and these are {kind}s"
    if isinstance(pipeline.network, OnnxModel):
        return "bounds are propagated through a float PyTorch model, and this is an ONNX file"
    if pipeline.preprocessing.function or pipeline.preprocessing.transform:
        return "bounds cannot be propagated through preprocessing.function or an image processor"
    return "the model is stochastic" if pipeline.samples > 1 else None


def check_certificates(
    settings: Certificates, pipeline: Pipeline, test: InputSet, answers: Served
) -> tuple[Check, dict[int, np.ndarray]]:
    """The check, and the counterexamples by row."""
    if reason := why_not_certifiable(pipeline, test.kind):
        return Check("certificates", False, f"Cannot run: {reason}."), {}
    if answers.classes.min() < 0:
        return Check("certificates", False, "Some outputs are unusable.", blocked=True), {}
    # At random, since the first images of class folders are all of one class.
    rows = np.sort(np.random.default_rng(pipeline.seed).permutation(len(test))[: settings.inputs])
    inputs = model_input(torch.from_numpy(test.inputs[rows]))
    classes = torch.from_numpy(answers.classes[rows])
    probabilities = pipeline.returns == "probabilities"
    results = certify(
        _Preprocessed(pipeline),
        inputs,
        classes,
        settings.radius,
        seconds=settings.seconds,
        probabilities=probabilities,
    )
    found = dict(zip(rows.tolist(), results, strict=True))

    counts = {status: sum(each.status == status for each in results) for status in STATUSES}
    message = (
        f"At radius {settings.radius:g}, {', '.join(f'{count} {name}' for name, count in counts.items())}; "
        f"{settings.min_share:.0%} of the {len(rows)} images must be certified."
    )
    passed = counts["certified"] / len(rows) >= settings.min_share - ROUNDING
    if not passed and (reasons := [each.reason for each in results if each.status == "unknown"]):
        message += f" Most often unknown because: {max(reasons, key=reasons.count)}"
    table = [{"image": row, "status": each.status, "reason": each.reason} for row, each in found.items()]
    counterexamples = {
        row: each.counterexample.numpy() for row, each in found.items() if each.counterexample is not None
    }
    return Check("certificates", passed, message, table), counterexamples
