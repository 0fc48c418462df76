"""Anything with `predict_proba`, in the form of a module."""

import uuid
from typing import Any

import joblib
import numpy as np
import pandas as pd
import torch
from scipy import sparse
from torch import nn

from ..data.classes import listing
from ..data.errors import InputError
from ..data.probabilities import CLIPPED, as_logits, not_summing_to_one
from .card import Card
from .preprocessing import UNCHANGED

MOST_FEATURES = 512
SLOTS = 4  # of the narrow features that each wide one is added to


class Estimator(nn.Module):
    """Gives logits and, where its last step reads numbers, those numbers as features."""

    def __init__(self, estimator: Any) -> None:
        super().__init__()
        inner = getattr(estimator, "best_estimator_", estimator)
        self._before, self._last = [], estimator
        while hasattr(inner, "named_steps"):
            # A resampler has no `transform`, and acts only in training.
            self._before += [step for _, step in inner.steps[:-1] if hasattr(step, "transform")]
            inner = self._last = inner.steps[-1][1]
        self._columns = getattr(estimator, "feature_names_in_", None)
        self._width = getattr(estimator, "n_features_in_", None)
        classes = getattr(estimator, "classes_", None)
        if isinstance(classes, list) and classes and np.ndim(classes[0]):
            raise InputError("The model predicts several labels for one input, and adequacy takes one.")
        names = None if classes is None else tuple(_class_name(each) for each in classes)
        self._notes, self._projection = [CLIPPED], None
        Card(
            "text" if _reads_text(estimator) else "row" if self._width else None,
            None if names == tuple(map(str, range(len(names or ())))) else names,
            UNCHANGED,
            _identity(estimator),
            self._notes,
            hidden="a model with predict_proba has no layers to watch",
        ).attached_to(self)

    def forward(self, batch: Any) -> dict[str, torch.Tensor]:
        values = self._as_fitted(batch)
        for step in self._before:
            values = step.transform(values)
        probabilities = np.asarray(self._last.predict_proba(values), float)
        if probabilities.ndim == 1 or probabilities.shape[1] == 1:
            probabilities = np.column_stack([1 - probabilities, probabilities])
        known = probabilities[np.isfinite(probabilities).all(axis=1)]
        if len(known) and (known.min() < 0 or not_summing_to_one(known).any()):
            raise InputError(
                "predict_proba must give each input one probability per class, and these must sum to 1. "
                "Several labels for one input cannot be assessed."
            )
        parts = {"logits": as_logits(probabilities), "features": self._features(values)}
        return {name: torch.from_numpy(part) for name, part in parts.items() if part is not None}

    def _as_fitted(self, batch: Any) -> Any:
        if isinstance(batch, torch.Tensor):
            values = batch.cpu().numpy()
            return values.reshape(len(values), -1) if self._width else values
        if not isinstance(batch, pd.DataFrame):
            return batch
        if self._columns is None:
            return batch.to_numpy() if self._width else batch
        if absent := [name for name in self._columns if name not in batch]:
            raise InputError(f"The model reads {listing(absent)}, and the set has {listing(batch.columns)}.")
        return batch[list(self._columns)]

    def _features(self, values: Any) -> np.ndarray | None:
        if isinstance(values, pd.DataFrame) and values.select_dtypes(exclude=["number", "bool"]).empty:
            values = values.to_numpy(np.float32, na_value=np.nan)
        if getattr(values, "ndim", 0) != 2 or getattr(values, "dtype", np.dtype(object)).kind not in "fiub":
            return None
        if (width := values.shape[1]) > MOST_FEATURES:
            if self._projection is None:
                self._projection = _random_projection(width)
                self._notes.append(
                    f"The {width:,} features of the model's last step were randomly projected to "
                    f"{MOST_FEATURES}, which roughly keeps their distances."
                )
            values = values @ self._projection
        # Trees take columns unscaled, and one of large numbers would drown the others.
        dense = sparse.csr_array(values).toarray() if sparse.issparse(values) else values
        features = np.arcsinh(dense, dtype=np.float32)
        return features if np.isfinite(features).all() else None


def _random_projection(width: int) -> sparse.csr_array:
    """Every column counts, which matters for rare words; scikit-learn's sparse one drops most of them."""
    rng, count = np.random.default_rng(0), width * SLOTS
    signs = rng.choice(np.array([-1, 1], np.float32), count) / SLOTS**0.5
    places = np.arange(count) // SLOTS, rng.integers(MOST_FEATURES, size=count)
    return sparse.csr_array((signs, places), shape=(width, MOST_FEATURES))


def _reads_text(step: Any) -> bool:
    step = getattr(step, "best_estimator_", step)
    inner = getattr(step, "steps", None) or getattr(step, "transformer_list", None)
    return _reads_text(inner[0][1]) if isinstance(inner, list) else hasattr(step, "build_analyzer")


def _class_name(value: Any) -> str:
    return str(int(value) if isinstance(value, float | np.floating) and value % 1 == 0 else value)


def _identity(estimator: Any) -> str:
    try:
        return str(joblib.hash(estimator))
    except Exception:  # it holds a lambda or a connection, so no later run will count as the same
        return uuid.uuid4().hex
