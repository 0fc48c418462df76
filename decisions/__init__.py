"""Tables in, verdict out: metrics, the two tests, `compare` and a set's sensitivity. No model is run here."""

from .classes import ModelAnswers

__all__ = ["ModelAnswers"]
