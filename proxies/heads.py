"""Small heads, refitted on a model's features with planted faults: cheap stand-ins for its mutants."""

from dataclasses import dataclass, replace

import numpy as np
import torch
from torch.nn import functional

from ..data import Trace
from ..data.errors import UndefinedError
from ..data.progress import progress_bar
from .projections import projection
from .rows import chunks
from .training import Training

WIDTH, BATCH, LEARNING_RATE = 64, 64, 5e-3
STEPS, STEPS_PER_CLASS, FEWEST_STEPS, MOST_EPOCHS = 450, 8, 60, 4
# Many classes take longer, even on little data.
FEW_CLASSES, STEPS_PER_FURTHER_CLASS, MOST_STEPS = 50, 4, 4000
SMOOTHING = 0.7  # the deviation, in logits, that a head's margin is taken to have from seed to seed
TRIVIAL_BELOW = 0.8  # of the model's own accuracy, as for real mutants
MOST_FEATURES = 2**16
_CHECKED_ROWS = 2000


@dataclass(frozen=True)
class HeadFault:
    """Shares of the data and of the capacity that a head gets, after the mutation operators."""

    rows: float = 1
    rarer_classes: float = 1
    changed_labels: float = 0
    overlap: float = 0  # of the largest class, labelled as the second largest
    units: float = 1
    start_scale: float = 1
    features: float = 1  # a retrained backbone would find other features; hiding some stands in for that


FAULTS = tuple(
    replace(fault, features=share)
    for fault in (
        *(HeadFault(), HeadFault(rows=0.4), HeadFault(rows=0.25), HeadFault(rows=0.1)),
        *(HeadFault(rarer_classes=0.2), HeadFault(rarer_classes=0.05), HeadFault(overlap=1 / 3)),
        *(HeadFault(changed_labels=0.2), HeadFault(changed_labels=0.5)),
        *(HeadFault(units=0.5), HeadFault(units=0.25), HeadFault(start_scale=6)),
    )
    for share in (0.8, 0.35)
)
FEWEST_HEADS = len(FAULTS) // 4


