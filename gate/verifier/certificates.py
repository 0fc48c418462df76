"""Prove that no input within an L∞ radius changes the class, or find one that does."""

import time
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

import torch
from torch import Tensor, nn

from ...data.errors import InputError
from ...models.forward import evaluating, forward
from .bounds import FLOAT32, Bounds
from .graph import Graph, Unsupported, record

MARGIN = 1e-5  # a lead in the logits that a float32 softmax does not round to a tie
AGREEMENT = 1e-3  # between the graph and the model, relative to the largest output
ATTACK_STARTS, ATTACK_STEPS = 4, 10


@dataclass(frozen=True)
class Certificate:
    """The verdict on one input. A counterexample has that input's shape, (channels, height, width)."""

    status: Literal["certified", "falsified", "unknown"]
    reason: str | None = None
    counterexample: Tensor | None = None


def certify(
    model: nn.Module,
    inputs: Tensor,
    labels: Tensor,
    radius: float,
    *,
    seconds: float,
    probabilities: bool = False,
) -> list[Certificate]:
    """Whether `model`, in evaluation mode, gives each label on the whole ball around each input.

    `inputs` are NCHW in [0, 1], and the ball is clipped to that range. `seconds` is the limit per input.
    A lone output is a logit, unless a sigmoid gives it or `probabilities` is set.
    """
    with torch.inference_mode(False), torch.no_grad(), evaluating(model):
        images = inputs.detach().clone(memory_format=torch.contiguous_format).split(1)
        served = _Network(model, images[0], probabilities)
        pairs = zip(images, labels.tolist(), strict=True)
        return [_judge(served, image, label, radius, seconds) for image, label in pairs]


class _Network:
    """The real model, and its graph or the reason why it has none."""

    def __init__(self, model: nn.Module, image: Tensor, probabilities: bool) -> None:
        self._model = model
        try:
            self.graph: Graph | str = record(self.outputs, image)
        except Unsupported as error:
            self.graph = str(error)
        squashed = isinstance(self.graph, Graph) and self.graph.gives_probabilities
        if probabilities and isinstance(self.graph, Graph) and not squashed:
            self.graph = "the probabilities do not come from a final softmax or sigmoid"
        self._threshold = 0.5 if probabilities or squashed else 0.0

    def outputs(self, images: Tensor) -> Tensor:
        return forward(self._model, images.clone(), len(images))  # preprocessing may work in place

    def scores(self, images: Tensor) -> Tensor:
        outputs = self.outputs(images)
        lone = outputs.shape[1] == 1
        return torch.cat([torch.full_like(outputs, self._threshold), outputs], 1) if lone else outputs


def _judge(served: _Network, image: Tensor, label: int, radius: float, seconds: float) -> Certificate:
    started = time.monotonic()
    if not (image.isfinite().all() and served.outputs(image).isfinite().all()):
        return Certificate("unknown", "the input or the model's output is NaN or infinite")
    lower, upper = (image.double() - radius).clamp(min=0), (image.double() + radius).clamp(max=1)
    inner = _rounded_inwards(lower, image), _rounded_inwards(upper, image)
    for candidate in _candidates(served, image, label, *inner, deadline=started + seconds / 2):
        scores = served.scores(candidate)[0]
        if scores.isfinite().all() and (found := int(scores.argmax())) != label:
            where = "the input itself" if candidate is image else "the counterexample"
            return Certificate("falsified", f"{where} gets class {found}, not {label}", candidate[0].clone())
    if isinstance(served.graph, str):
        return Certificate("unknown", served.graph)
    if not _agrees(served, served.graph, [image, *inner]):
        return Certificate("unknown", "the model's outputs differ from those of its recorded operations")
    try:
        # One rounding wider, so that (pixel + 1) / 255 is inside a radius of 1 / 255.
        box = (lower - FLOAT32.eps).clamp(min=0), (upper + FLOAT32.eps).clamp(max=1)
        margin = float(Bounds(served.graph, *box, deadline=started + seconds).margins(label).min())
    except TimeoutError:
        return Certificate("unknown", f"timed out after {seconds:g} s")
    except Unsupported as error:
        return Certificate("unknown", str(error))
    if margin > MARGIN:
        return Certificate("certified")
    return Certificate("unknown", f"the bounds are too loose: the label's lead is at least {margin:.3g}")


def _rounded_inwards(edge: Tensor, image: Tensor) -> Tensor:
    rounded = edge.to(image.dtype)
    outside = (rounded.double() - image).abs() > (edge - image).abs()
    return torch.where(outside, rounded.nextafter(image), rounded)


def _agrees(served: _Network, graph: Graph, images: list[Tensor]) -> bool:
    """A net for what recording cannot see, such as state kept in Python or a generator of the model's own."""
    if not torch.equal(served.outputs(images[0]), served.outputs(images[0])):
        return False
    pairs = ((served.outputs(image)[0], graph(image)) for image in images)
    return all((real - ours).abs().max() <= AGREEMENT * (1 + ours.abs().max()) for real, ours in pairs)


def _candidates(
    served: _Network, image: Tensor, label: int, lower: Tensor, upper: Tensor, deadline: float
) -> Iterator[Tensor]:
    """The input, then the ends of projected gradient ascents from it and from random corners."""
    yield image
    generator = torch.Generator().manual_seed(0)

    def noise() -> Tensor:
        return torch.randn(image.shape, generator=generator).to(image)

    for start in range(ATTACK_STARTS):
        point = torch.where(noise() < 0, lower, upper) if start else image
        for _ in range(ATTACK_STEPS):
            if time.monotonic() >= deadline:
                return
            with torch.enable_grad():
                point = point.detach().requires_grad_()
                try:
                    scores = served.scores(point)[0]
                    loss = torch.cat([scores[:label], scores[label + 1 :]]).max() - scores[label]
                    if loss >= 0:
                        break
                    slope = torch.autograd.grad(loss, point)[0].nan_to_num()
                except (RuntimeError, InputError):  # no gradient, as in a quantised model
                    break
            slope = torch.where(slope == 0, noise(), slope)  # wander off where the ReLUs are dead
            point = (point + slope.sign() * (upper - lower) / 4).clamp(lower, upper)
        yield point.detach()
