"""Apply a corruption to images, each with randomness of its own."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ..data import InputError
from ..data.errors import describe
from ..data.hashing import digest

SEVERITIES = (1, 2, 3, 4, 5)

# A built-in's name, an albumentations transform, or a function from (severity, side) to one.
Corruption = str | Callable[..., Any]
Corruptions = Sequence[Corruption] | None  # None stands for all the built-in ones


def corruption_names() -> tuple[str, ...]:
    """Return the names of the built-in corruptions.

    Examples
    --------
    >>> corruption_names()[:2]
    ('fog', 'gaussian_blur')
    """
    from .transforms import BUILT_IN

    return tuple(BUILT_IN)


def name_of(corruption: Corruption) -> str:
    """The name under which a corruption is seeded and recorded."""
    if not isinstance(corruption, str):
        return getattr(corruption, "__name__", type(corruption).__name__)
    if corruption not in corruption_names():
        raise InputError(
            f"There is no corruption {corruption!r}. Choose from {', '.join(corruption_names())}."
        )
    return corruption


def by_name(corruptions: Corruptions) -> dict[str, Corruption]:
    chosen = corruption_names() if corruptions is None else corruptions
    named = {name_of(corruption): corruption for corruption in chosen}
    if not named or len(named) < len(chosen):
        raise InputError("Choose at least one corruption, and give each a name of its own.")
    return named


def corrupt(images: np.ndarray, corruption: Corruption, severity: int, seed: int = 0) -> np.ndarray:
    """Return corrupted copies of images.

    An image's randomness comes from the seed, the corruption's name, the severity and its own pixels, so
    order and batching change nothing.

    Parameters
    ----------
    images
        An array of uint8, of shape (count, height, width, channels).
    corruption
        A built-in's name, an albumentations transform (equally strong at every severity), or a function that
        makes one from the severity and the images' shorter side.
    severity
        A number from 1 to 5.
    seed
        The same seed gives the same pixels.

    Examples
    --------
    >>> corrupt(np.zeros((2, 32, 32, 3), np.uint8), "fog", severity=3).shape
    (2, 32, 32, 3)
    """
    from .transforms import BUILT_IN

    if images.dtype != np.uint8 or images.ndim != 4 or images.shape[3] not in (1, 3):
        raise InputError(
            f"Images must be uint8 (count, height, width, 1 or 3), not {images.dtype} {images.shape}."
        )
    if severity not in SEVERITIES:
        raise InputError(f"Severity runs from 1 to 5, and {severity!r} was given.")
    name = name_of(corruption)
    if isinstance(corruption, str):
        return _apply(images, BUILT_IN[corruption], name, int(severity), int(seed))
    if isinstance(corruption, type) and corruption.__module__.startswith("albumentations."):
        raise InputError(f"{name} is a class. Give a transform with its arguments, such as {name}(…).")
    try:
        return _apply(images, corruption, name, int(severity), int(seed))
    except InputError:
        raise
    except Exception as error:  # the user's code can raise anything
        raise InputError(f"On images of {images.shape[1:]}, {name} raised {describe(error)}") from error


def _apply(images: np.ndarray, make: Callable[..., Any], name: str, severity: int, seed: int) -> np.ndarray:
    from .transforms import BUILT_IN, is_transform, seeded

    transform = make if is_transform(make) else make(severity, min(images.shape[1:3]))
    if not is_transform(transform):
        raise InputError(f"{name} must return an albumentations transform, not {type(transform).__name__}.")

    apply, setting = seeded(transform, make not in BUILT_IN.values()), digest(seed, name, severity)
    corrupted = np.empty(images.shape, np.uint8)
    for row, image in enumerate(images):
        result = np.atleast_3d(apply(image, int(digest(setting, image), 16)))
        if (result.shape, result.dtype) != (image.shape, image.dtype):
            raise InputError(
                f"{name} turned a uint8 {image.shape} image into {result.dtype} {result.shape}. "
                "A corruption must keep the shape and the type."
            )
        corrupted[row] = result
    return corrupted
