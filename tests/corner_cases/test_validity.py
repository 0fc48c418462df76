import numpy as np
import pytest
import torch
from scipy.ndimage import gaussian_filter

from adequacy.corner_cases import ValidityCheck, Verdicts, corrupt
from adequacy.corner_cases.validity import judges
from adequacy.corner_cases.validity.check import _calibrate, _held_out
from adequacy.corner_cases.validity.closeness import closeness, seeds_of
from adequacy.corner_cases.validity.review import doubtful_rows
from adequacy.data import ImageSet, InputError, load_set


@pytest.fixture(scope="module")
def check(digits):
    return ValidityCheck.fit(digits[0])


@pytest.fixture
def hasty(monkeypatch, tmp_path):
    """A few training steps, for tests that are not about the judges' skill."""
    monkeypatch.setattr(judges, "FEWEST_STEPS", 3)
    monkeypatch.setattr(judges, "MOST_STEPS", 3)
    monkeypatch.setenv("ADEQUACY_CACHE", str(tmp_path))
    return tmp_path


def changed(images, change):
    return ImageSet(change(images.images.astype(float)).clip(0, 255).astype(np.uint8), images.labels)


def noisy(sigma):
    return lambda pixels: pixels + np.random.default_rng(0).normal(0, sigma, pixels.shape)


def random_set(shape, classes=2):
    return ImageSet(np.random.default_rng(0).integers(0, 256, shape, np.uint8), np.arange(shape[0]) % classes)


def test_clean_and_mildly_corrupted_images_pass(check, digits):
    test = digits[1]
    assert check(test).valid.mean() > 0.95
    assert check(changed(test, noisy(20))).valid.mean() > 0.95
    assert check(ImageSet(corrupt(test.images, "fog", 3), test.labels), test.images).valid.mean() > 0.9


@pytest.mark.parametrize(
    "spoil",
    [noisy(200), lambda x: gaussian_filter(x, (0, 5, 5, 0)), lambda x: 255 - x, lambda x: 0 * x + 90],
    ids=["drowned", "smeared", "inverted", "flat"],
)
def test_spoilt_images_are_unlike_the_training_data(check, digits, spoil):
    verdicts = check(changed(digits[1], spoil))
    assert verdicts.like_training.mean() < 0.1
    assert not verdicts.valid[~verdicts.like_training].any()


def test_a_wrong_label_fails_that_question_alone(check, digits):
    test = digits[1]
    verdicts = check(ImageSet(test.images, (test.labels + 1) % 10), test.images)
    assert verdicts.valid.mean() < 0.05
    assert verdicts.like_training.mean() > 0.97
    assert verdicts.close_to_seed.all()


def test_mislabelled_training_images_do_not_open_the_door(check, digits):
    images, labels = digits[1].images, digits[1].labels.copy()
    labels[::33] = (labels[::33] + 1) % 10
    assert _calibrate(check._judges, images, labels, np.arange(10)).wrong_labels_rejected > 0.98


def test_a_strange_seed_fails_that_question_alone(check, digits):
    test = digits[1]
    verdicts = check(test, np.rot90(test.images, axes=(1, 2)))
    assert verdicts.valid.mean() < 0.1
    assert (verdicts.like_training & verdicts.shows_label).mean() > 0.95


def test_closeness_is_blind_to_light(digits):
    images = digits[1].images[:20] // 2
    assert closeness(images + 100, images) == pytest.approx(1, abs=1e-4)
    assert closeness(255 - images, images, enough=-2) == pytest.approx(-1, abs=1e-4)
    assert closeness(0 * images + 7, images) == pytest.approx(0, abs=0.01)


def test_closeness_forgives_a_small_turn(digits):
    images = digits[1].images[:20]
    turned = corrupt(images, "rotation", 4)
    assert closeness(turned, images, enough=-2).max() < 0.9 < closeness(turned, images).min()


def test_order_and_batching_change_nothing(check, digits):
    images = changed(digits[1], noisy(110))
    whole = check(images).valid
    assert 0 < whole.mean() < 1
    assert (check(images.take(slice(None, None, -7))).valid == whole[::-7]).all()
    assert check(images.take(slice(0)), images.images[:0]).valid.shape == (0,)


def test_a_label_without_training_images_is_rejected_and_named(check, digits):
    verdicts = check(ImageSet(digits[1].images[:30], np.full(30, 12)))
    assert not verdicts.shows_label.any()
    assert "no training images, so they are rejected: '12'" in verdicts.notes[0]


