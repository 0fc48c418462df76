"""A recording's fine-tuned weights, as coarse changes from the pretrained ones, which compress well."""

from collections.abc import Mapping

import torch

Weights = Mapping[str, torch.Tensor]
CHANGE, STEP = ":change", ":step"
LARGE = 2**16  # weights in a tensor
STEPS_PER_DEVIATION = 2


def packed(weights: Weights, pretrained: Weights) -> dict[str, torch.Tensor]:
    found = {}
    for name, values in weights.items():
        if name in pretrained and values.numel() > LARGE:
            step = (change := values - pretrained[name]).std() / STEPS_PER_DEVIATION
            found |= {
                name + CHANGE: (change / step).round().clamp(-127, 127).to(torch.int8),
                name + STEP: step,
            }
        else:
            found[name] = values
    return found


def unpacked(weights: Weights, pretrained: Weights) -> dict[str, torch.Tensor]:
    changed = [name.removesuffix(CHANGE) for name in weights if name.endswith(CHANGE)]
    plain = {name: values for name, values in weights.items() if not name.endswith((CHANGE, STEP))}
    return plain | {
        name: pretrained[name] + weights[name + CHANGE] * weights[name + STEP] for name in changed
    }
