"""Mutation operators, one file for each thing that they change. Importing a file registers its operators."""

from . import data, network, program, weights  # noqa: F401
from .registry import OPERATORS, Mutant, NotApplicableError, mutants

__all__ = ["OPERATORS", "Mutant", "NotApplicableError", "mutants"]
