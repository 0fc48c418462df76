"""Small networks of the validity check's own, which score how natural an image is and what it shows."""

import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from ...data import ImageSet
from ...models.devices import model_input, to_device
from ...models.predictor import Predictor
from .distortions import Distortions

JUDGES = 2
SIDES = (16, 32)  # images are resized to a square in this range
BATCH, SPOILT_PER_BATCH = 54, 10
EPOCHS, FEWEST_STEPS, MOST_STEPS = 8, 140, 2500
PIXELS_AT_ONCE = 2**18


class Judges(nn.Module):
    """Each gives one logit per class, and a last one for "like the training data"."""

    def __init__(self, shape: tuple[int, ...], class_count: int) -> None:
        super().__init__()
        self.side = int(np.clip(max(shape[:2]), *SIDES))
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(0)
            self.networks = nn.ModuleList(
                _network(shape[2], self.side, class_count + 1) for _ in range(JUDGES)
            )
        self.to(memory_format=torch.channels_last).eval()  # pyright: ignore[reportCallIssue]

    @property
    def device(self) -> torch.device:
        return next(self.parameters()).device

    def learn(self, images: np.ndarray, labels: np.ndarray) -> None:
        """Train each judge on one thread, so that the weights do not depend on the number of cores."""
        pixels = torch.cat(
            [resized(part, self.side, self.device).mul(255).round().byte() for part in in_chunks(images)]
        )
        targets = to_device(labels, self.device)
        threads, stop = torch.get_num_threads(), threading.Event()
        with ThreadPoolExecutor(min(JUDGES, threads)) as pool:
            try:
                torch.set_num_threads(1)
                jobs = [
                    pool.submit(_teach, network, _optimiser(network), pixels, targets, seed, stop)
                    for seed, network in enumerate(self.networks)
                ]
                for job in jobs:
                    job.result()
            finally:
                stop.set()
                torch.set_num_threads(threads)

    def forward(self, batch: Tensor) -> Tensor:
        batch = _standardised(_square(batch, self.side))
        return torch.stack([network(batch) for network in self.networks]).mean(0)

    def scores(self, images: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Per image, the log-odds that it is like the training data, and that it shows each class."""
        found = Predictor(self, device=self.device).predict(ImageSet(images, None))
        outputs = torch.from_numpy(found.scores).double()
        return outputs[:, -1].numpy(), outputs[:, :-1].softmax(1).logit(eps=1e-15).numpy()


def in_chunks(images: np.ndarray) -> list[np.ndarray]:
    step = max(1, PIXELS_AT_ONCE // max(images.shape[1] * images.shape[2], SIDES[0] ** 2))
    return np.split(images, range(step, len(images), step))


def resized(images: np.ndarray, side: int, device: torch.device) -> Tensor:
    return _square(model_input(to_device(images, device)), side)


def _square(batch: Tensor, side: int) -> Tensor:
    if batch.shape[2:] == (side, side):
        return batch
    return F.interpolate(batch, (side, side), mode="bilinear", antialias=True)


def _standardised(batch: Tensor) -> Tensor:
    """People see through a change of light, so the judges are not shown it."""
    centred = batch - batch.mean((1, 2, 3), keepdim=True)
    scaled = centred / (centred.square().mean((1, 2, 3), keepdim=True).sqrt() + 0.01)
    return torch.empty(scaled.shape, device=batch.device, memory_format=torch.channels_last).copy_(scaled)


def _network(channels: int, side: int, outputs: int) -> nn.Module:
    def block(before: int, after: int, stride: int) -> list[nn.Module]:
        convolution = nn.Conv2d(before, after, 3, stride, 1, bias=False)
        return [convolution, nn.BatchNorm2d(after), nn.ReLU(inplace=True)]

    return nn.Sequential(
        nn.Conv2d(channels, 16, 5, 2, 2),
        nn.ReLU(inplace=True),
        *block(16, 32, 2),
        *block(32, 48, 2),
        *block(48, 48, 1),
        nn.Flatten(),
        nn.Linear(48 * ((side + 7) // 8) ** 2, 128),
        nn.BatchNorm1d(128),
        nn.ReLU(),
        nn.Linear(128, outputs),
    )


def _optimiser(network: nn.Module) -> torch.optim.Optimizer:
    """Call it on the main thread: the first optimiser imports a large part of torch."""
    return torch.optim.AdamW(network.parameters(), weight_decay=0.05, fused=True)


def _teach(
    network: nn.Module,
    optimiser: torch.optim.Optimizer,
    pixels: Tensor,
    labels: Tensor,
    seed: int,
    stop: threading.Event,
) -> None:
    device = pixels.device
    distort = Distortions(seed, device)
    steps = int(np.clip(EPOCHS * len(pixels) // BATCH, FEWEST_STEPS, MOST_STEPS))
    size = BATCH + SPOILT_PER_BATCH
    rng = np.random.default_rng(seed)
    order = np.concatenate([rng.permutation(len(pixels)) for _ in range(steps * size // len(pixels) + 1)])
    natural = (torch.arange(size, device=device) < BATCH).float()
    network.train()
    for step, rows in enumerate(to_device(order, device).split(size)[:steps]):
        if stop.is_set():  # Ctrl-C reaches only the main thread
            break
        progress = (step + 0.5) / steps
        optimiser.param_groups[0]["lr"] = 6e-3 * min(progress / 0.1, (1 - progress) / 0.9)
        outputs = network(_standardised(distort(pixels[rows] / 255, BATCH)))
        loss = F.cross_entropy(outputs[:BATCH, :-1], labels[rows[:BATCH]])
        loss = loss + F.binary_cross_entropy_with_logits(outputs[:, -1], natural)
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
    network.eval()
