"""Jobs, their stored results, and the workers that carry them out."""

from .runner import run_mutants

__all__ = ["run_mutants"]
