"""Where the forecast of detection answers, where it declines, and whether its interval holds."""

import numpy as np
import pytest

from adequacy.data import Trace, load_set
from adequacy.models import Tracer
from adequacy.mutation import SCORES
from adequacy.proxies import proxy
from adequacy.proxies.detection import forecast_or_decline
from adequacy.studies import load_study


def simulated(count, seed, spread=2.5):
    rng = np.random.default_rng(seed)
    labels = rng.integers(10, size=count)
    return Trace(9 * np.eye(10)[labels] + rng.normal(0, spread, (count, 10)), labels)


FITTED, LARGE = proxy("forecast_detection").fit(simulated(2000, 0)), simulated(8000, 1)


def test_a_large_ordinary_set_gets_a_value_to_within_the_promised_width():
    found = forecast_or_decline(FITTED, LARGE)
    assert found.value == found.rank_value == FITTED.score(LARGE).value
    assert found.interval[0] == pytest.approx(found.value - 0.15)


@pytest.mark.parametrize(
    ("test", "options"),
    [
        (LARGE.take(slice(300)), {}),
        (LARGE.take(np.arange(8000) % 300), {}),
        (LARGE, {"groups": np.arange(8000) % 20}),
        (simulated(8000, 1, spread=5), {}),
        (LARGE.take(LARGE.confidences > 0.999), {}),
        (LARGE, {"is_picked": True}),
        (Trace(LARGE.logits, LARGE.labels, predictions=LARGE.predictions.clip(1)), {}),
    ],
    ids=["small", "copies", "few groups", "far", "easy", "picked", "tuned threshold"],
)
def test_it_declines_and_still_ranks(test, options):
    found = forecast_or_decline(FITTED, test, **options)
    assert found.value is None
    assert "cannot" in found.reason
    assert found.rank_value == FITTED.score(test).value


def test_reseeds_that_drift_take_the_forecast_away():
    def reseed(broken):
        return np.where(np.arange(8000) < broken, (LARGE.labels + 1) % 10, LARGE.predictions)

    steady, drifting = (
        forecast_or_decline(FITTED, LARGE, [reseed(step * each) for each in range(1, 5)]) for step in (2, 400)
    )
    assert drifting.value is None
    assert drifting.interval[0] < steady.interval[0] - 0.3 < steady.value


def test_the_interval_holds_the_real_score_of_most_small_sets():
    study, rng = load_study("digits"), np.random.default_rng(0)
    tracer = Tracer(study.original(), layers=[])
    fitted, test = (
        proxy("forecast_detection").fit(tracer(load_set("digits:train"))),
        tracer(load_set("digits:test")),
    )
    sets = [rng.choice(len(test), size, replace=False) for size in np.geomspace(30, 719, 60).astype(int)]
    low, high = np.transpose([fitted.score(test.take(rows)).interval for rows in sets])
    real = SCORES["detection"](study.table, sets)
    assert np.mean((low <= real) & (real <= high)) >= 0.85
    assert np.mean(high - low) < 0.5
