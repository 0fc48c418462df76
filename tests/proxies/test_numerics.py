"""Degenerate traces give a right value or a reason, never an exception or a made-up number."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist
from scipy.stats import gaussian_kde

from adequacy.data import Trace
from adequacy.proxies import fit_proxies, gaussians, nearest, proxy, proxy_names

pytestmark = pytest.mark.filterwarnings("error")

SURPRISES = ["dsa", "lsa", "mdsa", "dsc", "lsc", "mdsc"]
WITHOUT_FEATURES = [name for name in proxy_names() if "features" not in proxy(name).reads]


@pytest.fixture(scope="module", autouse=True)
def small_tiles():
    """Even these small searches then take several steps, and can stop early."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(nearest, "_TILE_SLOTS", 128)
        yield


def blobs(count, seed, width=8, classes=3):
    labels = np.arange(count) % classes
    latent = 3 * np.eye(classes, width)[labels] + np.random.default_rng(seed).normal(size=(count, width))
    return Trace(np.eye(classes)[labels], labels, latent, {"layer": latent})


def changed(trace, change):
    return Trace(trace.logits, trace.labels, change(trace.latent))


def score(name, train, test, **options):
    return proxy(name, **options).fit(train).score(test)


def brute_force_dsa(train, test):
    to_a = np.where(test.predictions[:, None] == train.predictions, cdist(test.latent, train.latent), np.inf)
    to_b = np.where(
        train.predictions[:, None] != train.predictions, cdist(train.latent, train.latent), np.inf
    )
    least = to_a.min(1)
    gaps = np.where(to_a == least[:, None], to_b.min(1), 0).max(1)
    return least / np.where(gaps > 0, gaps, np.nan)


TRAIN, TEST = blobs(300, seed=0), blobs(60, seed=1)


def with_dead_and_duplicate(latent):
    return np.hstack([latent, latent[:, :2], np.zeros((len(latent), 1)), np.full((len(latent), 1), 0.1)])


@pytest.mark.parametrize("name", ["dsa", "mdsa", "dsc", "mdsc"])
@pytest.mark.parametrize("widen", [np.copy, with_dead_and_duplicate])
@pytest.mark.parametrize(("scale", "shift"), [(1e-4, 0), (1e4, 0), (1, 1e3), (1e25, 0), (1e-25, 0)])
def test_scale_and_shift_change_nothing(name, widen, scale, shift):
    plain = [changed(trace, widen) for trace in (TRAIN, TEST)]
    moved = [changed(trace, lambda z: (z * scale + shift).astype(np.float32)) for trace in plain]
    allowed = {"abs": 0.0021} if name.endswith("c") else {"rel": 1e-4}  # rounding may cross a bucket's edge
    assert score(name, *moved).value == pytest.approx(score(name, *plain).value, **allowed)


def test_regularising_ignores_each_features_own_scale():
    plain = [changed(trace, with_dead_and_duplicate) for trace in (TRAIN, TEST)]
    stretched = [changed(trace, lambda z: z * np.logspace(-6, 6, z.shape[1])) for trace in plain]
    assert score("mdsa", *stretched).value == pytest.approx(score("mdsa", *plain).value)


@pytest.mark.parametrize("name", ["lsa", "mdsa"])
def test_dead_features_are_left_out(name):
    plain = score(name, TRAIN, TEST)
    padded = score(name, *(changed(trace, lambda z: np.pad(z, [(0, 0), (1, 1)])) for trace in (TRAIN, TEST)))
    assert plain.notes == ()
    assert padded.value == pytest.approx(plain.value)
    assert padded.notes == ("Left out 2 of 10 latent features: they never vary in training.",)


def test_duplicate_features_barely_move_the_mahalanobis_distance():
    doubled = score("mdsa", *(changed(trace, lambda z: np.hstack([z, z])) for trace in (TRAIN, TEST)))
    assert doubled.value == pytest.approx(score("mdsa", TRAIN, TEST).value, rel=0.002)
    assert doubled.notes == ("Regularised the ill-conditioned covariance of classes 0, 1, 2.",)


