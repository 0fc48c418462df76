"""What large traces need: subsamples, work in slabs and batches, progress, and limits."""

import json
import multiprocessing
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist
from scipy.special import logsumexp
from scipy.stats import gaussian_kde, multivariate_normal

from adequacy.data import InputError, Trace, progress
from adequacy.data.progress import progress_bar
from adequacy.proxies import fit_proxies, kernels, nearest, proxy
from adequacy.proxies import rows as row_chunks
from adequacy.proxies.projections import Subsample

PAIRWISE = ["dsa", "lsa", "dsc", "lsc"]
pairwise = pytest.mark.parametrize("name", PAIRWISE)


def blobs(sizes, seed, width=4):
    labels = np.repeat(np.arange(len(sizes)), sizes)
    centres = 2 * np.random.default_rng(99).normal(size=(len(sizes), width))
    latent = centres[labels] + np.random.default_rng(seed).normal(size=(len(labels), width))
    return Trace(np.eye(len(sizes))[labels], labels, latent, {"layer": latent})


def picked(train, size, seed=0):
    return Subsample(size, seed).of(train.latent, row_chunks.rows_by_class(train.predictions))


def brute_force_dsa(train, test):
    to_a = np.where(test.labels[:, None] == train.labels, cdist(test.latent, train.latent), np.inf)
    a = to_a.argmin(1)
    to_b = np.where(train.labels[a, None] != train.labels, cdist(train.latent[a], train.latent), np.inf)
    return to_a.min(1) / to_b.min(1)


TRAIN, TEST = blobs([900, 600, 20], seed=0), blobs([40, 40, 10], seed=1)


@pytest.mark.parametrize(
    ("size", "counts"),
    [
        (220, [100, 100, 20]),
        (1400, [780, 600, 20]),
        (31, [10, 10, 10]),
        (1, [3, 3, 3]),
        (9999, [900, 600, 20]),
    ],
)
def test_small_classes_stay_whole_and_the_others_share_the_rest(size, counts):
    rows = picked(TRAIN, size)
    assert [len(set(each)) for each in rows.values()] == counts
    assert all((TRAIN.labels[each] == c).all() for c, each in rows.items())


def test_every_row_is_about_as_likely_to_be_picked():
    rows = np.concatenate([picked(TRAIN, 380, seed)[0] for seed in range(200)])
    counts = np.bincount(rows, minlength=900)  # each is binomial: 40 ± 5.7
    assert counts.min() > 15
    assert counts.max() < 65


def test_dsa_on_a_subsample_is_dsa_on_those_rows():
    kept = TRAIN.take(np.concatenate(list(picked(TRAIN, 220, seed=3).values())))
    surprises = proxy("dsa", subsample=220, seed=3).fit(TRAIN).per_input(TEST)
    np.testing.assert_allclose(surprises, brute_force_dsa(kept, TEST))


def density_surprise(whole, centres, points):
    kernel = multivariate_normal(cov=gaussian_kde(whole.T).covariance)
    return np.log(len(centres)) - logsumexp(kernel.logpdf(points[:, None] - centres), axis=-1)


def test_lsa_on_a_subsample_averages_fewer_of_the_same_kernels():
    expected = [
        density_surprise(TRAIN.latent[TRAIN.labels == c], TRAIN.latent[rows], TEST.latent[TEST.labels == c])
        for c, rows in picked(TRAIN, 220).items()
    ]
    surprises = proxy("lsa", subsample=220).fit(TRAIN).per_input(TEST)
    np.testing.assert_allclose(surprises, np.concatenate(expected))


def test_lsc_on_a_subsample_takes_its_range_from_those_rows():
    z, held_out = TRAIN.latent, []
    for c, rows in picked(TRAIN, 60).items():
        for row in rows:
            rest = (TRAIN.labels == c) & (np.arange(len(z)) != row)
            held_out.append(density_surprise(z[rest], z[rows[rows != row]], z[[row]]))
    low, usual = np.percentile(held_out, [0, 99])
    far = Trace(TEST.logits, TEST.labels, TEST.latent + 100)
    notes = proxy("lsc", subsample=60).fit(TRAIN).score(far).notes
    assert f"range {low:.4g} to {low + 4 * (usual - low):.4g}" in notes[1]


@pairwise
def test_a_subsample_survives_reordering_and_rounding_and_follows_its_seed(name):
    rng = np.random.default_rng(0)
    other = TRAIN.take(rng.permutation(len(TRAIN)))
    other.latent *= 1 + 1e-7 * rng.normal(size=other.latent.shape)
    first, again, reseeded = (
        proxy(name, subsample=220, seed=seed).fit(train).score(TEST).value
        for train, seed in [(TRAIN, 0), (other, 0), (TRAIN, 1)]
    )
    assert again == pytest.approx(first, rel=1e-5)
    assert reseeded != pytest.approx(first, rel=1e-3)


