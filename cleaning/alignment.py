"""Lay one thumbnail over another, and measure how much detail they share."""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

COARSE_SIDE = 12
LEAST_OVERLAP = 0.6
AT_ONCE = 256  # thumbnails, which then stay in the processor's cache


def _warps() -> Tensor:
    shifts = [(x, y) for x in (0, -0.15, 0.15) for y in (0, -0.15, 0.15)]
    moves = [(1.0, x, y) for x, y in shifts] + [(0.87, 0, 0), (1.15, 0, 0)]
    return torch.tensor([[[mirror * zoom, 0, x], [0, zoom, y]] for zoom, x, y in moves for mirror in (1, -1)])


STARTS = _warps()  # shifted, zoomed and mirrored views, from which an alignment may start


def inverted(warps: Tensor) -> Tensor:
    turn = torch.linalg.inv(warps[:, :, :2])
    return torch.cat([turn, -turn @ warps[:, :, 2:]], 2)


def coarse_edges(thumbnails: np.ndarray | Tensor) -> Tensor:
    return _edges(thumbnails, 1.1, 3.75, COARSE_SIDE)


def fine_edges(thumbnails: np.ndarray | Tensor) -> Tensor:
    return _edges(thumbnails, 0.5, 1.5, thumbnails.shape[-1])


def _edges(thumbnails: np.ndarray | Tensor, grain: float, lighting: float, side: int) -> Tensor:
    """A band-pass filter. Strong edges are damped, so that faint detail counts too."""
    length = thumbnails.shape[-1]
    gaps = ((torch.arange(side) + 0.5) * length / side - 0.5)[:, None] - torch.arange(length)
    narrow, wide = ((-0.5 * (gaps / sigma) ** 2).clamp(min=-20).softmax(1) for sigma in (grain, lighting))
    parts = []
    for part in torch.as_tensor(thumbnails).split(AT_ONCE):
        pixels = part.float()
        band = narrow @ (pixels @ narrow.T) - wide @ (pixels @ wide.T)
        size = band.abs()
        parts.append(band.div_(size.add_(size.mean((-2, -1), keepdim=True) + 0.05)))
    return torch.cat(parts)


def _points(side: int) -> Tensor:
    steps = (torch.arange(side) + 0.5) * 2 / side - 1
    down, across = torch.meshgrid(steps, steps, indexing="ij")
    return torch.stack([across, down, torch.ones_like(down)]).flatten(1)


def warped(pictures: Tensor, warps: Tensor, mode: str = "bilinear") -> tuple[Tensor, Tensor]:
    """Return the pictures under the affine maps, and which of the pixels came from inside them."""
    count, side, _ = pictures.shape
    grid = (warps @ _points(side)).view(count, 2, side, side)
    pixels = F.grid_sample(pictures[:, None], grid.permute(0, 2, 3, 1), mode, "border", align_corners=False)
    return pixels[:, 0], grid.abs().amax(1) < 1


def aligned(fixed: Tensor, moving: Tensor, warps: Tensor, steps: int) -> Tensor:
    """Improve the affine maps that lay `moving` over `fixed`, by Lucas and Kanade's method."""
    side = fixed.shape[-1]
    points = _points(side)
    down, across = (each.flatten(1)[:, None] for each in torch.gradient(fixed, dim=(1, 2), spacing=2 / side))
    basis = torch.cat([across * points, down * points, fixed.flatten(1)[:, None]], 1)  # the last is contrast
    weighted = basis * (1 - points[:2] ** 4).prod(0)
    normal = weighted @ basis.mT
    ridge = 1e-3 * normal.diagonal(dim1=1, dim2=2).mean(1) + 1e-6
    inverse = torch.linalg.inv(normal + ridge[:, None, None] * torch.eye(7))
    for _ in range(steps):
        seen = warped(moving, warps)[0].flatten(1)[:, None]
        change = (inverse * (weighted * seen).sum(2)[:, None]).sum(2)
        warps = warps - warps[:, :, :2] @ (change[:, :6] / change[:, 6:].clamp(min=0.3)).view(-1, 2, 3)
    return warps


def correlation(fixed: Tensor, moved: Tensor, inside: Tensor) -> Tensor:
    """Return the correlation where two pictures overlap, or 0 if they overlap too little."""
    one, other = (F.normalize((each * inside).flatten(1)) for each in (fixed, moved))
    return (one * other).sum(1) * (inside.flatten(1).float().mean(1) >= LEAST_OVERLAP)


def shared_detail(fixed: Tensor, moved: Tensor, inside: Tensor, lookalikes: Tensor) -> tuple[Tensor, Tensor]:
    """Return the partial correlation of two pictures given others like them, and how much those leave over.

    Two honest 1s are alike in what all 1s share. Only a copy also has what is left after that.
    """
    mask = inside.flatten(1)[:, None]
    pair, others = torch.stack([fixed, moved], 1).flatten(2) * mask, lookalikes.flatten(2) * mask
    normal = others @ others.mT + 0.05 * torch.eye(others.shape[1])
    rest = pair - torch.linalg.solve(normal, others @ pair.mT).mT @ others
    left_over = rest[:, 0].norm(dim=1) / pair[:, 0].norm(dim=1).clamp(min=1e-6)
    return correlation(rest[:, 0], rest[:, 1], inside.flatten(1)), left_over
