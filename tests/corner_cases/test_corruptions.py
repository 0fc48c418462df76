import subprocess
import sys

import numpy as np
import pytest
from sklearn.datasets import load_sample_image

from adequacy.corner_cases import corrupt, corruption_names
from adequacy.corner_cases.transforms import A
from adequacy.data import InputError
from adequacy.data.hashing import digest

every_corruption = pytest.mark.parametrize("name", corruption_names())


@pytest.fixture(scope="module")
def photos():
    scene = load_sample_image("china.jpg")[100:356:2, 64:320:2]
    return scene.reshape(4, 32, 4, 32, 3).swapaxes(1, 2).reshape(16, 32, 32, 3)


def change(before, after):
    return np.sqrt(np.mean((before.astype(float) - after) ** 2))


@every_corruption
@pytest.mark.parametrize("shape", [(2, 28, 28, 1), (2, 25, 10, 3), (2, 1, 1, 1), (2, 1, 1, 3), (0, 8, 8, 3)])
def test_shape_type_and_input_are_kept(name, shape):
    images = np.random.default_rng(0).integers(0, 256, shape, np.uint8)
    before = images.copy()
    for severity in (1, 5):
        result = corrupt(images, name, severity)
        assert (result.shape, result.dtype) == (shape, np.uint8)
    assert (images == before).all()


@every_corruption
def test_order_and_batching_change_nothing(name, photos):
    whole = corrupt(photos, name, 3, seed=7)
    assert (corrupt(photos[::-1], name, np.int64(3), seed=np.int64(7))[::-1] == whole).all()
    assert (corrupt(photos[5:6], name, 3, seed=7) == whole[5:6]).all()


@pytest.mark.parametrize("name", ["fog", "motion_blur", "gaussian_noise", "impulse_noise", "rotation"])
def test_another_seed_gives_other_images(name, photos):
    assert (corrupt(photos, name, 3, seed=1) != corrupt(photos, name, 3, seed=2)).any()


@every_corruption
def test_each_severity_is_stronger(name, photos):
    changes = [change(photos, corrupt(photos, name, severity)) for severity in range(1, 6)]
    assert changes[0] > 1
    assert (np.diff(changes) > 0).all()


@every_corruption
def test_a_dark_sign_survives(name):
    y, x = np.mgrid[-15.5:16, -15.5:16]
    ring = (np.hypot(x, y) > 6) & (np.hypot(x, y) < 12)
    sign = np.repeat((6 + 14 * ring).astype(np.uint8)[None, ..., None], 3, axis=3)
    result = corrupt(sign, name, 5)[0].mean(axis=2)
    assert result[ring].mean() - result[~ring].mean() > 6
    assert np.corrcoef(result.ravel(), ring.ravel())[0, 1] > 0.5


def test_fog_is_a_smooth_light_veil(photos):
    flat = np.zeros((1, 32, 32, 1), np.uint8)
    flat[:, 12:20, 12:20] = 255
    veil = corrupt(flat, "fog", 4)[0, :10, :, 0].astype(float)
    assert veil.min() > 30
    assert np.ptp(veil) > 8 * np.abs(np.diff(veil)).mean() > 0
    assert corrupt(photos, "fog", 4).std() < 0.7 * photos.std()


@pytest.mark.parametrize("name", ["gaussian_blur", "motion_blur"])
def test_blur_scales_with_the_image(name):
    def spread(side):
        dot = np.zeros((1, side, side, 1), np.uint8)
        dot[:, side * 15 // 32 : side * 17 // 32, side * 15 // 32 : side * 17 // 32] = 255
        blurred = corrupt(dot, name, 5)[0, ..., 0]
        y, x = (np.indices((side, side)) + 0.5) / side - 0.5
        return np.sqrt(np.average(x**2 + y**2, weights=blurred))

    assert spread(128) == pytest.approx(spread(32), rel=0.12)


def test_a_plugged_in_transform_always_applies(photos):
    assert (corrupt(photos, A.InvertImg(p=0.1), 1) == 255 - photos).all()


def test_a_plugged_in_function_gets_severity_and_side(photos):
    def holes(severity, side):
        size = (severity * side // 16,) * 2
        return A.CoarseDropout((1, 1), size, size, fill=0)

    images = np.maximum(photos, 1)
    result = corrupt(images, holes, 3)
    assert ((result == 0).all(axis=3).sum(axis=(1, 2)) == 36).all()
    assert (corrupt(images[::-1], holes, 3)[::-1] == result).all()


@pytest.mark.filterwarnings("ignore:Argument")
def test_bad_requests_are_named(photos):
    for corruption, severity, message in [
        ("smog", 1, "no corruption 'smog'.*fog"),
        ("fog", 6, "1 to 5"),
        (A.Resize(8, 8), 1, "keep the shape"),
        (A.GaussNoise(var_limit=3), 1, "var_limit"),
        (lambda severity, side: None, 1, "must return an albumentations transform"),
    ]:
        with pytest.raises(InputError, match=message):
            corrupt(photos, corruption, severity)
    with pytest.raises(InputError, match="uint8"):
        corrupt(photos / 255, "fog", 1)


@pytest.mark.parametrize(
    ("corruption", "message"),
    [
        (A.ChannelDropout(), "ChannelDropout raised"),  # needs colour
        (lambda severity: A.NoOp(), "raised TypeError"),
        (A.GaussianBlur, r"such as GaussianBlur\(…\)"),  # would take the side for its sigma
    ],
)
def test_a_plug_in_that_cannot_work_is_named(photos, corruption, message):
    with pytest.raises(InputError, match=message):
        corrupt(photos[..., :1], corruption, 3)


def test_another_process_gives_the_same_bytes_without_a_connection():
    script = """
import os, sys
os.environ.pop("NO_ALBUMENTATIONS_UPDATE", None)
sys.addaudithook(lambda event, _: event in ("socket.connect", "socket.getaddrinfo") and os._exit(9))
import numpy as np
from adequacy.corner_cases import corrupt, corruption_names
from adequacy.data.hashing import digest
images = np.arange(768).astype(np.uint8).reshape(1, 16, 16, 3)
print(digest(*[corrupt(images, name, 4, 1) for name in corruption_names()]))
"""
    images = np.arange(768).astype(np.uint8).reshape(1, 16, 16, 3)
    printed = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True)
    assert printed.stdout.strip() == digest(*[corrupt(images, name, 4, 1) for name in corruption_names()])


def test_the_bytes_that_manifests_rely_on_stay_the_same():
    """The other four go through OpenCV, whose rounding is not ours to pin."""
    images = np.random.default_rng(0).integers(0, 256, (2, 16, 16, 3), np.uint8)
    names = ["fog", "gaussian_noise", "impulse_noise", "brightness", "contrast"]
    made = [corrupt(images, name, severity, 1) for name in names for severity in range(1, 6)]
    assert digest(*made) == "0eea90bdf6532719cee824b20c083acb"
