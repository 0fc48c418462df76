"""The built-in corruptions, and the only place that imports albumentations.

A corruption is a function from (severity 1 to 5, the image's shorter side) to an albumentations transform.
Lengths scale with the side, and amplitudes with each image's own contrast, so that dark images survive.
Recorded pools are rebuilt from these numbers: changing one changes their bytes.
"""

import copy
import os
import random
from collections.abc import Callable
from functools import cache
from typing import Any

os.environ["NO_ALBUMENTATIONS_UPDATE"] = "1"  # otherwise its import goes to the network

import albumentations as A
import cv2
import numpy as np

from ..data import InputError

Effect = Callable[[np.ndarray, np.random.Generator], np.ndarray]
FAINTEST = 24.0  # in grey levels: the least contrast that fading may leave


def fog(severity: int, side: int) -> Any:
    """Light scattered by patchy mist: scene × t + airlight × (1 − t), for a smooth transmission map t."""
    transmission = (0.75, 0.6, 0.47, 0.36, 0.27)[severity - 1]

    def effect(image: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        airlight = min(235.0, float(image.mean()) + 1.2 * _contrast(image))
        thickness = np.exp(0.36 * _clouds(image.shape[0], image.shape[1], rng))
        through = (_fading(image, transmission) ** thickness)[..., None]
        return image * through + airlight * (1 - through)

    return _Transform(effect)


def gaussian_blur(severity: int, side: int) -> Any:
    sigma = side * (0.018, 0.025, 0.032, 0.04, 0.048)[severity - 1]
    return A.GaussianBlur(sigma_limit=(sigma, sigma))


def motion_blur(severity: int, side: int) -> Any:
    """A straight streak in any direction. Albumentations' has whole odd lengths: too coarse at 28 px."""
    length = side * (0.07, 0.1, 0.135, 0.17, 0.21)[severity - 1]
    reach = int(length / 2) + 1
    y, x = np.mgrid[-reach : reach + 1, -reach : reach + 1]

    def effect(image: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        angle = rng.uniform(0, np.pi)
        along, across = x * np.cos(angle) + y * np.sin(angle), y * np.cos(angle) - x * np.sin(angle)
        kernel = (length / 2 + 0.5 - abs(along)).clip(0, 1) * (1 - abs(across)).clip(0, 1)
        return cv2.filter2D(image, -1, kernel / kernel.sum(), borderType=cv2.BORDER_REPLICATE)

    return _Transform(effect)


def gaussian_noise(severity: int, side: int) -> Any:
    sigma = (0.05, 0.09, 0.14, 0.2, 0.27)[severity - 1]
    return _Transform(lambda image, rng: image + rng.normal(0, sigma * _contrast(image), image.shape))


def impulse_noise(severity: int, side: int) -> Any:
    """Salt and pepper, as bright and as dark as the image's contrast allows."""
    share = (0.02, 0.04, 0.07, 0.11, 0.16)[severity - 1]

    def effect(image: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        draw = rng.random((*image.shape[:2], 1))
        mean, contrast = image.mean(), _contrast(image)
        return np.where(draw < share / 2, mean - contrast, np.where(draw < share, mean + contrast, image))

    return _Transform(effect)


def brightness(severity: int, side: int) -> Any:
    """Darker or lighter: a blend with black or with white."""
    kept = (0.85, 0.72, 0.6, 0.48, 0.36)[severity - 1]

    def effect(image: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        share = _fading(image, kept)
        return image * share + 255 * rng.integers(2) * (1 - share)

    return _Transform(effect)


def contrast(severity: int, side: int) -> Any:
    kept = (0.75, 0.58, 0.44, 0.32, 0.22)[severity - 1]
    return _Transform(lambda image, rng: (image - image.mean()) * _fading(image, kept) + image.mean())


def jpeg(severity: int, side: int) -> Any:
    # Its blocks are 8 px whatever the image's size, so small images need a higher quality.
    quality = ((70, 50, 35, 25, 18) if side < 96 else (30, 20, 14, 10, 7))[severity - 1]
    compress = A.ImageCompression(quality_range=(quality, quality), p=1)

    def effect(image: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        gain = 255 // max(1, int(image.max()))  # JPEG's fixed steps would erase a dark image
        return compress(image=image * np.uint8(gain))["image"] / gain

    return _Transform(effect)


def rotation(severity: int, side: int) -> Any:
    angles = (-4 * severity, 4 * severity)
    return A.OneOf([A.Rotate((angle, angle), border_mode=cv2.BORDER_REPLICATE) for angle in angles])


BUILT_IN = {
    corruption.__name__: corruption
    for corruption in (
        fog,
        gaussian_blur,
        motion_blur,
        gaussian_noise,
        impulse_noise,
        brightness,
        contrast,
        jpeg,
        rotation,
    )
}


def is_transform(candidate: Any) -> bool:
    return isinstance(candidate, A.BasicTransform | A.BaseCompose)


def seeded(transform: Any, is_users: bool = True) -> Callable[[np.ndarray, int], np.ndarray]:
    """Return (image, seed) -> image. It always applies the transform, whatever its `p`."""
    own = copy.deepcopy(transform) if is_users else transform
    try:
        if is_users:
            A.Compose([own], strict=True)
    except ValueError as error:  # a misspelt argument would silently give the destructive default
        raise InputError(str(error)) from error

    def apply(image: np.ndarray, seed: int) -> np.ndarray:
        own.set_random_state(np.random.default_rng(seed), random.Random(seed))
        return own(image=image.copy(), force_apply=True)["image"]

    return apply


class _Transform(A.ImageOnlyTransform):
    def __init__(self, effect: Effect) -> None:
        super().__init__(p=1)
        self.effect = effect

    def apply(self, img: np.ndarray, *args: Any, **params: Any) -> np.ndarray:
        return np.rint(self.effect(img, self.random_generator)).clip(0, 255).astype(np.uint8)


def _contrast(image: np.ndarray) -> float:
    """The grey levels that the subject spans. The middle counts alone, as a bright sky may surround it."""
    top, left = image.shape[0] // 4, image.shape[1] // 4
    middle = image[top : image.shape[0] - top, left : image.shape[1] - left]
    return min(255.0, max(FAINTEST, 3.5 * float(min(image.std(), middle.std()))))


def _fading(image: np.ndarray, kept: float) -> float:
    """The share of its contrast that an image keeps: `kept`, or more if it is faint already."""
    return max(kept, kept**0.25 * FAINTEST / _contrast(image))


def _clouds(height: int, width: int, rng: np.random.Generator) -> np.ndarray:
    """Smooth fractal noise with mean 0 and deviation about 1."""
    field = np.zeros((height, width))
    for knots, weight in ((3, 1.0), (5, 0.6), (9, 0.25)):
        field += weight * _spline(height, knots) @ rng.normal(size=(knots, knots)) @ _spline(width, knots).T
    return (field - field.mean()) / (field.std() + 1e-6)


@cache
def _spline(length: int, knots: int) -> np.ndarray:
    """Weights that spread `knots` values smoothly over `length` pixels."""
    weights = np.exp(-2 * (np.linspace(0, knots - 1, length)[:, None] - np.arange(knots)) ** 2)
    return weights / weights.sum(axis=1, keepdims=True)
