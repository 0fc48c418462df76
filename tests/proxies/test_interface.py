import subprocess
import sys

import numpy as np
import pytest
import torch

from adequacy.data import InputError, Trace
from adequacy.proxies import fit_proxies, proxy, proxy_names
from adequacy.proxies.nearest import NearestSearch

NEURON_PROXIES = {"nc", "kmnc", "nbc", "snac", "tknc", "nlc"}
FORECASTS = ("forecast_disagreement", "forecast_classes")
LATENT_PROXIES = {"lscd", "lscd_relative", "dsa", "lsa", "mdsa", "dsc", "lsc", "mdsc", "gd"}


def trace(seed, classes=3, width=4, layers=(("a", 5),), missing=None):
    rng = np.random.default_rng(seed)
    logits, latent = rng.normal(size=(90, classes)), rng.normal(size=(90, width))
    neurons = {name: rng.normal(size=(90, size)) for name, size in layers}
    return Trace(logits, logits.argmax(1), latent, neurons, logits, missing=missing)


def reasons(train, test):
    scores = {name: fitted.score(test) for name, fitted in fit_proxies(proxy_names(), train).items()}
    return {name: score.reason for name, score in scores.items() if score.value is None}


def test_the_baselines_come_last():
    assert [name for name in proxy_names() if proxy(name).is_baseline] == list(proxy_names()[-5:])


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("LSCD", {}, "no proxy 'LSCD'. Choose from: .*lscd, lscd_relative"),
        ("nc", {"treshold": 0.5}, "no option 'treshold'. Choose from: threshold, scale"),
        ("mdsa", {"k": 1}, "takes none"),
        ("nc", {"threshold": "0.5"}, "threshold must be a finite number"),
        ("nc", {"threshold": float("nan"), "scale": False}, "finite"),
        ("nc", {"threshold": 75}, "unless scale=False"),
        ("nc", {"scale": "false"}, "True or False"),
        ("kmnc", {"k": 0}, "k must be a whole number from 1"),
        ("tknc", {"k": 1.5}, "whole number"),
        ("dsc", {"buckets": True}, "whole number"),
        ("dsc", {"range": "test"}, "'training' or 'own', not 'test'"),
    ],
)
def test_bad_names_and_options(name, options, message):
    with pytest.raises(InputError, match=message):
        proxy(name, **options)


def test_numpy_options_become_plain_numbers():
    assert type(proxy("kmnc", k=np.int64(5)).settings["k"]) is int


def test_a_bad_device_is_named():
    with pytest.raises(InputError, match="'gpu'"):
        proxy("dsa").fit(trace(0), device="gpu")


@pytest.mark.parametrize(
    ("name", "test", "message"),
    [
        ("dsa", trace(1, width=6), "latent: 4 wide for the training set and 6 wide"),
        ("error_rate", trace(1, classes=4), "logits: 3 wide"),
        ("nc", trace(1, layers=[("b", 5)]), "layer a: 5 wide for the training set and absent"),
        ("kmnc", trace(1, layers=[("a", 1)]), "layer a"),
    ],
)
def test_traces_of_different_models(name, test, message):
    with pytest.raises(InputError, match=message):
        proxy(name).fit(trace(0)).score(test)


@pytest.mark.parametrize(
    ("part", "names"), [("latent", LATENT_PROXIES), ("neurons", NEURON_PROXIES), ("features", FORECASTS)]
)
def test_a_missing_part_repeats_its_reason(part, names):
    lacking = trace(1, missing={part: "the layer did not run"})
    expected = dict.fromkeys(names, "the layer did not run")
    assert reasons(trace(0), lacking) == reasons(lacking, trace(0)) == expected


def test_a_trace_without_neurons():
    assert reasons(trace(0), trace(1, layers=[])) == dict.fromkeys(
        NEURON_PROXIES, "The trace has no neurons."
    )


@pytest.mark.parametrize("rows", [[90], [-1], [0.5], [True] * 90, [[0, 1]]])
def test_bad_rows(rows):
    with pytest.raises(InputError, match=r"[Rr]ow"):
        proxy("size").fit(trace(0)).on(trace(1))([[0, 1], rows])


def test_fitting_again_leaves_the_first_fit_alone():
    unfitted, test = proxy("dsa"), trace(1)
    first = unfitted.fit(trace(0))
    before = first.score(test)
    assert unfitted.fit(trace(2)).score(test) != before
    assert first.score(test) == before


def test_fitting_together_equals_fitting_apart():
    train, tests = trace(0), [trace(seed) for seed in range(1, 11)]
    for name, fitted in fit_proxies(proxy_names(), train).items():
        alone = proxy(name).fit(train)
        assert [fitted.score(test) for test in tests] == [alone.score(test) for test in tests]


def test_a_mean_and_its_coverage_search_once(monkeypatch):
    searched, within = [], NearestSearch.within
    monkeypatch.setattr(NearestSearch, "within", lambda self, c, z: searched.append(c) or within(self, c, z))
    for fitted in fit_proxies(["dsa", "dsc"], trace(0)).values():
        fitted.score(trace(1))
    assert searched == [0, 1, 2]


def test_a_trace_changed_in_place_is_measured_again():
    fitted, test = proxy("mdsa").fit(trace(0)), trace(1)
    fitted.per_input(test)[:] = 0
    before = fitted.score(test).value
    test.latent *= 10
    assert 0 < 5 * before < fitted.score(test).value


def test_imports_without_the_optional_and_the_slow_libraries():
    code = (
        "import sys, adequacy.proxies; print(*{'albumentations', 'pydantic', 'scipy.stats'} & {*sys.modules})"
    )
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, check=True).stdout.split() == []


@pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no GPU")
@pytest.mark.parametrize("name", ["dsa", "lsa", "dsc", "lsc"])
def test_cuda_gives_the_cpus_scores(name):
    on_cpu, on_gpu = (proxy(name).fit(trace(0), device).score(trace(1)).value for device in ("cpu", "cuda"))
    assert on_gpu == pytest.approx(on_cpu, rel=1e-9)
