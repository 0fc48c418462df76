"""Split a model where its frozen prefix ends. A trial run shows that the two parts give what it gives."""

import copy
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from typing import Any, NamedTuple

import torch
from torch import nn

from ..data.errors import InputError, NotApplicableError
from .devices import forked_generators
from .forward import evaluating, forward
from .user_code import code_digest, layers_digest, own_settings

# What models do between two of their modules, in plain code.
GLUES: tuple[Callable[[torch.Tensor], torch.Tensor], ...] = (
    lambda x: x,
    lambda x: x.flatten(1),
    lambda x: x.relu(),
    lambda x: x[:, 0],
    lambda x: x[:, 1:].mean(1),
    lambda x: x.flatten(2).mean(2),
)


@dataclass(frozen=True)
class Split:
    """`tail` shares its modules with `model`. `later` are the modules that run only after the cut."""

    model: nn.Module
    cut: nn.Module
    tail: nn.Module
    later: frozenset[nn.Module]
    frozen_digest: str
    bytes_per_input: int

    @property
    def key(self) -> str:
        """A hash of all but the `later` modules, so that mutants of the tail have the same one."""
        layers = [
            (name, type(layer), own_settings(layer), layer._buffers)
            for name, layer in self.model.named_modules()
            if layer not in self.later
        ]
        return code_digest([self.name, layers, self.frozen_digest])

    @property
    def name(self) -> str:
        return next(name for name, module in self.model.named_modules() if module is self.cut)

    def prefix(self, ready: Any) -> torch.Tensor:
        """Return what the tail takes. A text's padding is NaN."""

        def stop(module: nn.Module, inputs: tuple) -> None:
            raise _Reached(inputs[0])

        try:
            with self.cut.register_forward_pre_hook(stop), evaluating(self.model), torch.no_grad():
                self.model(**ready) if isinstance(ready, Mapping) else self.model(ready)
        except _Reached as reached:
            return _marked(reached.args[0], ready)
        raise InputError("The model takes another way through its layers for some inputs.")


# A trial runs the model twice, and a study's jobs mostly differ only in the weights that train.
_last_trial: dict[tuple[str, str, torch.device], Split] = {}


class _Reached(Exception):
    pass


class _Call(NamedTuple):
    module: nn.Module
    taken: Any
    given: Any


def split_model(model: nn.Module, ready: Any, count: int) -> Split | None:
    """None if nothing is frozen. `NotApplicableError` says why a frozen part cannot be computed once."""
    if len({parameter.requires_grad for parameter in model.parameters()}) < 2:
        return None
    frozen = code_digest([{n: p for n, p in model.named_parameters() if not p.requires_grad}, ready])
    key = frozen, layers_digest(model), next(model.parameters()).device
    if last := _last_trial.get(key):
        twins = dict(zip(map(id, last.model.modules()), model.modules(), strict=True))
        return copy.deepcopy(last, twins)
    _last_trial.clear()
    with _shaken(model):
        split = _last_trial[key] = _by_trial(model, ready, count, frozen)
    return split


@contextmanager
def _shaken(model: nn.Module) -> Iterator[None]:
    """Add noise to the weights that train. If they were zero, any activation would pass for none at all."""
    generator = torch.Generator().manual_seed(0)
    kept = [(p.detach(), p.detach().clone()) for p in model.parameters() if p.requires_grad and p.ndim > 1]
    try:
        for weights, _ in kept:
            weights += torch.randn(weights.shape, generator=generator).to(weights) / weights[0].numel() ** 0.5
        yield
    finally:
        for weights, values in kept:
            weights.copy_(values)


def _by_trial(model: nn.Module, ready: Any, count: int, frozen: str) -> Split:
    mixed = [m for m in model.modules() if len({p.requires_grad for p in m.parameters()}) > 1]
    while mixed:  # a cut inside a residual block fails, and one before that block does not
        (calls, wanted), (in_training, _) = (
            _record(model, mixed, ready, count, mode) for mode in (False, True)
        )
        start = _first_to_vary(calls, in_training)
        cut, taken = calls[start].module, calls[start].taken
        for tail in (_chain(calls[start:], in_training[start:]), _text_tail(model, calls[:start], ready)):
            if tail and _stands_in(tail, model, cached := _marked(taken, ready), wanted):
                later = _modules_in(calls[start:]) - _modules_in(calls[:start])
                return Split(model, cut, tail, later, frozen, 4 * cached[0].numel())
        mixed.remove([module for module in mixed if any(part is cut for part in module.modules())][-1])
        if model not in mixed:
            break
    raise NotApplicableError("its trained layers are no chain of modules at its end")


def _modules_in(calls: list[_Call]) -> frozenset[nn.Module]:
    return frozenset(part for call in calls for part in call.module.modules())


