"""A linear classifier on fixed vectors."""

import warnings

import numpy as np

UNSEEN = -1e4  # the score of a class that had no example


class Probe:
    """A logistic regression on the directions of the vectors from their centre."""

    def __init__(self, vectors: np.ndarray, labels: np.ndarray, class_count: int) -> None:
        from sklearn.exceptions import ConvergenceWarning
        from sklearn.linear_model import LogisticRegression

        self._centre = vectors.mean(axis=0)
        self._weights = np.zeros((class_count, vectors.shape[1]), np.float32)
        self._biases = np.full(class_count, UNSEEN, np.float32)
        classes = np.unique(labels)
        self._biases[classes] = 0
        if len(classes) > 1:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore", ConvergenceWarning)
                fitted = LogisticRegression(C=10, tol=1e-3).fit(self._directions(vectors), labels)
            fitted_classes = classes[1:] if len(classes) == 2 else classes
            self._weights[fitted_classes], self._biases[fitted_classes] = fitted.coef_, fitted.intercept_

    def __call__(self, vectors: np.ndarray) -> np.ndarray:
        """Return a logit for each class."""
        return self._directions(vectors) @ self._weights.T + self._biases

    def _directions(self, vectors: np.ndarray) -> np.ndarray:
        centred = vectors - self._centre
        return centred / np.maximum(np.linalg.norm(centred, axis=1, keepdims=True), 1e-12)
