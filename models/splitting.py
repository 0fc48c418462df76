"""Split a model where its frozen prefix ends. A trial run shows that the two parts give what it gives."""

from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, replace
from typing import Any
from unittest.mock import patch

import torch
from torch import nn
from torch.utils._pytree import tree_map_only

from ..data.errors import InputError, NotApplicableError
from .devices import forked_generators
from .forward import call, evaluating, forward
from .user_code import code_digest, layers_digest, own_settings

TRIAL_ROWS = 3

# A trial runs the model several times, and a study's jobs mostly differ only in their weights.
_last_trial: dict[str, "Split"] = {}


class _Reached(Exception):
    pass


@dataclass(frozen=True)
class Split:
    """Modules go by their names, so it holds for every instance of a network.

    `skipped` are the outermost calls that end before the `cut`, each with NaN in the shape of its output for
    the input `blank`. `later` are the modules that run only from the cut on.
    """

    cut: str
    skipped: dict[str, Any]
    later: set[str]
    blank: Any
    bytes_per_input: int = 0

    def key(self, model: nn.Module) -> str:
        """A hash of all but the `later` modules, so that mutants of the tail have the same one."""
        layers = [
            (name, type(layer), own_settings(layer), layer._buffers, _frozen_weights(layer))
            for name, layer in model.named_modules()
            if name not in self.later
        ]
        return code_digest([self.cut, layers])

    def prefix(self, model: nn.Module, batch: Any) -> torch.Tensor:
        """Return what the tail takes. A text's padding is NaN."""

        def stop(module: nn.Module, inputs: tuple) -> None:
            raise _Reached(inputs[0])

        try:
            with model.get_submodule(self.cut).register_forward_pre_hook(stop):
                call(model, batch)
        except _Reached as reached:
            states = reached.args[0]
            if _are_tokens(batch, states):
                return states.masked_fill(batch["attention_mask"][..., None] == 0, torch.nan)
            return states
        raise InputError("The model takes another way through its layers for some inputs.")


class Tail(nn.Module):
    """Runs the model's own code from the cut on. Whatever else of the prefix it reads there is NaN."""

    def __init__(self, model: nn.Module, split: Split) -> None:
        super().__init__()
        self.model, self._split = model, split

    def forward(self, states: torch.Tensor) -> Any:
        batch, skipped = self._split.blank, self._split.skipped
        if _are_tokens(batch, states):  # the layers need masks that only the model can make
            present = ~states[..., 0].isnan()
            used = present.any(0)
            states, mask = states[:, used].nan_to_num(), present[:, used].long()
            batch, blank = {"input_ids": torch.zeros_like(mask), "attention_mask": mask}, _blank(states)
            skipped = tree_map_only(torch.Tensor, lambda _: blank, skipped)

        def resume(module: nn.Module, inputs: tuple) -> tuple:
            skipping.close()
            return states, *inputs[1:]

        with ExitStack() as skipping:
            for name, output in skipped.items():
                module = self.model.get_submodule(name)
                skipping.enter_context(patch.object(module, "forward", lambda *_, out=output, **__: out))
            cut = self.model.get_submodule(self._split.cut)
            skipping.enter_context(cut.register_forward_pre_hook(resume, prepend=True))
            return call(self.model, batch)


def split_model(model: nn.Module, batch: Any) -> Split:
    """`batch` has `TRIAL_ROWS` inputs. `NotApplicableError` says why no frozen part can be computed once."""
    trained = [(parameter.requires_grad, parameter.device) for parameter in model.parameters()]
    key = code_digest([layers_digest(model), trained, batch])
    if key not in _last_trial:
        _last_trial.clear()
        _last_trial[key] = _by_trial(model, batch)
    return _last_trial[key]


