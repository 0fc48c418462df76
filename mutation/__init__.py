"""Operators, prediction tables, kill rules, aggregators and budgeted selection."""

from typing import TYPE_CHECKING

from ..lazy import on_first_use
from .kill_rules import DetectionRule, DisagreementRule, InputRule, KillRule, StatisticalRule, ThresholdRule
from .scores import SCORES, MutationScore, mutation_scores, over_mutants, over_operators
from .selection import select
from .statistics import statistical_kill
from .table import PredictionTable

if TYPE_CHECKING:
    from .operators import NotApplicableError, mutants, operator
    from .subject import Subject

__all__ = [
    "SCORES",
    "DetectionRule",
    "DisagreementRule",
    "InputRule",
    "KillRule",
    "MutationScore",
    "NotApplicableError",
    "PredictionTable",
    "StatisticalRule",
    "Subject",
    "ThresholdRule",
    "mutants",
    "mutation_scores",
    "operator",
    "over_mutants",
    "over_operators",
    "select",
    "statistical_kill",
]
__getattr__ = on_first_use(
    __name__, NotApplicableError=".operators", mutants=".operators", operator=".operators", Subject=".subject"
)
