"""Choose a device, and put inputs on it."""

import numpy as np
import torch

from ..data.errors import InputError


def pick_device(name: str | torch.device | None = None) -> torch.device:
    """The named device, or else CUDA where there is one."""
    if name is None:
        name = "cuda" if torch.cuda.is_available() else "cpu"
    try:
        return torch.empty(0, device=name).device
    except (RuntimeError, AssertionError, ImportError) as error:
        raise InputError(f"Device {name} cannot be used: {str(error).splitlines()[0]}") from error


def to_device(inputs: np.ndarray, device: torch.device) -> torch.Tensor:
    return torch.from_numpy(np.require(inputs, requirements=["C", "W"])).to(device)


def model_input(batch: torch.Tensor, layout: torch.memory_format = torch.contiguous_format) -> torch.Tensor:
    """uint8 NHWC images become NCHW pixel / 255. Other inputs are already what the model takes."""
    if batch.dtype != torch.uint8:
        return batch
    return batch.permute(0, 3, 1, 2).to(torch.float32, memory_format=layout).div_(255)