def _by_trial(model: nn.Module, batch: Any) -> Split:
    reason = "no frozen layer runs before the first trained one"
    for split in _possible_splits(model, batch):
        reason = "the trained layers need more of the frozen ones than one tensor"
        with suppress(InputError, AttributeError, IndexError):  # the last two: the cut takes no tensor
            with _trying(model, training=False), torch.enable_grad():
                states = split.prefix(model, _copied(batch))
            with _trying(model, training=True):
                is_fixed = _same(states, split.prefix(model, _copied(batch)))
            if not is_fixed:
                reason = "batch norm or dropout is active in the frozen part"
            elif not states.requires_grad and _stands_in(Tail(model, split), states, batch):
                return replace(split, bytes_per_input=4 * states[0].numel())
    raise NotApplicableError(reason)


def _possible_splits(model: nn.Module, batch: Any) -> list[Split]:
    """The latest first: at the first trained layer, and at the blocks around it or the dropout before it."""
    names = {m: name for name, m in model.named_modules() if not isinstance(m, torch.jit.ScriptModule)}
    order: list[nn.Module] = []
    ended: list[tuple[str, Any]] = []  # the outermost calls
    ended_before: list[dict[str, Any]] = []  # for each of `order`
    running: list[int] = []

    def before(module: nn.Module, inputs: tuple) -> None:
        order.append(module)
        ended_before.append(dict(ended))
        running.append(len(ended))

    def after(module: nn.Module, inputs: tuple, output: Any) -> None:
        ended[running.pop() :] = [(names[module], _blank(output))]

    fewer = tree_map_only(torch.Tensor, lambda tensor: tensor[1:].clone(), batch)  # the tail takes any number
    with ExitStack() as hooks, _trying(model, training=False):
        for module in names:
            hooks.enter_context(module.register_forward_pre_hook(before))
            hooks.enter_context(module.register_forward_hook(after))
        call(model, fewer)
    first = next((n for n, module in enumerate(order) if _trains(module, recurse=False)), 0)
    frozen = [n for n in range(first) if _frozen_weights(order[n])]
    return [
        Split(
            names[order[n]], ended_before[n], {names[m] for m in {*order[n:]} - {*order[:n]}}, _blank(fewer)
        )
        for n in range(first, min(frozen, default=first), -1)
        if n > frozen[-1] or _trains(order[n])
    ]


def _stands_in(tail: Tail, states: torch.Tensor, batch: Any) -> bool:
    def logits(module: nn.Module, inputs: Any, training: bool) -> torch.Tensor:
        with _trying(tail.model, training):
            return forward(module, _copied(inputs), TRIAL_ROWS)

    return len(states) == TRIAL_ROWS and all(
        _same(logits(tail, states, training), logits(tail.model, batch, training))
        for training in (False, True)
    )


@contextmanager
def _trying(model: nn.Module, training: bool) -> Iterator[None]:
    """Every trial draws the same random numbers, and leaves the model as it was."""
    buffers = [(buffer, buffer.clone()) for buffer in model.buffers()]
    zeros = [parameter for parameter in model.parameters() if parameter.requires_grad and not parameter.any()]
    with evaluating(model), torch.no_grad(), forked_generators(next(model.parameters()).device):
        model.train(training)
        try:
            for parameter in zeros:  # they would hide what the tail gets wrong
                parameter.uniform_(-0.1, 0.1)
            yield
        finally:
            for parameter in zeros:
                parameter.zero_()
            for buffer, kept in buffers:
                buffer.copy_(kept)


def _trains(module: nn.Module, recurse: bool = True) -> bool:
    return any(parameter.requires_grad for parameter in module.parameters(recurse))


def _frozen_weights(layer: nn.Module) -> list[torch.Tensor]:
    return [parameter for parameter in layer.parameters(recurse=False) if not parameter.requires_grad]


def _are_tokens(batch: Any, states: torch.Tensor) -> bool:
    return isinstance(batch, Mapping) and "attention_mask" in batch and states.ndim == 3


def _blank(tensors: Any) -> Any:
    return tree_map_only(torch.Tensor, lambda tensor: tensor * torch.nan, tensors)


def _copied(tensors: Any) -> Any:
    return tree_map_only(torch.Tensor, torch.clone, tensors)


def _same(first: torch.Tensor, second: torch.Tensor) -> bool:
    return first.shape == second.shape and torch.allclose(first, second, rtol=1e-4, atol=1e-5, equal_nan=True)
