"""Corruptions, the validity check and the guided search."""

from .corruptions import corrupt, corruption_names
from .found import CornerCases
from .search import find_corner_cases
from .validity import ValidityCheck, Verdicts

__all__ = ["CornerCases", "ValidityCheck", "Verdicts", "corrupt", "corruption_names", "find_corner_cases"]
