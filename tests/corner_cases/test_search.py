import re
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from adequacy.corner_cases import ValidityCheck, corrupt, find_corner_cases, measure_robustness
from adequacy.corner_cases.guide import Guide
from adequacy.corner_cases.quotas import _even_share
from adequacy.corner_cases.transforms import A
from adequacy.data import ImageSet, InputError, Trace
from adequacy.data.choosers import fresh_runs
from adequacy.data.copies import fingerprints
from adequacy.models import Tracer, tiny_convnet
from adequacy.proxies import proxy, proxy_names
from adequacy.reports.corner_cases import contact_sheet


@pytest.fixture(scope="module")
def tracer(digits_model):
    return Tracer(digits_model)


@pytest.fixture(scope="module")
def check(digits):
    return ValidityCheck.fit(digits[0])


@pytest.fixture(scope="module")
def search(tracer, check, digits):
    return partial(find_corner_cases, tracer, digits[0], check=check, train_trace=tracer(digits[0]))


@pytest.fixture(scope="module")
def found(search, digits):
    return search(digits[1], count=90, seed=3)


def test_corner_cases_are_valid_and_hard(found, tracer, check, digits):
    manifest, trace = found.images.metadata, tracer(found.images)
    assert len(found.images) == 90
    assert check(found.images, digits[1].images[manifest.seed_row]).valid.all()
    assert (trace.predictions == manifest.prediction).all()
    assert found.statistics["error_rate"] == (trace.predictions != trace.labels).mean() > 0.25
    lscd = proxy("lscd").fit(tracer(digits[0]))
    assert lscd.score(trace).value > 1.2 * lscd.score(tracer(digits[1])).value


def test_the_model_that_searched_is_no_reference_for_what_it_found(found, tracer):
    answers = tracer(found.images).predictions.astype(str)
    with pytest.raises(InputError, match="chosen with the answers of old"):
        fresh_runs({"old": answers}, found.images.metadata)


def test_robustness_is_measured_on_valid_images_that_no_model_chose(tracer, check, digits):
    train, test = digits
    options = {"sample": 60, "corruptions": ["fog", "jpeg"], "check": check}
    found, untrained = (
        measure_robustness(each, train, test, **options) for each in (tracer, Tracer(tiny_convnet()))
    )
    assert found.images.digest == untrained.images.digest
    seeds = test.take(found.images.metadata.query("corruption == 'none'").seed_row.to_numpy())
    foggy = ImageSet(corrupt(seeds.images, "fog", 5), seeds.labels)
    valid, cells = check(foggy, seeds.images).valid, found.by("corruption", "severity")
    assert 0 < valid.sum() < len(seeds)
    assert cells.loc["fog", 5].tolist() == [
        valid.sum(),
        (tracer(foggy).predictions == seeds.labels)[valid].mean(),
    ]
    assert cells.loc["none", 0].tolist() == [len(seeds), (tracer(seeds).predictions == seeds.labels).mean()]


