"""A second torch device that computes on the CPU, and refuses what a GPU would refuse.

`install` makes it torch's accelerator for the rest of the process, so call it in a process of its own.
"""

from collections import Counter

import torch
from torch.utils import _pytree as pytree
from torch.utils import backend_registration

NAME = "simulated"
counts = Counter()  # of "operations" on the device, and of reads of its "generator"

aten = torch.ops.aten
COPIES = {aten.copy_, aten._copy_from}
TAKE_CPU_INDICES = {aten.index, aten.index_put, aten.index_put_, aten._index_put_impl_}
FACTORIES = [aten.empty.memory_format, aten.empty_strided.default]
FACTORIES += [aten.arange.default, aten.arange.start, aten.arange.start_step, aten.eye.default, aten.eye.m]
FACTORIES += [aten.linspace.default, aten.randperm.default]
_kernels = []  # they last only as long as their library does


class Remote(torch.Tensor):
    """It claims to be on the device. Its numbers are in `local`."""

    __torch_function__ = torch._C._disabled_torch_function_impl

    @staticmethod
    def __new__(cls, local):
        remote = cls._make_wrapper_subclass(
            cls, local.size(), local.stride(), local.storage_offset(), dtype=local.dtype, device=f"{NAME}:0"
        )
        remote.local = local
        return remote

    @classmethod
    def __torch_dispatch__(cls, operation, types, args=(), kwargs=None):
        return _compute(operation, args, kwargs or {})

    @property
    def data(self):
        return self.detach()

    @data.setter
    def data(self, other):
        """This is how a module changes the layout of its parameters."""
        torch.Tensor.data.__set__(self, other)
        self.local = other.local

    def numpy(self, force=False):
        if force:
            return self.cpu().detach().numpy()
        raise TypeError(f"A tensor on {self.device} has to be copied to the CPU first.")

    def tolist(self):
        return self.cpu().tolist()

    def __repr__(self):
        return f"Remote({self.local})"


def _require_one_device(operation, args, kwargs):
    if operation.overloadpacket in COPIES:
        return
    if operation.overloadpacket in TAKE_CPU_INDICES:
        args = args[:1] + args[2:]
    for value in pytree.tree_leaves((args, kwargs)):
        if isinstance(value, torch.Tensor) and not isinstance(value, Remote) and value.dim() > 0:
            raise RuntimeError(f"{operation} got tensors on two devices, {NAME}:0 and cpu.")


def _compute(operation, args, kwargs):
    counts["operations"] += 1
    _require_one_device(operation, args, kwargs)
    target, owners = kwargs.get("device"), {}

    def unwrap(tensor):
        local = tensor.local if isinstance(tensor, Remote) else tensor
        owners[id(local)] = tensor
        return local

    args, kwargs = pytree.tree_map_only(torch.Tensor, unwrap, (args, kwargs))
    result = operation(*args, **(kwargs | {"device": "cpu"} if target else kwargs))
    if target and target.type == "cpu":
        return result
    if operation._schema.is_mutable:
        return pytree.tree_map_only(
            torch.Tensor, lambda t: owners[id(t)] if id(t) in owners else Remote(t), result
        )
    return pytree.tree_map_only(torch.Tensor, Remote, result)


class _Runtime(backend_registration._DummyBackendModule):
    def get_rng_state(self, device=None):
        counts["generator"] += 1
        return torch.get_rng_state()

    def set_rng_state(self, state, device=None):
        torch.set_rng_state(state)

    def get_amp_supported_dtype(self):
        return [torch.bfloat16, torch.float16]


def install():
    backend_registration._setup_privateuseone_for_python_backend(NAME, _Runtime())
    torch.autograd.set_multithreading_enabled(False)  # the device has no thread of its own
    _kernels.append(library := torch.library.Library("aten", "IMPL"))
    for factory in FACTORIES:
        library.impl(factory, lambda *args, op=factory, **kwargs: _compute(op, args, kwargs), "PrivateUse1")
    library.impl(
        "_copy_from", lambda source, to, *_: _compute(aten.copy_.default, (to, source), {}), "PrivateUse1"
    )
