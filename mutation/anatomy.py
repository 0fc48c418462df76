"""The parts of a network that really run, found by running it."""

from collections import Counter
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from typing import Any, TypeVar

import torch
from torch import nn
from torch.overrides import TorchFunctionMode

from ..models.forward import evaluating
from ..models.recorder import ACTIVATIONS

WeightLayer = nn.Linear | nn.Conv1d | nn.Conv2d | nn.Conv3d
Part = TypeVar("Part", bound=nn.Module)


class Anatomy:
    def __init__(self, model: nn.Module, sample: Any) -> None:
        self.model = model
        self._ran: dict[nn.Module, None] = {}
        counter = _ActivationCounter()
        with ExitStack() as hooks, evaluating(model), torch.no_grad(), counter:
            for module in model.modules():
                if not isinstance(module, torch.jit.ScriptModule):
                    hooks.enter_context(module.register_forward_hook(self._note))
            self.output = model(**sample) if isinstance(sample, Mapping) else model(sample)
        self.activations = counter.counts
        self.layers: list[WeightLayer] = [module for module in self._ran if isinstance(module, WeightLayer)]

    def parts(self, *types: type[Part]) -> list[Part]:
        """The modules of exactly these types, in the order in which they ran."""
        return [module for module in self._ran if isinstance(module, types) and type(module) in types]

    def _note(self, module: nn.Module, inputs: Any, output: Any) -> None:
        self._ran[module] = None


class _ActivationCounter(TorchFunctionMode):
    def __init__(self) -> None:
        super().__init__()
        self.counts: Counter[str] = Counter()

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: tuple = (), kwargs: dict | None = None
    ) -> Any:
        if func in ACTIVATIONS:
            self.counts[ACTIVATIONS[func]] += 1
        return func(*args, **(kwargs or {}))
