"""Instances of a scikit-learn estimator. It cannot be stored without a pickle, so its seed stands for it."""

from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from ..data.examples import Examples
from ..data.input_set import InputSet
from .instances import examples_of
from .operators import Mutant
from .seeding import seeded
from .subject import Subject


def fit_instance(subject: Subject, mutant: Mutant | None, seed: int) -> Any:
    estimator = subject.network()
    if mutant and mutant.stage == "estimator":
        mutant.apply(estimator)
    return fit_seeded(estimator, examples_of(subject, mutant, seed), seed)


def fit_seeded(estimator: Any, examples: InputSet, seed: int) -> Any:
    """Every `random_state` in it gets the seed."""
    estimator.set_params(**{key: seed for key in estimator.get_params() if key.endswith("random_state")})
    with seeded(seed), threadpool_limits(1):
        return estimator.fit(examples.inputs, examples.labels)


def predict_instance(estimator: Any, examples: Examples) -> np.ndarray:
    with threadpool_limits(1):
        return np.ravel(estimator.predict(examples.inputs)).astype(np.int32)
