"""Operators, prediction tables, kill rules, aggregators and budgeted selection."""

from .kill_rules import DetectionRule, DisagreementRule, InputRule, KillRule, StatisticalRule, ThresholdRule
from .operators import NotApplicableError, mutants, operator
from .scores import SCORES, MutationScore, mutation_scores, over_mutants, over_operators
from .selection import select
from .statistics import statistical_kill
from .subject import Subject
from .table import PredictionTable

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
