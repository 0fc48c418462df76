"""The serving preprocessing, as a module that takes NCHW pixel / 255."""

import torch
from torch import nn

from ..data import InputError
from ..models.loading import load_callable
from .settings import Preprocessing


class Steps(nn.Module):
    """Centre crop, channel order, scale, normalisation and layout, in that order."""

    mean: torch.Tensor
    std: torch.Tensor

    def __init__(self, settings: Preprocessing, shape: tuple[int, ...]) -> None:
        super().__init__()
        height, width, channels = shape
        if settings.crop and settings.crop > min(height, width):
            raise InputError(f"preprocessing.crop is {settings.crop}, and the images are {width}×{height}.")
        if settings.channels == "bgr" and channels == 1:
            raise InputError("preprocessing.channels is bgr, and the images are grey.")
        for name in ("mean", "std"):
            values = torch.tensor(getattr(settings, name), dtype=torch.float32).reshape(-1, 1, 1)
            if len(values) not in (1, channels):
                raise InputError(f"preprocessing.{name} takes 1 value or one per channel ({channels}).")
            self.register_buffer(name, values)
        self.settings = settings
        self.rows, self.columns = (_centre(side, settings.crop or side) for side in (height, width))

    def forward(self, images: torch.Tensor) -> torch.Tensor:
        images = images[:, :, self.rows, self.columns]
        if self.settings.channels == "bgr":
            images = images[:, [2, 1, 0]]
        images = (images * (255 / self.settings.divide_by) - self.mean) / self.std
        return images.permute(0, 2, 3, 1) if self.settings.layout == "nhwc" else images


class OwnFunction(nn.Module):
    """The user's function, from a batch of uint8 NHWC pixels to the model's input."""

    def __init__(self, spec: str) -> None:
        super().__init__()
        self.function = load_callable(spec)

    def forward(self, images: torch.Tensor) -> torch.Tensor:
        pixels = (images * 255).round().to(torch.uint8).permute(0, 2, 3, 1).contiguous()
        values = self.function(pixels.numpy())
        return values if isinstance(values, torch.Tensor) else torch.from_numpy(values.copy())


def _centre(side: int, crop: int) -> slice:
    start = round((side - crop) / 2)  # as torchvision's CenterCrop
    return slice(start, start + crop)
