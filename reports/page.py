"""Self-contained HTML pages. Templates escape everything; pictures are embedded."""

import base64
import io
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from jinja2 import Environment, FileSystemLoader, StrictUndefined
from PIL import Image

from . import text

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def render(template: str, **values: Any) -> str:
    """Fill a template of `templates/`. They extend page.html, and import `table` from parts.html."""
    environment = Environment(
        loader=FileSystemLoader(Path(__file__).parent / "templates"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"number": text.number, "duration": text.duration, "image_uri": image_uri}
    return text.plain(environment.get_template(template).render(**values))


def image_uri(pixels: np.ndarray) -> str:
    """A uint8 HWC image as the `src` of an <img>."""
    png = io.BytesIO()
    Image.fromarray(pixels[..., 0] if pixels.shape[-1] == 1 else pixels).save(png, "PNG")
    return _png_uri(png.getvalue())


def figure_uri(figure: "Figure") -> str:
    return _png_uri(figure_bytes(figure, "png"))


def figure_bytes(figure: "Figure", file_format: str) -> bytes:
    content = io.BytesIO()
    figure.savefig(content, format=file_format, dpi=120)
    figure.set_layout_engine("none")  # it is laid out now, and another format need not do that again
    return content.getvalue()


def _png_uri(png: bytes) -> str:
    return f"data:image/png;base64,{base64.b64encode(png).decode()}"