@pytest.mark.parametrize("name", ["lsa", "mdsa", "lsc", "mdsc"])
def test_a_class_of_five_inputs_in_64_dimensions(name):
    train = blobs(900, seed=0, width=64)
    train = train.take((train.labels < 2) | (np.arange(900) < 15))
    result = score(name, train, blobs(30, seed=1, width=64))
    assert np.isfinite(result.value)
    assert "Regularised the ill-conditioned covariance of class 2." in result.notes


@pytest.mark.parametrize("name", ["lsa", "mdsa", "lsc", "mdsc"])
def test_classes_that_do_not_fit_in_memory_give_the_same_score(name, monkeypatch):
    traces = [changed(trace, with_dead_and_duplicate) for trace in (TRAIN, TEST)]
    expected = score(name, *traces)
    monkeypatch.setattr(gaussians, "_kept_bytes", lambda train: 8 * 12**2)
    assert score(name, *traces) == expected


def test_a_far_input_has_a_finite_likelihood_surprise():
    surprises = proxy("lsa").fit(TRAIN).per_input(changed(TEST, lambda z: z + 1e4))
    assert np.isfinite(surprises).all()
    assert surprises.min() > 1e7


@pytest.mark.parametrize("offset", [0, 1e3, 1e5])
def test_the_search_is_exact_where_float32_products_are_not(offset):
    """Centring cannot help when the classes lie far apart beside their own spread."""
    train, test = (
        changed(trace, lambda z, labels=trace.labels: (z + offset * labels[:, None]).astype(np.float32))
        for trace in (blobs(2400, seed=0, classes=2), blobs(1200, seed=1, classes=2))
    )
    np.testing.assert_allclose(
        proxy("dsa").fit(train).per_input(test), brute_force_dsa(train, test), rtol=1e-12
    )


@given(seed=st.integers(0, 2**32), width=st.integers(1, 12), apart=st.sampled_from([0, 1, 5]))
def test_the_search_is_exact_for_classes_of_any_shape(seed, width, apart):
    rng = np.random.default_rng(seed)
    labels = rng.integers(5, size=700)
    shapes, centres = rng.normal(size=(5, width, width)), apart * rng.normal(size=(5, width))
    latent = np.einsum("ij,ijk->ik", rng.standard_t(3, (700, width)), shapes[labels]) + centres[labels]
    trace = Trace(np.eye(5)[labels], labels, latent.astype(np.float32))
    train, test = trace.take(slice(680)), trace.take(slice(680, None))
    np.testing.assert_allclose(proxy("dsa").fit(train).per_input(test), brute_force_dsa(train, test))


def wide_traces(decay, classes=3, apart=0.0):
    """In 256 dimensions, along which the spread falls by `decay`. Some test vectors are training vectors."""
    rng = np.random.default_rng(0)
    labels = rng.integers(classes, size=2700)
    spread = rng.standard_t(5, (2700, 256)) * decay ** np.arange(256)
    latent = spread @ np.linalg.qr(rng.normal(size=(256, 256)))[0] + apart * labels[:, None]
    trace = Trace(np.eye(classes)[labels], labels, latent.astype(np.float32))
    return trace.take(slice(2000)), trace.take(slice(1950, None))


@pytest.mark.parametrize(
    ("decay", "classes", "apart"), [(0.97, 3, 0), (0.97, 40, 0), (1, 3, 0), (0.9, 3, 1e3)]
)
def test_the_search_is_exact_where_bounds_rule_out_most_wide_vectors_or_none(decay, classes, apart):
    train, test = wide_traces(decay, classes, apart)
    np.testing.assert_allclose(proxy("dsa").fit(train).per_input(test), brute_force_dsa(train, test), 1e-12)


