"""A quicker 3×3 convolution for the last blocks of a network on small pictures.

On a map of 3×3 positions, 40% of a padded convolution's products are with zeros, and the CPU's kernels
for its gradient are slow. One dense product for each of the nine taps has neither fault.
"""

from collections.abc import Iterable
from itertools import product

import torch
from torch import nn
from torch.nn import functional

MOST_POSITIONS = 9  # at 4×4, little is gained
FEWEST_CHANNELS = 256  # below that, nine products cost more than they save


def speed_up_small_maps(layers: Iterable[nn.Module]) -> None:
    """In place. The layers compute the same function, up to rounding."""
    for layer in layers:
        if type(layer) is nn.Conv2d and _is_wide_and_keeps_its_size(layer):
            layer.__class__ = _TapByTap


def _is_wide_and_keeps_its_size(layer: nn.Conv2d) -> bool:
    is_plain = (
        layer.stride == layer.dilation == (1, 1) and layer.groups == 1 and layer.padding_mode == "zeros"
    )
    is_wide = layer.in_channels >= FEWEST_CHANNELS
    return is_plain and is_wide and (layer.kernel_size, layer.padding) == ((3, 3), (1, 1))


class _TapByTap(nn.Conv2d):
    def _conv_forward(
        self, input: torch.Tensor, weight: torch.Tensor, bias: torch.Tensor | None
    ) -> torch.Tensor:
        height, width = input.shape[-2:]
        if height * width > MOST_POSITIONS or input.ndim != 4 or input.device.type != "cpu":
            return super()._conv_forward(input, weight, bias)
        maps = input.permute(2, 3, 0, 1).contiguous()  # rows, columns, inputs, channels
        taps = weight.permute(0, 2, 3, 1).flatten(1, 2).unbind(1)
        total = functional.linear(maps, taps[4], bias)  # the middle tap reaches every position
        for tap, (down, across) in zip(taps, product((-1, 0, 1), repeat=2), strict=True):
            if down or across:
                reached = maps[_inside(down, height), _inside(across, width)].contiguous()
                total[_inside(-down, height), _inside(-across, width)] += functional.linear(reached, tap)
        return total.permute(2, 3, 0, 1).contiguous(memory_format=torch.channels_last)


def _inside(shift: int, length: int) -> slice:
    """The positions that a shift reaches without leaving the map."""
    return slice(max(shift, 0), length + min(shift, 0))