def test_seeds_that_are_not_valid_do_not_lower_the_clean_accuracy(tracer, check, digits):
    train, seeds = digits[0], digits[0].take(slice(20))
    labels = (seeds.labels + (np.arange(20) < 10)) % 10
    patients = pd.DataFrame({"patient": np.arange(20) // 2})
    mislabelled = ImageSet(seeds.images, labels, metadata=patients)
    found = measure_robustness(tracer, train, mislabelled, corruptions=["jpeg"], check=check)
    assert found.by("corruption").loc["none"].tolist() == [10, 1]
    assert (found.images.metadata.seed_patient == found.images.metadata.seed_row // 2).all()
    with pytest.raises(InputError, match="No sampled image"):
        measure_robustness(tracer, train, mislabelled.take(slice(10)), check=check)


def test_the_manuals_loop_mends_the_weakness():
    manual, names = (Path(__file__).parents[2] / "docs/corner-cases.md").read_text(), {}
    exec(re.findall(r"```python\n(.*?)```", manual, re.S)[0], names)
    slices = {each.name: each for each in names["result"].slices}
    assert slices["corruption = fog"].difference > 0.1
    assert slices["corruption = fog"].paired_verdict == "better"
    assert slices["corruption = none"].verdict == "within noise"


def test_the_manifest_rebuilds_every_image(found, digits):
    for images in (found.images, found.rejected):
        assert len(images)
        for row in images.metadata.itertuples():
            source = digits[1].take([row.seed_row])
            rebuilt = corrupt(source.images, row.corruption, row.severity, row.corruption_seed)
            assert (rebuilt[0] == images.images[row.Index]).all()
            assert source.labels[0] == images.labels[row.Index]


def test_it_is_balanced_and_has_no_copies(found, tracer, digits):
    manifest, seeds = found.images.metadata, digits[1]
    assert (
        4
        <= np.bincount(found.images.labels, minlength=10).min()
        <= np.bincount(found.images.labels).max()
        <= 18
    )
    assert manifest.corruption.nunique() == 9
    assert manifest.corruption.value_counts().max() <= 20
    assert manifest.seed_row.value_counts().max() <= 3
    assert (tracer(seeds).predictions == seeds.labels)[manifest.seed_row].all()
    assert len(set(fingerprints(found.images.images)) - set(fingerprints(seeds.images))) == len(found.images)


def test_rejection_is_counted_over_candidates(found):
    candidates, facts = found.candidates, found.statistics
    failing = candidates[candidates.prediction != candidates.label]
    assert facts["rejected"]["overall"] == pytest.approx(1 - candidates.valid.sum() / len(candidates))
    assert facts["rejected_among_failing"]["overall"] == pytest.approx(1 - failing.valid.sum() / len(failing))
    assert facts["rejected_among_failing"]["overall"] > facts["rejected"]["overall"] > 0
    assert found.by("corruption")["kept"].sum() == 90


@pytest.mark.parametrize("guide", [*proxy_names(), None])
def test_any_proxy_guides(search, digits, guide):
    found = search(digits[1], count=100, guide=guide, attempts=80)
    assert 0 < len(found.images) <= len(found.candidates) <= 80
    assert "budget of 80 attempts is spent" in found.notes[0]
    assert not found.statistics["complete"]


def test_gains_worked_by_hand():
    def trace(*neurons):
        return Trace(np.zeros((len(neurons), 2)), [0] * len(neurons), neurons={"relu": np.array(neurons)})

    seeds = trace([1, 0, 0, 0])
    guide = Guide(proxy("nc").fit(seeds), seeds)
    guide.consider(trace([1, 0, 0, 0], [0, 1, 1, 0], [0, 1, 0, 0]))
    assert guide.gains(np.arange(3)).tolist() == [0, 0.5, 0.25]
    guide.add(1)
    assert guide.gains(np.arange(3)).tolist() == [0, 0, 0]
    guide.consider(trace([0, 0, 1, 1]))
    assert guide.gains(np.arange(1)).tolist() == [0.25]


def test_small_classes_leave_their_share_to_the_others():
    assert _even_share(np.array([50, 50, 50]), 30) == 10
    assert _even_share(np.array([50, 0, 4, 50]), 30) == 13


def test_failures_only(search, tracer, digits):
    found = search(digits[1], count=20, guide="kmnc", failures_only=True)
    assert len(found.images) == 20
    assert (tracer(found.images).predictions != found.images.labels).all()


def test_it_stops_when_the_seeds_are_used_up(search, digits):
    found = search(digits[1].take(slice(6)), count=50, guide=None, per_seed=2, attempts=10**9)
    assert found.images.metadata.seed_row.value_counts().unique().tolist() == [2]
    assert "a seed gives at most 2" in found.notes[0]


def test_unchanged_seeds_and_repeats_are_never_kept(search, digits):
    seeds = digits[1].take([0, 1, 2, 2])
    nothing = search(seeds, count=5, guide=None, corruptions=[A.NoOp()], attempts=50)
    assert len(nothing.images) == len(nothing.candidates) == 0
    assert nothing.to_dict()["rejected"]["overall"] is None
    assert "<img" not in contact_sheet(nothing)
    assert len(search(seeds, count=9, guide=None, corruptions=[A.Sharpen((1, 1), (1, 1))]).candidates) == 3


def test_class_names_stay_text_in_the_sheet(tracer, check, digits):
    names = [f"<script>{label}" for label in range(10)]
    train, seeds = (ImageSet(each.images, each.labels, class_names=names) for each in digits)
    sheet = contact_sheet(find_corner_cases(tracer, train, seeds, count=5, guide=None, check=check), 3, 1)
    assert sheet.count("<img") == 8
    assert "&lt;script&gt;" in sheet
    assert "<script>" not in sheet


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"guide": "lsdc"}, "no proxy 'lsdc'"),
        ({"corruptions": ["fog", "fog"]}, "name of its own"),
        ({"corruptions": []}, "at least one"),
        ({"per_seed": 0}, "at least 1"),
        ({"guide": "kmnc", "train_trace": Trace(np.eye(10), range(10))}, "kmnc cannot guide"),
    ],
)
def test_bad_requests_are_named(search, digits, options, message):
    with pytest.raises(InputError, match=message):
        search(digits[1], count=5, **options)