@pytest.mark.parametrize("far", [1, 1e4])
def test_leaving_out_negligible_kernels_changes_no_likelihood(far):
    train, test = wide_traces(0.99, classes=2)
    test = changed(test.take(test.labels == 0), lambda z: z * far)
    density = gaussian_kde(train.latent[train.labels == 0].T.astype(float))
    np.testing.assert_allclose(proxy("lsa").fit(train).per_input(test), -density.logpdf(test.latent.T), 1e-9)


def test_the_search_is_exact_for_classes_with_one_centroid():
    train = Trace(np.eye(2)[[0, 0, 1, 1]], [0, 0, 1, 1], [[-1], [1], [-3], [3]])
    assert score("dsa", train, Trace([[1, 0]], [0], [[0.5]])).value == 0.5 / 2


@given(seed=st.integers(0, 2**32), side=st.integers(2, 12))
def test_the_search_is_exact_on_a_grid_full_of_ties_and_copies(seed, side):
    rng = np.random.default_rng(seed)
    train, test = (changed(trace, lambda z: rng.integers(side, size=(len(z), 3))) for trace in (TRAIN, TEST))
    np.testing.assert_allclose(proxy("dsa").fit(train).per_input(test), brute_force_dsa(train, test))


def test_the_search_is_exact_for_inputs_that_overflow_the_screening():
    train = changed(TRAIN, lambda z: (z * 1e-20).astype(np.float32))
    test = changed(TEST, lambda z: (z * 1e25).astype(np.float32))
    np.testing.assert_allclose(proxy("dsa").fit(train).per_input(test), brute_force_dsa(train, test))


def test_the_search_keeps_the_callers_precision_settings():
    before = torch.get_float32_matmul_precision()
    torch.set_float32_matmul_precision("medium")
    try:
        with torch.autocast("cpu"):
            surprises = proxy("dsa").fit(TRAIN).per_input(TEST)
        assert torch.get_float32_matmul_precision() == "medium"
    finally:
        torch.set_float32_matmul_precision(before)
    np.testing.assert_allclose(surprises, brute_force_dsa(TRAIN, TEST))


def test_a_vector_shared_by_two_classes_is_left_out():
    train = Trace(np.eye(2)[[0, 0, 1]], [0, 0, 1], [[0], [5], [5]])
    fitted, test = proxy("dsa").fit(train), Trace(np.eye(2)[[0, 0]], [0, 0], [[1], [6]])
    np.testing.assert_allclose(fitted.per_input(test), [1 / 5, np.nan])
    assert fitted.score(test).value == pytest.approx(1 / 5)
    assert "1 of 2 inputs" in fitted.score(test).notes[0]
    assert "distance zero" in fitted.score(test.take([1])).reason


def test_a_copy_of_a_held_out_input_stays_in():
    """The least held-out surprise is then 0, so the range starts there."""
    outlier = changed(TEST, lambda z: z + 100)
    assert "range 0 to" in score("dsc", TRAIN.take([0, *range(len(TRAIN))]), outlier).notes[0]
    assert "range 0 to" not in score("dsc", TRAIN, outlier).notes[0]


@pytest.mark.parametrize("name", ["dsc", "lsc", "mdsc"])
def test_an_outlier_collapses_only_a_range_of_its_own(name):
    spoiled = changed(TEST, lambda z: np.vstack([z[:1] + 1e4, z[1:]]))
    assert score(name, TRAIN, spoiled).value == pytest.approx(score(name, TRAIN, TEST).value, abs=0.0011)
    assert "outside the range" in score(name, TRAIN, spoiled).notes[0]
    assert score(name, TRAIN, spoiled, range="own").value < score(name, TRAIN, TEST, range="own").value / 5


