"""Release checks on a served model."""

from .results import GateResult
from .run import run_gate

__all__ = ["GateResult", "run_gate"]
