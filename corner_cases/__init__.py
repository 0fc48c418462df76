"""Corruptions, the validity check, the accuracy under corruptions and the guided search."""

from .corruptions import corrupt, corruption_names
from .found import CornerCases
from .robustness import Robustness, measure_robustness
from .search import find_corner_cases
from .validity import ValidityCheck, Verdicts

__all__ = [
    "CornerCases",
    "Robustness",
    "ValidityCheck",
    "Verdicts",
    "corrupt",
    "corruption_names",
    "find_corner_cases",
    "measure_robustness",
]
