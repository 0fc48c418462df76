"""Write a model down as affine maps and ReLUs, or say why that cannot be done.

The model runs once on a tensor that has a shape but no values, and every operator that reaches torch's
dispatcher is recorded. So hooks and in-place calls are seen, and code that reads a value cannot run.
"""

import math
import random
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NoReturn

import torch
from torch import Tensor
from torch.utils._pytree import tree_leaves, tree_map, tree_map_only

VIEWS = {
    *("alias", "detach", "view", "_unsafe_view", "_reshape_alias", "squeeze", "unsqueeze", "expand"),
    *("permute", "transpose", "t", "select", "slice", "split", "split_with_sizes", "unbind"),
}
MOVES = {
    *("clone", "_to_copy", "cat", "stack", "index", "index_select", "flip", "roll", "repeat"),
    *("constant_pad_nd", "reflection_pad2d", "replication_pad2d"),
}
ARITHMETIC = {"add", "sub", "rsub", "neg", "mul", "div"}
ENDINGS: dict[str, Callable[[Tensor], Tensor]] = {
    "_softmax": partial(torch.softmax, dim=0),
    "_log_softmax": partial(torch.log_softmax, dim=0),
    "sigmoid": torch.sigmoid,
}
UNREADABLE = "unreadable"  # as an ending: the further results of an operator, such as a maximum's indices
# How many products make one output, at most, from the operator's arguments and its result.
SUMMANDS: dict[str, Callable[[Sequence[Any], Tensor], int]] = {
    "convolution": lambda args, out: args[1].numel() // out.shape[1],
    "mm": lambda args, out: args[0].shape[1],
    "addmm": lambda args, out: args[1].shape[1],
    "avg_pool2d": lambda args, out: max(args[1]) ** 2,
    "_adaptive_avg_pool2d": lambda args, out: math.prod(
        args[0].shape[axis] // out.shape[axis] + 2 for axis in (-2, -1)
    ),
    "mean": lambda args, out: args[0].numel() // out.numel(),
    "sum": lambda args, out: args[0].numel() // out.numel(),
}
SUPPORTED = {"relu", "native_batch_norm", *MOVES, *ARITHMETIC, *ENDINGS, *SUMMANDS}
SPARE_ROUNDINGS = 8  # beside a sum: a bias, a divisor, a scale, a square root, the cast of a constant


class Unsupported(Exception):
    """The model does something that the bounds cannot follow."""


@dataclass(eq=False)
class Affine:
    """`apply(*parents)`, in float64. `absolute` is the same map with its coefficients made positive."""

    shape: torch.Size
    parents: Sequence["Node"]
    apply: Callable[..., Tensor]
    absolute: Callable[..., Tensor]
    roundings: int = 0


@dataclass(eq=False)
class Relu:
    shape: torch.Size
    parent: "Node"


@dataclass(eq=False)
class Input:
    shape: torch.Size


Node = Input | Affine | Relu


@dataclass
class Graph:
    """The nodes from the input to the logits, in order, and the softmax or sigmoid that follows, if any."""

    nodes: list[Node] = field(default_factory=list)
    ending: str | None = None

    @property
    def gives_probabilities(self) -> bool:
        return self.ending in ("_softmax", "sigmoid")

    def __call__(self, image: Tensor) -> Tensor:
        values: dict[Node, Tensor] = {self.nodes[0]: image.double()}
        for node in self.nodes:
            if isinstance(node, Affine):
                values[node] = node.apply(*(values[parent] for parent in node.parents))
            elif isinstance(node, Relu):
                values[node] = values[node.parent].relu()
        logits = values[self.nodes[-1]].flatten()
        return ENDINGS[self.ending](logits) if self.ending else logits