def _first_to_vary(calls: list[_Call], in_training: list[_Call]) -> int:
    trains = [any(p.requires_grad for p in call.module.parameters()) for call in calls]
    first = trains.index(True) if any(trains) else 0
    varies = [not _same(a.given, b.given) for a, b in zip(calls[:first], in_training, strict=False)]
    start = varies.index(True) if any(varies) else first
    frozen = [place for place, call in enumerate(calls[:first]) if call.module.state_dict()]
    if not frozen:
        raise NotApplicableError("no frozen layer runs before the first trained one")
    if start <= frozen[-1] or not _same(calls[start].taken, in_training[start].taken):
        raise NotApplicableError("batch norm or dropout is active in the frozen part")
    return start


def _record(
    model: nn.Module, mixed: list[nn.Module], ready: Any, count: int, training: bool
) -> tuple[list[_Call], torch.Tensor]:
    """The outermost calls of the modules that are not `mixed`. The model is left as it was."""
    calls, running = [], []

    def before(module: nn.Module, inputs: tuple) -> None:
        running.append(None if running else _copied(inputs[0] if inputs else None))

    def after(module: nn.Module, inputs: tuple, output: Any) -> None:
        taken = running.pop()
        calls.extend([] if running else [_Call(module, taken, _copied(output))])

    buffers = [(buffer, buffer.clone()) for buffer in model.buffers()]
    device = next(model.parameters()).device
    with ExitStack() as hooks, evaluating(model), torch.no_grad(), forked_generators(device):
        for module in set(model.modules()) - set(mixed):
            hooks.enter_context(module.register_forward_pre_hook(before))
            hooks.enter_context(module.register_forward_hook(after))
        logits = forward(model.train(training), _copied(ready), count)
        for buffer, kept in buffers:
            buffer.copy_(kept)
    return calls, logits


class _Glue(nn.Module):
    def __init__(self, function: Callable[[torch.Tensor], torch.Tensor]) -> None:
        super().__init__()
        self.forward = function


def _chain(calls: list[_Call], in_training: list[_Call]) -> nn.Module | None:
    parts = [calls[0].module]
    for place in range(1, len(calls)):
        links = [(run[place - 1].given, run[place].taken) for run in (calls, in_training)]
        if not (glue := next((glue for glue in GLUES if all(_links(glue, *each) for each in links)), None)):
            return None
        if glue is not GLUES[0]:
            parts.append(_Glue(glue))
        parts.append(calls[place].module)
    return _Chain(*parts) if parts[1:] else parts[0]


class _Chain(nn.Sequential):
    """Its modules keep the modes that their model gave them."""

    def train(self, mode: bool = True) -> Any:
        return self if mode else super().train(False)


def _links(glue: Callable[[torch.Tensor], torch.Tensor], given: Any, taken: Any) -> bool:
    with suppress(AttributeError, IndexError, TypeError, RuntimeError):
        return _same(glue(given), taken)
    return False


def _text_tail(model: nn.Module, skipped: list[_Call], ready: Any) -> nn.Module | None:
    return _TextTail(model, skipped) if isinstance(ready, Mapping) and "attention_mask" in ready else None


class _TextTail(nn.Module):
    """A transformer's layers need masks that only the model can make, so it runs with its prefix skipped."""

    def __init__(self, model: nn.Module, skipped: list[_Call]) -> None:
        super().__init__()
        self.model, self._skipped = model, [(call.module, call.given) for call in skipped]

    def forward(self, cached: torch.Tensor) -> Any:
        mask = ~cached[..., 0].isnan()
        used = mask.any(0)
        states, mask = cached[:, used].nan_to_num(), mask[:, used].long()
        with self._skipping(states):
            return self.model(input_ids=torch.zeros_like(mask), attention_mask=mask)

    @contextmanager
    def _skipping(self, states: torch.Tensor) -> Iterator[None]:
        try:
            for module, given in self._skipped:
                module.forward = lambda *_, given=given, **__: (states,) if type(given) is tuple else states
            yield
        finally:
            for module, _ in self._skipped:
                vars(module).pop("forward", None)


def _stands_in(tail: nn.Module, model: nn.Module, cached: Any, wanted: torch.Tensor) -> bool:
    trained = {parameter for parameter in model.parameters() if parameter.requires_grad}
    if not isinstance(cached, torch.Tensor) or len(cached) != len(wanted) or trained - set(tail.parameters()):
        return False
    with suppress(InputError), evaluating(model), torch.no_grad():
        return _same(forward(tail, cached.clone(), len(wanted)), wanted)
    return False


def _marked(states: Any, ready: Any) -> Any:
    if isinstance(ready, Mapping) and "attention_mask" in ready and getattr(states, "ndim", 0) == 3:
        return states.masked_fill(ready["attention_mask"][..., None] == 0, torch.nan)
    return states


def _copied(value: Any) -> Any:
    return value.clone() if isinstance(value, torch.Tensor) else value


def _same(first: Any, second: Any) -> bool:
    """Outputs that are not tensors are judged by the calls that take them."""
    if not isinstance(first, torch.Tensor) or not isinstance(second, torch.Tensor):
        return type(first) is type(second)
    return first.shape == second.shape and torch.allclose(first, second, rtol=1e-4, atol=1e-5)
