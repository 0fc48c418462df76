"""Image files to uint8 pixels of one shape, as a viewer shows them."""

import hashlib
import io
import math
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Literal, NamedTuple

import numpy as np
import PIL
from PIL import ExifTags, Image, ImageOps, UnidentifiedImageError

from .arrays import as_array
from .cache import cached_arrays
from .errors import InputError
from .hashing import digest
from .limits import check_bytes, check_pixels

# Pillow knows more formats, and hands some of them (EPS) to other programs.
FORMATS = ("PNG", "JPEG", "PPM", "BMP", "TIFF", "WEBP", "GIF", "JPEG2000", "AVIF")
IMAGE_SUFFIXES = (
    *(".png", ".jpg", ".jpeg", ".jfif", ".ppm", ".pgm", ".pbm", ".pnm", ".bmp", ".tif", ".tiff", ".webp"),
    *(".gif", ".jp2", ".avif"),
    *(".heic", ".heif", ".jxl", ".dcm"),  # cannot be decoded, and must not go missing in silence
)
GREY_MODES = ("1", "L", "LA", "I", "I;16", "I;16L", "I;16B")
CACHED_FROM = 1000  # files
VERSION = 3  # of the cached sets; raise it when decoding changes

Shape = tuple[int, ...]  # height, width, channels
Resize = Literal["squash", "crop"]  # how a picture gets other proportions


@dataclass(frozen=True)
class EmbeddedFile:
    """An image file that lies inside another file."""

    name: str
    content: Any  # bytes, or an Arrow buffer

    def __str__(self) -> str:
        return self.name

    def open(self, mode: str) -> io.BytesIO:
        return io.BytesIO(self.content)


ImageFile = Path | EmbeddedFile


class Decoded(NamedTuple):
    pixels: np.ndarray
    resized: int  # how many images had another size
    converted: int  # how many had other channels


@dataclass(frozen=True)
class PictureFiles:
    """Image files. Iterating decodes them one at a time, each at its own size and depth."""

    files: Sequence[ImageFile]

    def __len__(self) -> int:
        return len(self.files)

    def __iter__(self) -> Iterator[np.ndarray]:
        for file in self.files:
            with _opened(file) as image:
                pixels = as_pixels(image)
            yield pixels

    @cached_property
    def digest(self) -> str:
        hashed = hashlib.sha256()
        for file in self.files:
            with file.open("rb") as stream:
                while block := stream.read(2**16):
                    hashed.update(block)
                hashed.update(stream.tell().to_bytes(8))
        return hashed.hexdigest()

    def usual_shape(self) -> Shape:
        """The commonest size, and RGB unless the set is grey in storage and in content."""
        sizes, modes = Counter[tuple[int, int]](), Counter[str]()
        for file in self.files:
            with _opened(file) as image:
                # PNG's own getexif decodes the whole image. TIFF reports its size already turned.
                turned = image.format != "TIFF" and Image.Image.getexif(image).get(ExifTags.Base.Orientation)
                sizes[image.size if turned in (5, 6, 7, 8) else (image.height, image.width)] += 1
                modes[image.mode] += 1
        grey = sum(modes[mode] for mode in GREY_MODES)
        is_grey = grey == len(self) or (
            2 * (grey + modes["P"]) >= len(self) and all((each == each[..., :1]).all() for each in self)
        )
        return *max(sizes, key=lambda size: (sizes[size], size[0] * size[1], size)), 1 if is_grey else 3


def is_image_name(name: str) -> bool:
    return name.lower().endswith(IMAGE_SUFFIXES)


def decode(
    pictures: PictureFiles | Sequence[np.ndarray] | np.ndarray, shape: Shape, resize: Resize, source: str
) -> Decoded:
    """Bring files, or pictures in memory, to one shape."""
    height, width, _ = shape
    check_bytes(f"{source}: {len(pictures):,} images of {width}×{height}", len(pictures) * math.prod(shape))
    pixels, resized, converted = np.empty((len(pictures), *shape), np.uint8), 0, 0
    for row, picture in enumerate(pictures):
        name = pictures.files[row] if isinstance(pictures, PictureFiles) else "An image"
        pixels[row] = fit_picture(picture, shape, resize, name)
        resized += picture.shape[:2] != shape[:2]
        converted += picture.shape[2] != shape[2]
    return Decoded(pixels, resized, converted)


