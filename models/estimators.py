"""Anything with `predict_proba` or `decision_function`, in the form of a module."""

import uuid
from typing import Any

import joblib
import numpy as np
import pandas as pd
import torch
from scipy import sparse
from torch import nn

from ..data.classes import listing, matches
from ..data.errors import InputError
from ..data.probabilities import CLIPPED, MARGINS, as_logits, not_summing_to_one
from .hub import telling_names
from .predictor import Predictor
from .preprocessing import UNCHANGED
from .table_inputs import booster_categories, columns_by_name, fitted_categories, fitted_columns, spelled_as

MOST_FEATURES = 512
SLOTS = 4  # of the narrow features that each wide one is added to


def is_estimator(model: Any) -> bool:
    return hasattr(model, "predict_proba") or hasattr(model, "decision_function")


def load_estimator(estimator: Any) -> Predictor:
    module = Estimator(estimator)
    as_text = [name for name, known in module.categories.items() if any(isinstance(v, str) for v in known)]
    return Predictor(
        module,
        UNCHANGED,
        telling_names(module.class_names or ()),
        "text" if _reads_text(estimator) else "row" if module.width else None,
        form="estimator",
        identity=_identity(estimator),
        notes=module.notes,
        reads_by_name=module.columns is not None or not module.width,
        text_columns=tuple(as_text),
    )


class Estimator(nn.Module):
    """Gives logits, the answers of `predict` and, where its last step reads numbers, those as features.

    If the estimator does not name its classes, set `class_names` to those of the sets.
    """

    def __init__(self, estimator: Any) -> None:
        super().__init__()
        self.estimator = estimator
        self._before, self._last = _split(estimator)
        self.columns = fitted_columns(estimator)
        self.width = getattr(estimator, "n_features_in_", None)
        self.categories = fitted_categories(estimator)
        self._typed_as_category = {} if self._before else booster_categories(self._last)
        self._has_probabilities = hasattr(self._last, "predict_proba")
        self.class_names = self._own_names = _class_names(estimator)
        self.notes, self._projection = [CLIPPED if self._has_probabilities else MARGINS], None
        if not self._has_probabilities and getattr(self._last, "decision_function_shape", None) == "ovo":
            raise InputError("The SVM scores pairs of classes. Set its decision_function_shape to 'ovr'.")

    def forward(self, batch: Any) -> dict[str, torch.Tensor]:
        values = self.as_fitted(batch)
        for step in self._before:
            values = step.transform(values)
        logits = self._logits(values)
        width = max(2, logits.shape[1])
        if self._own_names and len(self._own_names) != width:
            raise InputError(f"The model has {len(self._own_names)} classes, and gives {width} scores.")
        parts = {
            "logits": logits,
            "answers": self._answers(values, width),
            "features": self._features(values),
        }
        return {name: torch.from_numpy(part) for name, part in parts.items() if part is not None}

    def _logits(self, values: Any) -> np.ndarray:
        if not self._has_probabilities:
            margins = np.array(self._last.decision_function(values), np.float32)
            return margins.reshape(len(margins), -1)
        given = self._last.predict_proba(values)
        probabilities = np.asarray(given, float)
        if probabilities.ndim == 1 or probabilities.shape[1] == 1:
            probabilities = np.column_stack([1 - probabilities, probabilities])
        elif isinstance(given, pd.DataFrame) and not isinstance(given.columns, pd.RangeIndex):
            places = self._places(given.columns, given.shape[1], "predict_proba has the column")
            probabilities = probabilities[:, np.argsort(places)]
        known = probabilities[np.isfinite(probabilities).all(axis=1)]
        if len(known) and (known.min() < 0 or not_summing_to_one(known).any()):
            raise InputError(
                "predict_proba must give each input one probability per class, and these must sum to 1. "
                "Several labels for one input cannot be assessed."
            )
        return as_logits(probabilities)

    def _answers(self, values: Any, width: int) -> np.ndarray | None:
        """A tuned threshold, or an SVM's margin, gives other answers than the largest probability does."""
        if not hasattr(self._last, "predict"):
            return None
        answers = np.asarray(self._last.predict(values))
        are_fractions = answers.dtype.kind == "f" and np.any(answers % 1)
        if answers.size != len(answers) or are_fractions:  # scores, as from Keras
            return None
        codes, distinct = pd.factorize(answers.ravel(), use_na_sentinel=False)
        return self._places(distinct, width, "predict gave")[codes]

    def _places(self, classes: Any, width: int, said: str) -> np.ndarray:
        names, numbers = [_class_name(each) for each in classes], [str(place) for place in range(width)]
        for known in (self.class_names or (), numbers):
            if len(found := matches(names, known)) == len(set(names)):
                return np.array([found[name] for name in names], np.int64)
        raise InputError(
            f"{said} {listing(names)}, and the classes are {listing(self.class_names or numbers)}. "
            "Give the model an attribute classes_ that lists all of its classes."
        )

    def as_fitted(self, batch: Any) -> Any:
        if isinstance(batch, torch.Tensor):
            values = batch.cpu().numpy()
            return values.reshape(len(values), -1) if self.width else values
        if not isinstance(batch, pd.DataFrame):
            return batch
        if self.columns is None:
            return batch.to_numpy() if self.width else batch
        rows = columns_by_name(batch, self.columns)
        for name in self.categories.keys() & set(self.columns):
            rows[name] = spelled_as(rows[name], self.categories[name])
        for name, known in self._typed_as_category.items():
            rows[name] = rows[name].astype("category").cat.set_categories(known)
        return rows

    def _features(self, values: Any) -> np.ndarray | None:
        if isinstance(values, pd.DataFrame) and values.select_dtypes(exclude=["number", "bool"]).empty:
            values = values.to_numpy(np.float32, na_value=np.nan)
        if getattr(values, "ndim", 0) != 2 or getattr(values, "dtype", np.dtype(object)).kind not in "fiub":
            return None
        if (width := values.shape[1]) > MOST_FEATURES:
            if self._projection is None:
                self._projection = _random_projection(width)
                self.notes.append(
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


def _split(estimator: Any) -> tuple[list[Any], Any]:
    """The steps that prepare the inputs, and the last. A user's own subclass may answer as it likes."""
    before, last = [], estimator
    while type(last).__module__.startswith(("sklearn.", "imblearn.")):
        if hasattr(last, "best_estimator_"):
            last = last.best_estimator_
        elif "steps" in vars(last):
            # A resampler has no `transform`, and acts only in training.
            before += [step for _, step in last.steps[:-1] if hasattr(step, "transform")]
            last = last.steps[-1][1]
        else:
            break
    return before, last


def _reads_text(step: Any) -> bool:
    step = getattr(step, "best_estimator_", step)
    inner = getattr(step, "steps", None) or getattr(step, "transformer_list", None)
    return _reads_text(inner[0][1]) if isinstance(inner, list) else hasattr(step, "build_analyzer")


def _class_names(estimator: Any) -> tuple[str, ...] | None:
    classes = getattr(estimator, "classes_", getattr(estimator, "class_labels", None))  # AutoGluon's name
    if isinstance(classes, list) and classes and np.ndim(classes[0]):
        raise InputError("The model predicts several labels for one input, and adequacy takes one.")
    return None if classes is None else tuple(_class_name(each) for each in classes)


def _class_name(value: Any) -> str:
    return str(int(value) if isinstance(value, float | np.floating) and value % 1 == 0 else value)


def _identity(estimator: Any) -> str:
    try:
        return str(joblib.hash(estimator))
    except Exception:  # it holds a lambda or a connection, so no later run will count as the same
        return uuid.uuid4().hex
