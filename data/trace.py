"""What a model did on a set of inputs: one row per input."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from .arrays import as_array, as_labels
from .errors import InputError


class Trace:
    """Logits, true labels and, optionally, latent vectors, neurons by layer, and features.

    Takes arrays or tensors. Without `latent`, the logits are the latent vectors. `missing` maps the name of
    a part to the reason why it could not be traced; proxies that need the part repeat the reason.
    `predictions` are the classes that the model serves. They are what is judged, and by default they are
    those with the highest logits.
    """

    def __init__(
        self,
        logits: Any,
        labels: Any,
        latent: Any = None,
        neurons: Mapping[str, Any] | None = None,
        features: Any = None,
        *,
        missing: Mapping[str, str] | None = None,
        predictions: Any = None,
    ) -> None:
        self.logits = _as_table("logits", logits)
        count, classes = self.logits.shape
        if classes < 2:
            raise InputError("Logits need one column per class. For a single logit z, pass columns 0 and z.")
        self.labels = as_labels(labels, count)
        if count and self.labels.max() >= classes:
            raise InputError(
                f"The model has no output for label {self.labels.max()}: its outputs are 0 to {classes - 1}."
            )
        self.latent = self.logits if latent is None else _as_table("latent", latent, count)
        self.neurons = {
            layer: _as_table(f"layer {layer}", values, count) for layer, values in (neurons or {}).items()
        }
        self.features = None if features is None else _as_table("features", features, count)
        self.missing = dict(missing or {})
        self.served = None if predictions is None else as_labels(predictions, count)
        if self.served is not None and self.served.max(initial=0) >= classes:
            raise InputError(f"The prediction {self.served.max()} is none of the classes 0 to {classes - 1}.")

    @classmethod
    def of_predictions(cls, predictions: Any, labels: Any, class_count: int, features: Any = None) -> "Trace":
        """Return the trace of a model that gives only classes. Its logits are all 0, and take no memory."""
        reason = "It needs the model's scores: prob_CLASS or logit_CLASS columns."
        logits = np.broadcast_to(np.float32(0), (len(predictions), class_count))
        missing = {"scores": reason, "latent": reason}
        return cls(logits, labels, features=features, missing=missing, predictions=predictions)

    @property
    def has_scores(self) -> bool:
        return "scores" not in self.missing

    @property
    def is_of_probabilities(self) -> bool:
        """Whether the logits only stand in for the model's probabilities."""
        return "own logits" in self.missing

    @property
    def answers(self) -> np.ndarray:
        """The logits where the predictions follow from them, and otherwise the predicted classes."""
        return self.logits if self.served is None else self.served

    def __len__(self) -> int:
        return len(self.logits)

    def __repr__(self) -> str:
        return f"Trace({len(self)} inputs, {self.class_count} classes, {len(self.neurons)} layers)"

    @property
    def class_count(self) -> int:
        return self.logits.shape[1]

    @cached_property
    def predictions(self) -> np.ndarray:
        return self.logits.argmax(axis=1) if self.served is None else self.served

    @cached_property
    def confidences(self) -> np.ndarray:
        """The softmax probability of each prediction; NaN without scores."""
        if not self.has_scores:
            return np.full(len(self), np.nan)
        parts = np.array_split(self.logits, self.logits.size // 2**20 + 1)
        totals = np.concatenate([np.exp(part - part.max(1, keepdims=True)).sum(1) for part in parts])
        chosen = self.logits[np.arange(len(self)), self.predictions]
        return np.exp(chosen - self.logits.max(axis=1)) / totals

    def take(self, rows: np.ndarray | Sequence[int] | slice) -> "Trace":
        if not self.has_scores:
            features = None if self.features is None else self.features[rows]
            return Trace.of_predictions(self.predictions[rows], self.labels[rows], self.class_count, features)
        return Trace(
            self.logits[rows],
            self.labels[rows],
            None if self.latent is self.logits else self.latent[rows],
            {layer: values[rows] for layer, values in self.neurons.items()},
            None if self.features is None else self.features[rows],
            missing=self.missing,
            predictions=None if self.served is None else self.served[rows],
        )


def refuse_probabilities(logits: np.ndarray, advice: str) -> None:
    """Probabilities have lost the scale that distances are measured in."""
    if logits.shape[1] == 1:
        squashed = len(logits) >= 8 and logits.min() >= 0 and logits.max() <= 1
    else:
        some = logits[:1000]
        sums_to_one = some.min() >= 0 and np.abs(some.sum(1) - 1).max() < 1e-3
        with np.errstate(all="ignore"):
            squashed = sums_to_one or np.abs(np.logaddexp.reduce(some, axis=1)).max() < 1e-3
    if squashed:
        raise InputError(f"The model returns probabilities, or their logarithms. {advice}")


def _as_table(name: str, values: Any, count: int | None = None) -> np.ndarray:
    table = as_array(values)
    if table.ndim != 2 or not table.shape[1] or table.dtype.kind not in "fiub":
        raise InputError(f"{name} must be numbers of shape (inputs, width), not {table.dtype} {table.shape}.")
    if count is not None and len(table) != count:
        raise InputError(f"{name} has {len(table)} rows, and the logits have {count}.")
    return table.astype(np.promote_types(table.dtype, np.float32), copy=False)