def test_the_range_survives_reordering_and_rounding_of_a_large_training_set():
    """Another batch size or device changes the last bits of a trace."""
    rng, train, test = np.random.default_rng(0), blobs(9000, seed=0), blobs(600, seed=1)
    other = changed(train.take(rng.permutation(9000)), lambda z: z * (1 + 1e-7 * rng.normal(size=z.shape)))
    assert score("mdsc", other, test) == score("mdsc", train, test)


@pytest.mark.parametrize("name", ["lscd", *SURPRISES])
def test_a_class_never_predicted_in_training_is_left_out(name):
    fitted = proxy(name).fit(TRAIN.take(TRAIN.labels != 1))
    result = fitted.score(TEST)
    assert result.value == pytest.approx(fitted.score(TEST.take(TEST.labels != 1)).value)
    assert "class 1" in result.notes[0]
    assert result.per_class.get(1) is None
    only = fitted.score(TEST.take(TEST.labels == 1))
    assert only.value is None
    assert "class 1" in only.reason


def test_an_untested_class_is_reported():
    result = score("lscd", TRAIN, TEST.take(TEST.labels != 2))
    assert result.notes == ("Left out class 2: no test inputs.",)
    assert result.per_class[2] is None


def test_a_model_that_predicts_one_class():
    train, test = (Trace(np.eye(3)[[0] * len(t)], t.labels, t.latent) for t in (TRAIN, TEST))
    assert "predicts class 0 for every training input" in score("dsa", train, test).reason
    assert "classes 1, 2" in score("lscd", train, test).notes[0]
    assert score("mdsa", train, test).value > 0


def test_a_model_with_constant_outputs():
    constant = Trace(np.zeros((30, 3)), np.arange(30) % 3, neurons={"layer": np.zeros((30, 4))})
    scores = {name: each.score(constant) for name, each in fit_proxies(WITHOUT_FEATURES, constant).items()}
    assert {name for name, each in scores.items() if each.value is None} == {
        *SURPRISES,
        "gd",
        "lscd_relative",
    }
    assert [scores[name].value for name in ("nc", "kmnc", "nbc", "snac", "tknc", "nlc")] == [0] * 6


@pytest.mark.parametrize("bad", [np.nan, np.inf, -np.inf, 1e200])
def test_values_that_are_not_finite(bad):
    values = TEST.latent.copy()
    values[:2, 0] = bad
    broken = Trace(values[:, :3], TEST.labels, values, {"layer": values})
    for name in set(WITHOUT_FEATURES) - {"size", "classes_present"}:
        assert "test trace holds NaN" in score(name, TRAIN, broken).reason
    for name in ["lscd", *SURPRISES, "kmnc", "nbc", "snac"]:
        assert "2 of its 60 inputs" in score(name, broken, TEST).reason
    assert score("error_rate", broken, TEST).value == 0
    fitted = proxy("dsa").fit(TRAIN)
    assert np.isnan(fitted.per_input(broken)).tolist() == [True] * 2 + [False] * 58


@given(train_count=st.integers(0, 9), test_count=st.integers(0, 3), width=st.integers(1, 4))
def test_tiny_sets_give_a_value_or_a_reason(train_count, test_count, width):
    for fitted in fit_proxies(proxy_names(), blobs(train_count, seed=0, width=width)).values():
        result = fitted.score(blobs(test_count, seed=1, width=width))
        assert result.reason if result.value is None else np.isfinite(result.value)
        if result.interval or (fitted.proxy.name == "error_rate" and test_count):
            assert result.interval[0] <= result.value <= result.interval[1]


def test_one_input_has_no_spread():
    one = TEST.take([0])
    assert "at least two" in score("nlc", TRAIN, one).reason
    assert "no range" in score("dsc", TRAIN, one, range="own").reason
    assert score("dsa", TRAIN, one).interval is None


def test_layers_too_wide_for_a_covariance():
    wide = blobs(4, seed=0, width=9000)
    assert "narrower" in score("nlc", wide, wide).reason
    assert "narrower" in score("mdsa", wide, wide).reason