def decode_cached(
    files: PictureFiles, shape: Shape | None, source: str, resize: Resize = "squash"
) -> Decoded:
    """As `decode`, by way of the cache. Without a `shape`, they get their usual one."""

    def decoded() -> dict[str, Any]:
        return decode(files, shape or files.usual_shape(), resize, source)._asdict()

    if len(files) < CACHED_FROM:
        return Decoded(**decoded())
    found = cached_arrays("decoded", digest(files.digest, shape, resize, VERSION, PIL.__version__), decoded)
    return Decoded(found["pixels"], int(found["resized"]), int(found["converted"]))


def as_pixels(image: Image.Image) -> np.ndarray:
    """HWC, upright and opaque. Pixels of more than 8 bits keep their depth, for the user's own code."""
    ImageOps.exif_transpose(image, in_place=True)
    if image.mode == "F" or image.mode.startswith("I"):
        whole = np.int32 if image.mode == "I" and image.format == "TIFF" else np.uint16
        return np.atleast_3d(np.asarray(image).astype(np.float32 if image.mode == "F" else whole))
    mode = "L" if image.mode in GREY_MODES else "RGB"
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return np.atleast_3d(np.asarray(image.convert(mode)))


def as_input(value: Any) -> np.ndarray:
    """A picture of 8 or 16 bits becomes HWC. Other numbers are what the model takes, and stay as they are."""
    if isinstance(value, Image.Image):
        return as_pixels(value)
    values = as_array(value)
    if values.dtype in (np.uint8, np.uint16):
        values = np.atleast_3d(values) if values.ndim == 2 else values
        if values.ndim == 3 and {1, 3} & {values.shape[0], values.shape[2]}:
            return values if values.shape[2] in (1, 3) else values.transpose(1, 2, 0)
    elif values.dtype.kind in "fi" and values.ndim:
        return values
    raise InputError(
        f"An input must be a grey or RGB picture, or a tensor, not {type(value).__name__} {values.shape}."
    )


def as_picture(pixels: np.ndarray) -> Image.Image:
    return Image.fromarray(pixels[..., 0] if pixels.shape[2] == 1 else pixels)


def fit_picture(
    pixels: np.ndarray, shape: Shape, resize: Resize = "squash", name: object = "An image"
) -> np.ndarray:
    """As uint8 of that shape. A crop keeps the largest part in the middle that has its proportions."""
    if resize == "crop":
        scale = min(pixels.shape[0] / shape[0], pixels.shape[1] / shape[1])
        height, width = (max(1, round(side * scale)) for side in shape[:2])
        top, left = (pixels.shape[0] - height) // 2, (pixels.shape[1] - width) // 2
        pixels = pixels[top : top + height, left : left + width]
    if pixels.dtype == np.uint16:
        pixels = ((pixels.astype(np.uint32) + 128) // 257).astype(np.uint8)
    elif pixels.dtype != np.uint8:
        raise InputError(
            f"{name} has {pixels.dtype} pixels, with no fixed white level. Save it with 8 or 16 unsigned "
            "bits, or give assess a --transform."
        )
    if pixels.shape == shape:
        return pixels
    picture = as_picture(pixels).convert("L") if shape[2] == 1 else as_picture(pixels)
    resized = picture.resize((shape[1], shape[0]), Image.Resampling.BILINEAR)
    return np.broadcast_to(np.atleast_3d(np.asarray(resized)), shape)


def shrink(pixels: np.ndarray, longest: int) -> np.ndarray:
    scale = min(1, longest / max(pixels.shape[:2]))
    return fit_picture(pixels, (*(max(1, round(side * scale)) for side in pixels.shape[:2]), pixels.shape[2]))


def describe_changes(shape: Shape, resized: int, converted: int, resize: Resize | None = None) -> list[str]:
    count, height, width, channels = shape
    changes = {
        f"{'cropped and resized' if resize == 'crop' else 'resized'} to {width}×{height}": resized,
        f"converted to {'grey' if channels == 1 else 'RGB'}": converted,
    }
    return [
        change if changed == count else f"{changed:,} of {count:,} images {change}"
        for change, changed in changes.items()
        if changed
    ]


@contextmanager
def _opened(file: ImageFile) -> Iterator[Image.Image]:
    Image.init()
    formats = [name for name in FORMATS if name in Image.OPEN]
    try:
        with file.open("rb") as stream, Image.open(stream, formats=formats) as image:
            check_pixels("it", image.height, image.width)
            yield image
    except UnidentifiedImageError as error:
        raise InputError(f"{file} is damaged, or is not one of {', '.join(formats)}.") from error
    except (OSError, SyntaxError, ValueError, EOFError, Image.DecompressionBombError) as error:
        raise InputError(f"Cannot read the image {file}: {str(error).rstrip('.')}.") from error
