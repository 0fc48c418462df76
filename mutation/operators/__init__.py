"""Mutation operators, one file for each thing that they change. Importing a file registers its operators."""

from ...data.errors import NotApplicableError
from . import data, network, paper, preprocessing, program, tables, weights  # noqa: F401
from .registry import OPERATORS, Mutant, mutants, operator

__all__ = ["OPERATORS", "Mutant", "NotApplicableError", "mutants", "operator"]
