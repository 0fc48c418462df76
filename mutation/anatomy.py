"""The parts of a network that really run, found by running it."""

from contextlib import ExitStack
from typing import Any, TypeVar

import torch
from torch import nn

from ..models.forward import call, evaluating
from ..models.recorder import Recorder

WeightLayer = nn.Linear | nn.Conv1d | nn.Conv2d | nn.Conv3d
Part = TypeVar("Part", bound=nn.Module)


class Anatomy:
    def __init__(self, model: nn.Module, sample: Any) -> None:
        self.model = model
        self._ran: dict[nn.Module, None] = {}
        with ExitStack() as hooks, evaluating(model), torch.no_grad(), Recorder() as recorder:
            for module in model.modules():
                if not isinstance(module, torch.jit.ScriptModule):
                    hooks.enter_context(module.register_forward_hook(self._note))
            self.output = call(model, sample)
        self.activations = recorder.activations
        self.layers: list[WeightLayer] = [module for module in self._ran if isinstance(module, WeightLayer)]

    def parts(self, *types: type[Part]) -> list[Part]:
        """The modules of exactly these types, in the order in which they ran."""
        return [module for module in self._ran if isinstance(module, types) and type(module) in types]

    def _note(self, module: nn.Module, inputs: Any, output: Any) -> None:
        self._ran[module] = None