def record(model: Callable[[Tensor], Tensor], image: Tensor) -> Graph:
    """The graph of `model` for inputs like `image`, a batch of one. The model returns one tensor."""
    recording = _Recording()
    torch_state, python_state = torch.get_rng_state(), random.getstate()
    try:
        with torch.no_grad():
            output = model(recording.symbol(recording.add(Input(image.shape)), image))
    except Exception as error:  # the user's code can raise anything, and TorchScript wraps our refusal
        raise Unsupported(recording.refusal or f"the model cannot be followed: {error}") from error
    if recording.refusal:  # the model caught it
        raise Unsupported(recording.refusal)
    if not torch.equal(torch_state, torch.get_rng_state()) or python_state != random.getstate():
        raise Unsupported("the model draws random numbers")
    if not isinstance(output, _Symbol):
        raise Unsupported("the output is not computed from the input by torch")
    if output.memory.ending in ENDINGS:
        if not torch.equal(output.places.flatten(), torch.arange(output.memory.node.shape.numel())):
            raise Unsupported("unsupported operation after a softmax or sigmoid")
        logits = output.memory.node
    else:
        logits = recording.read(output)
    return Graph(recording.nodes[: recording.nodes.index(logits) + 1], output.memory.ending)


@dataclass
class _Memory:
    """What a tensor and all its views hold now. After an `ending`, `node` is what went into it."""

    node: Node
    ending: str | None = None


