"""What the gate found."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, replace
from typing import Any, Self

import numpy as np

from ..data.json_values import jsonable

ROUNDING = 1e-9  # a value that is exactly at its limit passes
BY_CHANCE = 0.01  # how often a model that answers at random may pass
MOST_FAULTS = 5  # in one message

Row = dict[Any, Any]  # of a check's table, by the column's title


@dataclass(frozen=True)
class Check:
    """`property` says what must hold, `message` what was found, and `rows` are the table of it.

    A check that another failure kept from running is `blocked`, and not passed.
    """

    name: str
    property: str
    owner: str | None = None
    version: int | None = None
    passed: bool = False
    message: str = ""
    rows: list[Row] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    blocked: bool = False
    seconds: float = 0

    def found(self, passed: bool, message: str, rows: Sequence[Row] = (), notes: Sequence[str] = ()) -> Self:
        return replace(self, passed=bool(passed), message=message, rows=list(rows), warnings=list(notes))

    def judged(
        self, faults: list[str], otherwise: str, rows: Sequence[Row] = (), notes: Sequence[str] = ()
    ) -> Self:
        """It passes when there is no fault."""
        if len(faults) > MOST_FAULTS:
            faults = [*faults[:MOST_FAULTS], f"And {len(faults) - MOST_FAULTS} more."]
        return self.found(not faults, " ".join(faults) or otherwise, rows, notes)

    def blocked_by(self, cause: str) -> Self:
        return replace(self, message=cause, blocked=True)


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
