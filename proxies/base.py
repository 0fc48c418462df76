"""What a proxy has to provide."""

import math
from abc import ABC, abstractmethod
from dataclasses import asdict, dataclass
from numbers import Integral, Real
from typing import Any, ClassVar, NoReturn

from ..data import InputError, Trace
from .fitted import Fitted, TracePart
from .tabulation import Tabulation
from .training import Training


@dataclass(frozen=True)
class Proxy(ABC):
    """A way to score test sets. A subclass's dataclass fields are its options.

    `learn` and `tabulate` only ever see traces that have rows, and whose parts in `learns_from` and `reads`
    are present, finite and of matching shape. Either may raise `UndefinedError`.
    """

    name: str

    learns_from: ClassVar[tuple[TracePart, ...]] = ()
    reads: ClassVar[tuple[TracePart, ...]] = ()
    has_per_input: ClassVar[bool] = False
    is_baseline: ClassVar[bool] = False
    grows_with_size: ClassVar[bool] = False
    is_surprise: ClassVar[bool] = False  # its value for an input says how unusual that input is
    forecasts: ClassVar[str | None] = None  # the score of the model's mutants that it estimates

    @property
    def is_built_in(self) -> bool:
        return type(self).__module__.startswith(f"{__package__}.") and not hasattr(self, "function")

    @property
    def settings(self) -> dict[str, Any]:
        """The options, such that `proxy(p.name, **p.settings) == p`."""
        return {option: value for option, value in asdict(self).items() if option != "name"}

    def fit(self, train: Trace, device: str = "cpu") -> Fitted:
        """`device` is where the products of pairs of inputs and the forecasts' heads are computed."""
        return Fitted(self, Training(train, device))

    def suits_many_sets(self, train: Trace) -> bool:
        """Whether it can score the tens of thousands of test sets of a study in minutes."""
        return True

    def learn(self, training: Training) -> Any:
        """Whatever `tabulate` needs to know about the training set."""
        return None

    @abstractmethod
    def tabulate(self, learnt: Any, pool: Trace) -> Tabulation:
        """Do the per-input work. What is kept for a row must not depend on the other rows."""

    def _refuse(self, option: str, allowed: str) -> NoReturn:
        raise InputError(f"{self.name}: {option} must be {allowed}, not {getattr(self, option)!r}.")

    def _require_count(self, option: str, most: int, least: int = 1) -> None:
        value = getattr(self, option)
        if isinstance(value, bool) or not isinstance(value, Integral) or not least <= int(value) <= most:
            self._refuse(option, f"a whole number from {least} to {most:,}")
        object.__setattr__(self, option, int(value))  # NumPy's numbers are not JSON

    def _require_number(self, option: str) -> None:
        value = getattr(self, option)
        if isinstance(value, bool) or not isinstance(value, Real) or not math.isfinite(value):
            self._refuse(option, "a finite number")
        object.__setattr__(self, option, float(value))
