"""What the validity check's judges learn from: training images made harder, and images spoilt for good.

These are quick, batched distortions of float NCHW squares, apart from the corruptions that get judged.
"""

import torch
from torch import Tensor
from torch.nn import functional as F


def blurred(images: Tensor, sigma: Tensor | float) -> Tensor:
    """Gaussian blur. `sigma` is in pixels: one value, or one per image with shape (count, 1, 1, 1)."""

    def weights(length: int) -> Tensor:
        steps = torch.arange(length, device=images.device)
        # The floor keeps products clear of denormal numbers, which are slow.
        return (-0.5 * ((steps[:, None] - steps) / sigma) ** 2).clamp(min=-20).softmax(-1)

    return weights(images.shape[2]) @ images @ weights(images.shape[3]).mT


class Distortions:
    def __init__(self, seed: int, device: torch.device) -> None:
        self.generator = torch.Generator(device).manual_seed(seed)
        self.device = device

    def __call__(self, images: Tensor, natural: int) -> Tensor:
        """The first `natural` images made harder. The rest are spoilt, in five ways."""
        drowned, smeared, cut, inverted, cloudy = images[natural:].tensor_split(5)
        for axis in (2, 3):
            strips = cut.tensor_split(4, axis)
            cut = torch.cat([strips[place] for place in (2, 0, 3, 1)], axis)
        knots = int(torch.randint(3, 12, (), generator=self.generator, device=self.device))
        cloudy = _mean(cloudy) + self._sometimes(cloudy, 0.8, 0.4) * self._field(
            cloudy, images.shape[1], knots
        )
        width = images.shape[2] * 0.09 * 8 ** self._uniform(len(smeared), 1, 1, 1) ** 2
        sigma = _contrast(drowned) * (0.38 + self._uniform(len(drowned), 1, 1, 1) ** 2)
        drowned = (drowned + sigma * self._normal(*drowned.shape)).clamp(0, 1)
        harder = self._harder(torch.cat([images[:natural], cut, 1 - inverted, cloudy]))
        return torch.cat([harder, drowned, blurred(smeared, width)])

    def _harder(self, images: Tensor) -> Tensor:
        """Bent, patched, blurred, veiled and noisy, but still showing the label."""
        side = images.shape[2]
        contrast = _contrast(images)
        images = self._patched(self._bent(images), contrast)
        images = blurred(images, 0.1 + side * self._sometimes(images, 0.25, 0.045))
        images = images + contrast * self._sometimes(images, 0.3, 0.3) * self._normal(*images.shape)
        specks = self._uniform(len(images), 1, side, side) / self._sometimes(images, 0.15, 0.15)
        images = torch.where(specks < 1, _mean(images) + contrast * (specks - 0.5).sign(), images).clamp(0, 1)
        through = torch.exp(-self._sometimes(images, 0.3, 1.3) * (0.4 * self._field(images, 1, 5)).exp())
        return torch.lerp((_mean(images) + 1.2 * contrast).clamp(max=0.95), images, through)

    def _bent(self, images: Tensor) -> Tensor:
        count = len(images)
        turn = 0.14 * self._normal(count, 1, 1) * images.new_tensor([[0, -1, 0], [1, 0, 0]])
        affine = torch.eye(2, 3, device=self.device) + turn + 0.06 * self._normal(count, 2, 3)
        grid = F.affine_grid(affine, list(images.shape), align_corners=False)
        grid = grid + (self._sometimes(images, 0.5, 0.08) * self._field(images, 2, 5)).permute(0, 2, 3, 1)
        bent = F.grid_sample(images, grid, padding_mode="border", align_corners=False)
        # Resampling softens, so some stay as sharp as they were.
        return torch.where(self._uniform(count, 1, 1, 1) < 0.25, images, bent)

    def _patched(self, images: Tensor, contrast: Tensor) -> Tensor:
        count, side = len(images), images.shape[2]
        offsets = torch.linspace(0, 1, side, device=self.device) - self._uniform(count, 2, 1, 1)
        inside = offsets.abs() < self._sometimes(images, 0.25, 0.12)
        shade = _mean(images) + contrast * (2 * self._uniform(count, 1, 1, 1) - 1)
        return torch.where(inside[:, :1] & inside[:, 1:].mT, shade.clamp(0, 1), images)

    def _field(self, images: Tensor, channels: int, knots: int) -> Tensor:
        coarse = self._normal(len(images), channels, knots, knots)
        return F.interpolate(coarse, images.shape[2:], mode="bilinear", align_corners=True)

    def _sometimes(self, images: Tensor, share: float, most: float) -> Tensor:
        """Per image: uniform up to `most` for a `share` of them, and 0 for the rest."""
        return most * (1 - self._uniform(len(images), 1, 1, 1) / share).clamp(min=0)

    def _uniform(self, *shape: int) -> Tensor:
        return torch.rand(shape, generator=self.generator, device=self.device)

    def _normal(self, *shape: int) -> Tensor:
        return torch.randn(shape, generator=self.generator, device=self.device)


def _mean(images: Tensor) -> Tensor:
    return images.mean((1, 2, 3), keepdim=True)


def _contrast(images: Tensor) -> Tensor:
    return (3.5 * _mean((images - _mean(images)) ** 2).sqrt()).clamp(0.05, 1)
