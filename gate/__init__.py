"""Release checks on a served model."""

from .results import GateResult
from .running import run_gate

__all__ = ["GateResult", "run_gate"]
