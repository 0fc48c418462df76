"""Whether a changed image is like the training data and still shows its label."""

from .check import ValidityCheck, Verdicts

__all__ = ["ValidityCheck", "Verdicts"]