class Heads:
    """One head per fault, each with one hidden layer. They are trained side by side, as batched products."""

    def __init__(self, training: Training) -> None:
        train, self._device = training.trace, training.device
        features = _features_of(train)
        self.classes = np.unique(train.labels)
        if len(self.classes) < 2:
            raise UndefinedError("The training set has only one class.")
        if features.shape[1] > MOST_FEATURES:
            raise UndefinedError(
                f"There are {features.shape[1]:,} features, and the limit is {MOST_FEATURES:,}. "
                "Name a narrower layer with --features."
            )
        self._outputs = np.full(train.class_count, -1)  # for each of the model's classes
        self._outputs[self.classes] = np.arange(len(self.classes))
        self._centre = features.mean(axis=0, dtype=np.float64)
        squares = sum(np.square(features[part] - self._centre).sum() for part in chunks(*features.shape))
        self._spread = float(np.sqrt(squares / features.size))
        if not self._spread:
            raise UndefinedError("The features are the same for every training input.")
        # Sorted by content, so that the order of the training inputs plays no part.
        order = np.lexsort((projection(features, np.random.default_rng(0)), train.labels))
        # The caller may have switched gradients off, or lower precision on.
        with torch.inference_mode(False), torch.enable_grad(), torch.autocast("cpu", enabled=False):
            self._train(features, order, self._outputs[train.labels[order]])
        self._leave_out_trivial(train.take(order[:: len(order) // _CHECKED_ROWS + 1]))

    def flips(self, pool: Trace) -> np.ndarray:
        """(inputs, heads): the chance that a head with that fault predicts differently from the model."""
        margins = self._margins(_features_of(pool), pool.predictions)
        return torch.special.ndtr(margins / -SMOOTHING).numpy()

    def _scaled(self, features: np.ndarray) -> torch.Tensor:
        """In the features' own precision."""
        centred = torch.from_numpy(features - self._centre.astype(features.dtype))
        return centred.div_(self._spread).to(self._device)

    def _train(self, features: np.ndarray, order: np.ndarray, labels: np.ndarray) -> None:
        rng, count, width = np.random.default_rng(1), len(FAULTS), features.shape[1]
        steps = max(STEPS, STEPS_PER_CLASS * len(self.classes))
        fewest = max(FEWEST_STEPS, STEPS_PER_FURTHER_CLASS * (len(self.classes) - FEW_CLASSES))
        steps = min(steps, max(fewest, MOST_EPOCHS * len(order) // BATCH), MOST_STEPS)
        rows, targets = np.stack([_batches(fault, labels, steps, rng) for fault in FAULTS], axis=2)

        def tensor(values: object) -> torch.Tensor:
            return torch.as_tensor(np.array(values), dtype=torch.float32, device=self._device)

        def start(inputs: int, outputs: int) -> torch.Tensor:
            return tensor(rng.standard_normal((count, inputs, outputs), np.float32)) * 0.6 / inputs**0.5

        seen = tensor([[rng.permutation(width) < fault.features * width] for fault in FAULTS])
        units = tensor([[np.arange(WIDTH) < fault.units * WIDTH] for fault in FAULTS])
        first = start(width, WIDTH) * tensor([[[fault.start_scale]] for fault in FAULTS]) * seen.mT
        last = start(WIDTH, len(self.classes)) * units.mT
        weights = [first, torch.zeros_like(first[:, :1]), last, torch.zeros_like(last[:, :1])]
        _, first_bias, _, last_bias = (values.requires_grad_() for values in weights)
        optimiser = torch.optim.Adam(weights, fused=True)
        with progress_bar("Fitting the forecast's heads", steps) as progress:
            for step in range(steps):
                done = (step + 0.5) / steps
                optimiser.param_groups[0]["lr"] = LEARNING_RATE * min(done / 0.2, (1 - done) / 0.8)
                inputs = self._scaled(features.take(order[rows[step]], axis=0)).float().mul_(seen)
                logits = last_bias.baddbmm(first_bias.baddbmm(inputs, first).relu() * units, last)
                optimiser.zero_grad()
                wanted = torch.from_numpy(targets[step]).to(self._device)
                functional.cross_entropy(logits.flatten(0, 1), wanted.flatten()).backward()
                optimiser.step()
                progress.update()
        self._weights = [values.detach().double() for values in weights]  # so that batching changes nothing

    def _leave_out_trivial(self, train: Trace) -> None:
        accuracies = (self._margins(_features_of(train), train.labels) > 0).double().mean(0)
        own = (train.predictions == train.labels).mean()
        kept = accuracies >= TRIVIAL_BELOW * own
        # With few inputs a class, the model has learnt them by heart, which no head with a fault can.
        if kept.sum() < FEWEST_HEADS and kept[0]:
            kept = accuracies >= accuracies.topk(FEWEST_HEADS).values[-1]
        if kept.sum() < FEWEST_HEADS:
            raise UndefinedError(
                f"Heads refitted on the features get {accuracies.median():.0%} of the training set right and "
                f"the model {own:.0%}, so they cannot stand in for it. Name a later layer with --features."
            )
        self._weights = [values[kept.to(self._device)] for values in self._weights]
        if own < TRIVIAL_BELOW * accuracies.median():
            raise UndefinedError(
                f"The forecast's heads get {accuracies.median():.0%} of the training set "
                f"right and the model only {own:.0%}, as if it had been trained on other data."
            )

    def _margins(self, features: np.ndarray, classes: np.ndarray) -> torch.Tensor:
        """(inputs, heads): by how much each head prefers an input's given class to any other."""
        first, first_bias, last, last_bias = self._weights
        outputs = torch.from_numpy(self._outputs[classes])
        # Small results that were kept between the large passing ones would fragment the heap.
        margins = torch.empty(len(features), len(first), dtype=torch.float64)
        widest = max(features.shape[1], len(first) * max(WIDTH, len(self.classes)))
        for part in chunks(len(features), widest, cells=1 << 20):
            inputs = self._scaled(features[part].astype(np.float64)).expand(len(first), -1, -1)
            logits = last_bias.baddbmm(first_bias.baddbmm(inputs, first).relu_(), last)
            given = outputs[part].clamp(min=0).to(self._device).expand(len(logits), -1)[..., None]
            own = logits.gather(2, given)[..., 0]
            margins[part] = (own - logits.scatter_(2, given, -torch.inf).amax(2)).T.cpu()
        return margins.masked_fill_(outputs[:, None] < 0, -torch.inf)


def _batches(fault: HeadFault, labels: np.ndarray, steps: int, rng: np.random.Generator) -> np.ndarray:
    """(2, steps, batch): the rows that one head is trained on, and the labels that it is given."""
    largest_first = np.argsort(-np.bincount(labels), kind="stable")
    classes = len(largest_first)
    rarer = np.isin(labels, largest_first[-(classes // 2) :])
    chances = fault.rows * np.where(rarer, fault.rarer_classes, 1)
    luck = rng.random(len(labels)) / chances
    rows = rng.choice(np.flatnonzero(luck <= max(1, luck.min())), (steps, BATCH))
    shifts = rng.integers(1, classes, len(labels)) * (rng.random(len(labels)) < fault.changed_labels)
    targets = (labels[rows] + shifts[rows]) % classes
    targets[(targets == largest_first[0]) & (rng.random(rows.shape) < fault.overlap)] = largest_first[1]
    return np.stack([rows, targets])


def _features_of(trace: Trace) -> np.ndarray:
    assert trace.features is not None, "a proxy only sees traces that have the parts it reads"
    return trace.features
