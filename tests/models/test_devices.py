import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from torch import nn
from torch.overrides import TorchFunctionMode

from adequacy.data import InputError, Trace
from adequacy.models.devices import fitting_batch_size, full_precision, machine_fault
from adequacy.models.forward import forward
from adequacy.proxies.training import Training

backends = torch.backends
OPERATIONS = {
    "cuda": [backends.cuda.matmul, backends.cudnn.conv, backends.cudnn.rnn],
    "cpu": [backends.mkldnn.matmul, backends.mkldnn.conv, backends.mkldnn.rnn],
}


def precisions(*devices):
    return [operation.fp32_precision for device in devices for operation in OPERATIONS[device]]


def under_each_top_setting():
    """Only a change at the top shows which settings are inherited."""
    seen = [precisions("cuda", "cpu")]
    for top in ("none", "ieee", "tf32"):
        with backends.flags(fp32_precision=top):
            seen.append(precisions("cuda", "cpu"))
    return seen


@pytest.mark.parametrize("device", ["cuda", "cpu"])
@pytest.mark.parametrize(
    "levels",
    [[], [backends], [backends.cudnn], [backends, backends.cuda.matmul], [backends.mkldnn.matmul]],
    ids=["default", "top", "cudnn", "top and own", "own"],
)
def test_precision_is_full_inside_and_the_callers_afterwards(device, levels):
    try:
        for level in levels:
            level.fp32_precision = "tf32"
        before = under_each_top_setting()
        with pytest.raises(KeyError), full_precision(device):
            assert set(precisions(device)) <= {"ieee", "none"}
            raise KeyError
        assert under_each_top_setting() == before
    finally:
        for level in levels:
            level.fp32_precision = "none"


def test_a_model_may_set_cudnns_flags():
    """In a process of its own, since `flags()` cuts cuDNN's settings off from their defaults."""
    code = """
from torch.backends import cudnn
from adequacy.models.devices import full_precision
with full_precision("cuda"):
    with cudnn.flags(enabled=False):
        assert not cudnn.enabled
    assert cudnn.conv.fp32_precision == "ieee"
assert cudnn.enabled and cudnn.allow_tf32 and cudnn.conv.fp32_precision == "tf32"
"""
    subprocess.run([sys.executable, "-c", code], check=True)


def test_the_callers_autocast_is_held_off():
    ones = torch.ones(2, 2)
    with torch.autocast("cpu"):
        with full_precision("cpu"):
            assert (ones @ ones).dtype == torch.float32
        assert (ones @ ones).dtype == torch.bfloat16


@pytest.mark.parametrize(("gibibytes", "side", "size"), [(80, 224, 417), (8, 224, 41), (80, 28, 4096)])
def test_a_batch_follows_the_gpus_memory(monkeypatch, gibibytes, side, size):
    card = SimpleNamespace(total_memory=gibibytes * 2**30)
    monkeypatch.setattr(torch.cuda, "get_device_properties", lambda _: card)
    assert fitting_batch_size(side**2, torch.device("cuda")) == size


def test_a_lack_of_memory_is_found_behind_the_models_error():
    class Greedy(nn.Module):
        def forward(self, inputs):
            return torch.empty(2**50)

    for model, is_the_machines in ((Greedy(), True), (nn.Linear(5, 2), False)):
        with pytest.raises(InputError) as caught:
            forward(model, torch.ones(2, 3), 2)
        assert ("ran out of memory" in str(machine_fault(caught.value))) == is_the_machines


def test_a_device_without_float64_leaves_the_proxies_to_the_cpu():
    class LikeApplesGpu(TorchFunctionMode):
        def __torch_function__(self, function, types, args=(), kwargs=None):
            result = function(*args, **kwargs or {})
            if getattr(result, "dtype", None) == torch.float64:
                raise TypeError("Cannot convert a MPS Tensor to float64 dtype")
            return result

    trace = Trace(np.eye(2), np.arange(2))
    assert Training(trace, "cpu:0").device == "cpu:0"
    with LikeApplesGpu():
        assert Training(trace, "cpu:0").device == "cpu"
