import os

import numpy as np
import pytest
from PIL import Image

from adequacy.data import InputError, limits, load_set, pictures

GREY = np.array([[0, 60, 120], [180, 240, 255]], np.uint8)
COLOUR = np.stack([GREY, GREY[::-1], 255 - GREY], axis=2)


@pytest.fixture
def read(tmp_path):
    def save_and_load(image, filename, **options):
        (tmp_path / "a").mkdir()
        image.save(tmp_path / "a" / filename, **options)
        return load_set(tmp_path).images[0].squeeze()

    return save_and_load


@pytest.mark.parametrize(
    ("image", "filename", "expected"),
    [
        (Image.fromarray(GREY), "x.png", GREY),
        (Image.fromarray(GREY > 100), "x.png", (GREY > 100) * 255),
        (Image.fromarray(GREY).convert("LA"), "x.png", GREY),
        (Image.fromarray(GREY).convert("P"), "x.png", GREY),
        (Image.fromarray(COLOUR).quantize(6), "x.gif", COLOUR),
        (Image.fromarray(COLOUR).convert("RGBA"), "x.png", COLOUR),
        (Image.fromarray(COLOUR).convert("CMYK"), "x.tif", COLOUR),
        *[
            (Image.fromarray(GREY.astype(np.uint16) * 257), f"x.{kind}", GREY)
            for kind in ("png", "tif", "pgm")
        ],
    ],
)
def test_every_storage_mode_gives_the_picture(read, image, filename, expected):
    np.testing.assert_array_equal(read(image, filename), expected)


def test_a_cmyk_jpeg_is_not_inverted(read):
    pixels = read(Image.new("CMYK", (8, 8), (0, 255, 255, 0)), "x.jpg")
    np.testing.assert_allclose(pixels[0, 0], [255, 0, 0], atol=2)


def test_transparency_shows_white(read):
    rgba = np.array([[[9, 9, 9, 0], [255, 0, 0, 51]]], np.uint8)
    assert read(Image.fromarray(rgba), "x.png").tolist() == [[255, 255, 255], [255, 204, 204]]


@pytest.mark.parametrize("kind", ["png", "tif", "webp", "jpg"])
def test_exif_rotation_is_applied(read, kind):
    exif = Image.Exif()
    exif[0x0112] = 6  # show turned a quarter clockwise
    options = {"webp": {"lossless": True}, "jpg": {"quality": 100, "subsampling": 0}}.get(kind, {})
    pixels = read(Image.fromarray(np.rot90(COLOUR)), f"x.{kind}", exif=exif, **options)
    np.testing.assert_allclose(pixels, COLOUR, atol=4 if kind == "jpg" else 0)


def test_float_pixels_are_refused(read):
    with pytest.raises(InputError, match=r"x\.tif.*white level"):
        read(Image.new("F", (2, 2), 0.5), "x.tif")


@pytest.mark.parametrize("kind", ["png", "jpg", "ppm", "bmp", "webp", "gif"])
@pytest.mark.parametrize("share", [0, 0.01, 0.6])
def test_a_truncated_image_is_named(make_folder, kind, share):
    file = make_folder("set", "a") / "a" / f"cut.{kind}"
    Image.fromarray(np.random.default_rng(0).integers(0, 256, (40, 40, 3), np.uint8)).save(file)
    file.write_bytes(file.read_bytes()[: int(share * file.stat().st_size)])
    with pytest.raises(InputError, match=file.name):
        load_set(file.parents[1])


def test_mixed_sizes_and_modes_follow_the_majority(make_folder):
    folder = make_folder("set", "abc")
    clean = load_set(folder)
    Image.new("RGBA", (9, 7), (10, 10, 10, 255)).save(folder / "a/0.png")
    mixed = load_set(folder)
    assert mixed.digest == clean.digest
    assert mixed.edition.endswith(", 1 of 3 images resized to 4×4, 1 of 3 images converted to grey")


def test_one_coloured_image_keeps_its_colour_and_a_tie_takes_the_larger_size(make_folder):
    folder = make_folder("set", "ab")
    Image.new("RGB", (6, 5), "red").save(folder / "b/0.png")
    images = load_set(folder).images
    assert images.shape == (2, 5, 6, 3)
    assert images[:, 0, 0].tolist() == [[10, 10, 10], [255, 0, 0]]


def test_test_images_take_the_training_shape_by_either_route(make_folder):
    train = load_set(make_folder("train", "a", size=(5, 4)))
    folder = make_folder("test", "a")
    Image.fromarray(COLOUR).save(folder / "a/0.png")
    from_files, from_memory = load_set(folder, like=train), load_set(load_set(folder), like=train)
    assert from_files.images.shape == (1, 4, 5, 1)
    assert (from_files.digest, from_files.edition) == (from_memory.digest, from_memory.edition)
    assert from_files.edition.endswith("resized to 5×4, converted to grey")


@pytest.mark.parametrize("side", [9000, 100_000])
def test_a_huge_image_is_refused_from_its_header(make_folder, side):
    folder = make_folder("set", "a")
    (folder / "a/huge.pgm").write_bytes(f"P5 {side} {side} 255 ".encode())
    with pytest.raises(InputError, match=r"huge\.pgm.*limit"):
        load_set(folder)


def test_a_huge_set_is_refused_from_its_headers(make_folder):
    folder = make_folder("set", "a")
    for number in range(limits.MAX_SET_BYTES // (8000 * 8000 * 3) + 1):
        (folder / f"a/{number}.ppm").write_bytes(b"P6 8000 8000 255 ")
    with pytest.raises(InputError, match="limit is 16 GiB"):
        load_set(folder)


def test_the_cache_is_used_and_is_never_stale(make_folder, tmp_path, monkeypatch):
    monkeypatch.setattr(pictures, "CACHED_FROM", 1)
    monkeypatch.setenv("ADEQUACY_CACHE", str(tmp_path / "cache"))
    folder = make_folder("set", "a")
    file = folder / "a/1.bmp"

    def shades():
        return load_set(folder).images[:, 0, 0, 0].tolist()

    Image.new("L", (4, 4), 1).save(file)
    assert shades() == [10, 1]
    (entry,) = (tmp_path / "cache/decoded").iterdir()
    written = entry.stat().st_ino
    assert shades() == [10, 1]
    assert entry.stat().st_ino == written

    before = file.stat()
    Image.new("L", (4, 4), 2).save(file)
    os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert file.stat().st_size == before.st_size
    assert shades() == [10, 2]

    for each in entry.parent.iterdir():
        each.write_bytes(each.read_bytes()[:-9])
    assert load_set(folder).images[1].max() == 2
    file.unlink()
    assert shades() == [10]