@pytest.mark.parametrize("name", ["dsa", "lsa"])
def test_the_note_gives_the_direction_of_the_bias(name):
    test = blobs([300, 300, 0], seed=1)
    rough = proxy(name, subsample=120).fit(TRAIN).score(test)
    assert "too high" in rough.notes[0]
    assert rough.value > proxy(name).fit(TRAIN).score(test).value


@pairwise
def test_a_subsample_of_everything_is_exact(name):
    exact, whole = (proxy(name, subsample=size).fit(TRAIN).score(TEST) for size in (None, len(TRAIN)))
    assert (whole.value, whole.notes) == (exact.value, exact.notes)


def test_fit_proxies_subsamples_the_pairwise_ones_alone():
    for name, fitted in fit_proxies([*PAIRWISE, "mdsa", "mdsc", "lscd"], TRAIN, subsample=220).items():
        score = fitted.score(TEST)
        assert score == proxy(name, **json.loads(json.dumps(score.settings))).fit(TRAIN).score(TEST)
        noted = any("approximation, from 220 of the 1,520" in note for note in score.notes)
        assert noted == ("subsample" in score.settings) == (name in PAIRWISE)


def test_unused_options_stay_out_of_the_settings_that_name_stored_results():
    assert proxy("dsa").settings == {}
    assert proxy("lsc").settings == {"buckets": 1000, "range": "training"}


@pairwise
@pytest.mark.parametrize("options", [{"subsample": 0}, {"subsample": 0.5}, {"seed": -1}, {"seed": None}])
def test_bad_subsample_options(name, options):
    with pytest.raises(InputError, match=f"{name}: {next(iter(options))} must be a whole number"):
        proxy(name, **options)


@given(seed=st.integers(0, 2**32), classes=st.integers(2, 40))
def test_dsa_is_exact_when_classes_with_few_test_inputs_share_a_pass(seed, classes):
    rng = np.random.default_rng(seed)
    train = blobs(rng.choice([1, 5, 64, 200], classes), seed)
    test = blobs(rng.choice([1, 3, 60], classes), seed + 1)
    np.testing.assert_allclose(proxy("dsa").fit(train).per_input(test), brute_force_dsa(train, test))


@pytest.mark.parametrize("name", [*PAIRWISE, "mdsa", "mdsc", "nlc", "gd"])
def test_slabs_and_batches_change_nothing(name, monkeypatch):
    expected = proxy(name).fit(TRAIN).score(TEST)
    monkeypatch.setattr(row_chunks, "_SLAB_ROWS", 17)
    monkeypatch.setattr(kernels, "_TILE_CELLS", 1)
    for constant, value in {"_TILE_QUERIES": 7, "_TILE_SLOTS": 13}.items():
        monkeypatch.setattr(nearest, constant, value)
    score = proxy(name).fit(TRAIN).score(TEST)
    assert score.value == pytest.approx(expected.value, rel=1e-9)
    assert score.per_class == pytest.approx(expected.per_class, rel=1e-9)


def test_a_thousand_wide_covariances_are_refused_with_the_option_that_helps():
    trace = Trace(np.eye(1000, dtype=np.float32), np.arange(1000))
    for fitted in fit_proxies(["lsa", "mdsa", "lsc", "mdsc"], trace).values():
        assert "is 732 when the model predicts 1,000. Choose a narrower layer with --latent" in (
            fitted.score(trace).reason
        )


def score_slowly():
    before, progress.LOG_INTERVAL = progress.LOG_INTERVAL, 1e-9
    try:
        return proxy("dsc").fit(TRAIN).score(TEST).value
    finally:
        progress.LOG_INTERVAL = before


def test_only_slow_work_shows_progress(capsys):
    proxy("dsc").fit(TRAIN).score(TEST)
    assert capsys.readouterr() == ("", "")
    score_slowly()
    out, err = capsys.readouterr()
    assert out == ""
    assert "Measuring the distances between classes: 100%" in err
    assert "Measuring distance surprise: 100%" in err


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_workers_show_no_progress():
    for workers in ThreadPoolExecutor(1), ProcessPoolExecutor(1, multiprocessing.get_context("fork")):
        with workers:
            assert not workers.submit(bar_is_live).result()
    assert bar_is_live()


def bar_is_live():
    with progress_bar("Working", 1) as bar:
        return not bar.disable


def test_no_progress_below_another_bar():
    with progress_bar("A study", 1):
        assert not bar_is_live()
