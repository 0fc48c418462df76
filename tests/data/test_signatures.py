import numpy as np
import pytest
from PIL import Image

from adequacy.data.signatures import SIDE, WIDTH, colour_layouts, grey_thumbnails, picture_signatures


def picture(height, width):
    knots = np.random.default_rng(0).integers(0, 256, (5, 5, 3), np.uint8)
    return np.asarray(Image.fromarray(knots).resize((width, height), Image.Resampling.BICUBIC))


@pytest.mark.parametrize("size", [(8, 8), (32, 32), (90, 160), (900, 700)])
def test_the_thumbnail_is_what_pillow_makes(size):
    pixels = picture(*size)
    expected = Image.fromarray(pixels).resize((SIDE, SIDE), Image.Resampling.BILINEAR).convert("L")
    found = grey_thumbnails(picture_signatures([pixels]))[0]
    assert np.abs(found.astype(int) - np.asarray(expected)).max() <= 2


def test_sizes_and_layouts_may_be_mixed():
    pixels = picture(40, 30)
    tensor = (pixels.transpose(2, 0, 1) / 255 - 0.4) / 0.2
    signatures = picture_signatures([pixels, tensor, picture(80, 60), pixels[..., 0]]).astype(int)
    assert signatures.shape == (4, WIDTH)
    assert np.abs(signatures[1:3] - signatures[0]).mean(axis=1).max() < 3
    red, green, _ = colour_layouts(signatures)[3]
    assert (red == green).all()


@pytest.mark.parametrize("other", ["a text", np.zeros(30), np.zeros((20, 9)), {"age": 3}])
def test_other_inputs_have_none(other):
    assert picture_signatures([other]) is None
