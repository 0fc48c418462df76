"""What the forecasts do beyond the shared harness."""

import numpy as np
import pytest
import torch

from adequacy.data import Trace
from adequacy.proxies import fit_proxies, proxy


def blobs(count, seed):
    rng = np.random.default_rng(seed)
    labels = rng.integers(4, size=count)
    features = 4 * np.repeat(np.eye(4), 4, axis=1)[labels] + rng.normal(0, 3, (count, 16))
    return Trace(features.reshape(-1, 4, 4).sum(2) / 2, labels, features=features)


def joined(*traces):
    parts = ("logits", "labels", "features")
    return Trace(**{part: np.concatenate([getattr(each, part) for each in traces]) for part in parts})


TRAIN = blobs(1500, 0)


@pytest.fixture(scope="module")
def forecast():
    fitted = proxy("forecast_classes").fit(TRAIN)
    assert 0.1 < fitted.score(blobs(40, 1)).value < 0.9
    return fitted


def test_copies_add_nothing(forecast):
    test = blobs(40, 1)
    assert forecast.score(joined(test, test)).value == pytest.approx(forecast.score(test).value)


def test_the_interval_is_as_wide_as_the_spread_between_samples(forecast):
    scores = [forecast.score(blobs(40, seed)) for seed in range(1, 101)]
    spread = np.std([score.value for score in scores])
    assert spread < np.mean([np.ptp(score.interval) for score in scores]) / (2 * 1.96) < 2 * spread


def test_hundreds_of_classes_with_few_inputs_each():
    centres = np.random.default_rng(0).normal(size=(200, 64))

    def trace(count, spread):
        labels = np.arange(count) % 200
        features = centres[labels] + np.random.default_rng(count).normal(0, spread, (count, 64))
        return Trace((features @ centres.T - np.square(centres).sum(1) / 2) / 2, labels, features=features)

    for fitted in fit_proxies(["forecast_disagreement", "forecast_classes"], trace(1600, 1.2)).values():
        easy, hard = (fitted.score(trace(400, spread)).value for spread in (0.3, 1.2))
        assert 0 < easy < hard < 1


@pytest.mark.parametrize("scale", [1e-4, 1e4])
def test_the_features_units_change_nothing(forecast, scale):
    train, test = (
        Trace(t.logits, t.labels, features=(t.features + 9) * scale) for t in (TRAIN, blobs(40, 1))
    )
    expected = forecast.score(blobs(40, 1)).value
    assert proxy("forecast_classes").fit(train).score(test).value == pytest.approx(expected, abs=1e-3)


def test_it_fits_with_gradients_off_and_leaves_the_random_state_alone(forecast):
    before = torch.get_rng_state()
    with torch.inference_mode():
        assert proxy("forecast_classes").fit(TRAIN).score(TRAIN) == forecast.score(TRAIN)
    assert torch.equal(torch.get_rng_state(), before)


@pytest.mark.parametrize(
    ("features", "reason"),
    [
        (None, "no features"),
        (np.ones((1500, 3)), "the same for every"),
        (np.random.default_rng(0).normal(size=(1500, 3)), "cannot stand in"),
    ],
)
def test_useless_features_give_the_reason(features, reason):
    train = Trace(TRAIN.logits, TRAIN.labels, features=features)
    score = proxy("forecast_disagreement").fit(train).score(train)
    assert score.value is None
    assert reason in score.reason


def test_a_model_far_worse_than_the_heads_gets_no_forecast():
    unsure = TRAIN.logits + np.random.default_rng(0).normal(0, 10, TRAIN.logits.shape)
    train = Trace(unsure, TRAIN.labels, features=TRAIN.features)
    assert "trained on other data" in proxy("forecast_classes").fit(train).score(train).reason


@pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no GPU")
def test_cuda_gives_nearly_the_cpus_forecast(forecast):
    on_gpu = proxy("forecast_classes").fit(TRAIN, "cuda").score(blobs(40, 1)).value
    assert on_gpu == pytest.approx(forecast.score(blobs(40, 1)).value, abs=0.02)