class _Symbol(Tensor):
    """A tensor without values: `places` says where in `memory` each element lies."""

    recording: "_Recording"
    memory: _Memory
    places: Tensor
    __torch_function__ = torch._C._disabled_torch_function_impl  # pyright: ignore[reportAssignmentType]
    # Assigning to `.data` would bypass the dispatcher.
    data = property(lambda self: self.detach())  # pyright: ignore[reportAssignmentType]

    @classmethod
    def __torch_dispatch__(cls, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:  # pyright: ignore[reportIncompatibleMethodOverride]
        return _symbols((args, kwargs))[0].recording.call(func, args, kwargs or {})

    def __repr__(self, **_: Any) -> str:
        return f"tensor of shape {tuple(self.shape)}"


class _Recording:
    def __init__(self) -> None:
        self.nodes: list[Node] = []
        self.refusal: str | None = None

    def refuse(self, reason: str) -> NoReturn:
        self.refusal = self.refusal or reason
        raise Unsupported(reason)

    def add(self, node: Node) -> Node:
        self.nodes.append(node)
        return node

    def symbol(self, node: Node, like: Tensor) -> _Symbol:
        """A new tensor, laid out as the real one is: that decides whether `reshape` copies."""
        if like.dtype not in (torch.float32, torch.float64) or not like.is_cpu:
            self.refuse(f"the model computes in {like.dtype} on {like.device}, not in float32 on the CPU")
        places = torch.empty_like(like, dtype=torch.long).copy_(torch.arange(like.numel()).view(like.shape))
        return self._view(_Memory(node), like.dtype, places)

    def read(self, symbol: _Symbol) -> Node:
        node, places = symbol.memory.node, symbol.places
        if symbol.memory.ending:
            self.refuse("unsupported operation after a softmax or sigmoid, or on the indices of a maximum")
        if places.shape == node.shape and torch.equal(places.flatten(), torch.arange(places.numel())):
            return node
        return self._gather(node, places)

    def call(self, func: Any, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
        name, first = func.overloadpacket.__name__, args[0]
        if name in ("_local_scalar_dense", "is_nonzero", "equal", "gt", "ge", "lt", "le", "eq", "ne"):
            self.refuse("the model compares or reads values, so its control flow may depend on the input")
        if name in VIEWS and func is not torch.ops.aten.view.dtype:
            places = func(first.places, *args[1:], **kwargs)
            return tree_map_only(Tensor, partial(self._view, first.memory, first.dtype), places)
        if "out" in kwargs or (name.endswith("_") and not isinstance(first, _Symbol)):
            self.refuse(f"unsupported operation: {name} into a tensor that is not computed from the input")
        if name in ("copy_", "fill_"):
            self._write(first, self._affine(_overwrite, _overwrite, args[:2], {}, first, 1, abs))
            return first
        in_place, name = name.endswith("_"), name.removesuffix("_")
        pooling = name in ("max_pool2d", "max_pool2d_with_indices", "adaptive_max_pool2d")
        if not pooling and name not in SUPPORTED:
            self.refuse(f"unsupported operation: {name}")
        if name == "native_batch_norm" and args[5]:
            self.refuse("batch norm uses the statistics of the batch")
        operator = getattr(torch.ops.aten, name) if in_place else func
        blanks = tree_map_only(_Symbol, lambda s: torch.zeros_like(s.places, dtype=s.dtype), (args, kwargs))
        result = operator(*blanks[0], **blanks[1])
        out, *others = result if isinstance(result, tuple) else [result]
        if name in ENDINGS:
            logits = self.read(first)
            count = (first.memory.node if in_place else logits).shape.numel()
            if (count == 1) != (name == "sigmoid") or (args[1:] and out.shape[args[1]] != count):
                self.refuse(f"unsupported operation: {name.strip('_')} that is not over the classes")
            symbol = first if in_place else self.symbol(logits, out)
            symbol.memory.ending = name
            return symbol
        if pooling:
            node = self._maximum(self.read(first), self._windows(first.shape, operator, args[1:]))
        else:
            node = self._node(name, operator, args, kwargs, out)
        if in_place:
            self._write(first, node)
            return first
        symbol = self.symbol(node, out)
        unreadable = [self._view(_Memory(node, UNREADABLE), part.dtype, part.long()) for part in others]
        return (symbol, *unreadable) if others else symbol

    def _node(self, name: str, operator: Any, args: Sequence[Any], kwargs: dict, out: Tensor) -> Node:
        if name == "relu":
            return self.add(Relu(out.shape, self.read(args[0])))
        kwargs = {} if name == "_to_copy" else {key: kwargs[key] for key in kwargs.keys() - {"dtype"}}
        if name in MOVES:
            return self._affine(operator, operator, args, kwargs, out, int(name == "_to_copy"))
        factors = _symbols(args[1:] if name == "addmm" else args)
        if (
            (name in ("mul", "mm", "addmm") and len(factors) > 1)
            or (name in ("div", "convolution", "native_batch_norm") and _symbols(args[1:]))
            or kwargs.get("rounding_mode")
        ):
            self.refuse(f"unsupported operation: {name} that is not linear in the input")
        if name == "native_batch_norm":
            shape = (-1, *[1] * (out.ndim - 2))
            weight, bias, mean, variance = (
                torch.tensor(default) if part is None else part.double().view(shape)
                for part, default in zip(args[1:5], (1.0, 0.0, 0.0, 1.0), strict=True)
            )
            args, operator = (args[0], -mean, weight / (variance + args[7]).sqrt(), bias), _normalise
        if name in SUMMANDS:
            roundings = SUMMANDS[name](args, out) + SPARE_ROUNDINGS
            positive = abs if name in ("convolution", "mm", "addmm") else None
            return self._affine(operator, operator, args, kwargs, out, roundings, positive)
        absolute = {"sub": torch.add, "rsub": _reverse_add, "neg": torch.clone}.get(name, operator)
        return self._affine(operator, absolute, args, kwargs, out, SPARE_ROUNDINGS, abs)

    def _affine(
        self,
        operator: Callable[..., Tensor],
        absolute: Callable[..., Tensor],
        args: Sequence[Any],
        kwargs: dict[str, Any],
        out: Tensor,
        roundings: int,
        positive: Callable[[Any], Any] | None = None,
    ) -> Node:
        parents = [self.read(symbol) for symbol in _symbols((args, kwargs))]
        signed = _map_constants(_frozen, (args, kwargs))
        unsigned = _map_constants(positive, signed) if positive else signed
        maps = partial(_call, operator, signed), partial(_call, absolute, unsigned)
        return self.add(Affine(out.shape, parents, *maps, roundings))

    def _windows(self, source: torch.Size, pool: Any, options: Sequence[Any]) -> Tensor:
        """For each place in a window and each output, the flat input position. Short windows repeat one."""
        height, width = source[-2:]
        taps = []
        # The pooling itself shows which outputs a picture of one lit row, or one lit column, reaches.
        for lit, across in ((torch.eye(height)[:, None, :, None], 3), (torch.eye(width)[:, None, None], 2)):
            reached = tree_leaves(pool(lit.expand(-1, 1, height, width), *options))[0].amax((1, across)) > 0
            spans = [column.nonzero()[:, 0] for column in reached.T]
            if not all(map(len, spans)):
                self.refuse("a pooling window holds only padding")
            places = torch.arange(max(map(len, spans)))
            taps.append(torch.stack([span[places.clamp(max=len(span) - 1)] for span in spans], 1))
        positions = torch.arange(source.numel()).view(source)
        return torch.stack(
            [positions[..., rows[:, None], columns] for rows in taps[0] for columns in taps[1]]
        )

    def _maximum(self, node: Node, windows: Tensor) -> Node:
        """Halve the windows until one value is left, by max(a, b) = a + relu(b − a)."""
        while True:
            half = (len(windows) + 1) // 2
            a, b = self._gather(node, windows[:half]), self._gather(node, windows[-half:])
            gap = self.add(Relu(a.shape, self.add(Affine(a.shape, [b, a], torch.sub, torch.add))))
            node = self.add(Affine(a.shape, [a, gap], torch.add, torch.add))
            windows = torch.arange(a.shape.numel()).view(a.shape)
            if half == 1:
                return self._gather(node, windows[0])

    def _gather(self, node: Node, places: Tensor) -> Node:
        def gather(values: Tensor) -> Tensor:
            return values.flatten().index_select(0, places.flatten()).view(places.shape)

        return self.add(Affine(places.shape, [node], gather, gather))

    def _write(self, symbol: _Symbol, node: Node) -> None:
        """An in-place result, which every view of the same memory sees."""
        memory, places = symbol.memory, symbol.places.flatten()

        def scatter(old: Tensor, new: Tensor) -> Tensor:
            return old.flatten().index_copy(0, places, new.flatten()).view(old.shape)

        whole = node.shape == memory.node.shape and torch.equal(places, torch.arange(len(places)))
        memory.node = (
            node if whole else self.add(Affine(memory.node.shape, [memory.node, node], scatter, scatter))
        )

    def _view(self, memory: _Memory, dtype: torch.dtype, places: Tensor) -> _Symbol:
        symbol = Tensor._make_wrapper_subclass(_Symbol, places.shape, strides=places.stride(), dtype=dtype)
        symbol.recording, symbol.memory, symbol.places = self, memory, places
        return symbol


def _symbols(tree: Any) -> list[_Symbol]:
    return [leaf for leaf in tree_leaves(tree) if isinstance(leaf, _Symbol)]


def _map_constants(change: Callable[[Any], Any], tree: Any) -> Any:
    def visit(leaf: Any) -> Any:
        constant = isinstance(leaf, Tensor | int | float) and not isinstance(leaf, _Symbol | bool)
        return change(leaf) if constant else leaf

    return tree_map(visit, tree)


def _frozen(constant: Any) -> Any:
    """A copy, since the model may go on to change the original in place."""
    if not isinstance(constant, Tensor):
        return constant
    return constant.detach().to(torch.float64 if constant.is_floating_point() else constant.dtype, copy=True)


def _call(operator: Callable[..., Tensor], arguments: Any, *values: Tensor) -> Tensor:
    supply = iter(values)
    args, kwargs = tree_map_only(_Symbol, lambda _: next(supply), arguments)
    return operator(*args, **kwargs)


def _overwrite(old: Tensor, new: Tensor | float) -> Tensor:
    return 0 * old + new


def _reverse_add(a: Tensor, b: Tensor | float, alpha: float = 1) -> Tensor:
    return alpha * a + b


def _normalise(values: Tensor, shift: Tensor, scale: Tensor, bias: Tensor) -> Tensor:
    return (values + shift) * scale + bias