def test_it_is_cached_by_content_and_refitted_when_damaged(hasty, digits):
    train = digits[0].take(slice(100))
    first = ValidityCheck.fit(train)
    (path,) = hasty.glob("validity/*")
    stored, written = path.read_bytes(), path.stat().st_mtime_ns
    again = ValidityCheck.fit(train)
    assert (again.calibration, path.stat().st_mtime_ns) == (first.calibration, written)
    assert again(digits[1]).table().equals(first(digits[1]).table())
    path.write_bytes(stored[:-100])
    ValidityCheck.fit(train)
    assert path.read_bytes() == stored
    ValidityCheck.fit(ImageSet(train.images, train.labels[::-1]))
    assert len(list(hasty.glob("validity/*"))) == 2


def test_a_cache_that_cannot_be_written_does_not_lose_the_fit(hasty):
    (hasty / "validity").write_text("a file where the folder would go")
    with pytest.warns(UserWarning, match="could not be cached"):
        assert ValidityCheck.fit(random_set((20, 8, 8))).calibration.held_out == 4


def test_classes_that_are_numbered_otherwise_are_refused(hasty):
    images = random_set((30, 8, 8), classes=3)
    train = ImageSet(images.images, images.labels, class_names="abc")
    without_b = ImageSet(images.images[[0, 2]], [0, 1], class_names="ac")
    check = ValidityCheck.fit(train)
    with pytest.raises(InputError, match="like=train"):
        check(without_b)
    assert check(load_set(without_b, like=train)).table().equals(check(train.take([0, 2])).table())


def test_the_fit_neither_depends_on_nor_changes_global_state(hasty, digits, monkeypatch):
    threads, stored = torch.get_num_threads(), []
    try:
        for count in (1, 2):
            monkeypatch.setenv("ADEQUACY_CACHE", str(hasty / str(count)))
            torch.set_num_threads(count)
            state = torch.manual_seed(count).get_state()
            ValidityCheck.fit(digits[0].take(slice(100)))
            assert torch.get_num_threads() == count
            assert torch.get_rng_state().equal(state)
            stored += [path.read_bytes() for path in hasty.glob(f"{count}/validity/*")]
    finally:
        torch.set_num_threads(threads)
    assert stored[0] == stored[1]


def test_it_says_when_it_cannot_judge_labels_and_leans_on_the_seed(hasty, check, digits):
    train, test = digits
    unsure = ValidityCheck.fit(ImageSet(train.images, np.random.default_rng(0).permutation(train.labels)))
    foggy = ImageSet(corrupt(test.images, "fog", 5), test.labels)
    sure, leaning = check(foggy, test.images), unsure(foggy, test.images)
    assert not sure.notes
    assert "cannot judge these labels well" in leaning.notes[0]
    assert leaning.close_to_seed.mean() < sure.close_to_seed.mean() - 0.3
    alone = unsure(foggy)
    assert not alone.valid.any()
    assert alone.undecided.tolist() == (alone.like_training & alone.shows_label).tolist()
    assert alone.undecided.any() > leaning.undecided.any()


@pytest.mark.parametrize("shape", [(20, 1, 1, 1), (20, 25, 10, 3), (20, 120, 200, 3)])
def test_any_image_size_works_and_shrinking_is_said(hasty, shape):
    images = random_set(shape)
    verdicts = ValidityCheck.fit(images)(images, images.images)
    assert verdicts.close_to_seed.all()
    assert ("shrinks" in verdicts.notes[0]) == (shape[1] > 32)


def test_undecided_images_and_narrow_verdicts_are_the_doubtful_ones():
    passed, undecided = np.ones(4, bool), np.array([False, False, False, True])
    verdicts = Verdicts(passed, passed, passed, undecided, np.array([3, 0.5, 2, 9]), False, ())
    assert sorted(doubtful_rows(verdicts, 2)) == [1, 3]


def test_every_class_keeps_images_to_learn_from():
    labels = np.array([0] * 10 + [1] + [2] * 2)
    assert np.flatnonzero(_held_out(labels)).tolist() == [4, 5, 11]


def test_bad_input_is_named(check, digits):
    for train in (random_set((10, 8, 8)), random_set((50, 8, 8), classes=1), random_set((0, 8, 8))):
        with pytest.raises(InputError, match="at least 20 training images"):
            ValidityCheck.fit(train)
    with pytest.raises(InputError, match="the training set of"):
        check(random_set((3, 8, 8)))
    with pytest.raises(InputError, match="Seeds must be"):
        check(digits[1], digits[1].images[:5])
    with pytest.raises(InputError, match="does not hold the seeds"):
        seeds_of(digits[1].take(slice(50)), digits[1].take(slice(1, 51)))
