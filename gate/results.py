"""What the gate found."""

from dataclasses import asdict, dataclass, field
from typing import Any

import numpy as np

from ..data.json_values import jsonable

ROUNDING = 1e-9  # a value that is exactly at its limit passes


@dataclass
class Check:
    """`rows` are its table. A check that another failure kept from running is `blocked`, and not passed."""

    name: str
    passed: bool
    message: str
    rows: list[dict[str, Any]] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    blocked: bool = False
    seconds: float = 0
    property: str = ""  # what must hold, in one sentence
    version: int | None = None
    owner: str | None = None


def judged(name: str, faults: list[str], otherwise: str, **details: Any) -> Check:
    """A check that passes when there is no fault."""
    more = [f"And {len(faults) - 5} more."] if len(faults) > 5 else []
    return Check(name, not faults, " ".join([*faults[:5], *more]) or otherwise, **details)


@dataclass(frozen=True)
class GateResult:
    artifact: dict[str, Any]
    test: dict[str, Any]
    checks: list[Check]
    changes: list[str]  # since the baseline
    left_out: dict[str, str]  # checks that did not run, with the reason
    warnings: list[str]
    saved_baseline: str | None
    counterexamples: dict[int, np.ndarray]  # by row of the test set
    started: str = ""  # in UTC
    seconds: float = 0

    @property
    def passed(self) -> bool:
        return all(check.passed for check in self.checks)

    def to_dict(self) -> dict[str, Any]:
        record = {"format": "adequacy-gate-result", "version": 1, "passed": self.passed} | asdict(self)
        del record["counterexamples"]
        return jsonable(record)
