from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from adequacy.mutation import PredictionTable
from adequacy.mutation.table import MutantRecord
from adequacy.studies import correlation
from adequacy.studies.claims import verdict, verdict_on_order
from adequacy.studies.paper_statistics import paper_correlations, paper_points, with_dropped
from adequacy.studies.recommendation import action, decide, on_whole_set, recommend
from adequacy.studies.selection_protocol import SelectionProtocol


def columns(*values):
    return pd.DataFrame(np.column_stack(values))


def test_correlations_equal_scipys_on_the_points_with_values():
    x, y = np.random.default_rng(0).normal(size=(2, 30))
    y = y + x**3
    x[0] = np.nan
    for method, reference in (("pearson", stats.pearsonr), ("spearman", stats.spearmanr)):
        assert correlation.correlations(columns(x), columns(y), method)[0, 0] == pytest.approx(
            reference(x[1:], y[1:])[0]
        )


@pytest.mark.parametrize(("x", "y"), [([1, 2], [1, 2]), ([1, 2, 3, 4], [0.1] * 4)])
def test_two_points_or_a_constant_are_undefined(x, y):
    for method in ("pearson", "spearman"):
        assert np.isnan(correlation.correlations(columns(x), columns(y), method)).all()


def test_a_link_through_size_alone_vanishes_and_a_real_one_stays():
    rng = np.random.default_rng(0)
    size = np.exp(rng.uniform(4.6, 8, 1000))
    own, other = rng.normal(0, 0.03, (2, 1000))
    score = np.minimum(1 - np.exp(-size / 400) + own, 0.95)
    proxies = columns(np.log(size) / 8 + other, np.log(size) / 8 + own, size)
    assert correlation.correlations(proxies, columns(score), "spearman").min() > 0.9
    through_size, real, size_itself = correlation.controlled(proxies, columns(score), columns(size))[:, 0]
    assert abs(through_size) < 0.1 < 0.5 < real
    assert np.isnan(size_itself)
    proxies.iloc[:5] = np.nan
    assert correlation.controlled(proxies, columns(score), columns(size))[1, 0] == pytest.approx(
        real, abs=0.05
    )


def test_the_interval_agrees_with_fishers_formula():
    x, y = np.random.default_rng(0).multivariate_normal([0, 0], [[1, 0.6], [0.6, 1]], 400).T
    resampled = correlation.resample(
        [np.arange(400)], lambda rows: np.corrcoef(x[rows], y[rows])[0, 1:], 400, np.random.default_rng(1)
    )
    expected = stats.pearsonr(x, y)
    assert correlation.interval(expected.statistic, resampled[0]) == pytest.approx(
        list(expected.confidence_interval()), abs=0.015
    )


def test_an_interval_and_a_difference_by_hand():
    # On Fisher's scale these have a standard deviation of 0.1, with two degrees of freedom.
    resampled = np.tanh([0.4, 0.5, 0.6, np.nan])
    assert correlation.interval(np.tanh(0.7), resampled) == pytest.approx(np.tanh([0.26973, 1.13027]), 1e-4)
    # The differences deviate by 0.2, so t = 2, and on two degrees of freedom p = 1 − t / √(t² + 2).
    p = correlation.p_of_difference(np.tanh(0.7), np.tanh(0.3), resampled, np.tanh([0.3, 0.2, 0.1, 0]))
    assert p == pytest.approx(1 - 2 / np.sqrt(6))
    assert correlation.interval(0.5, np.append(resampled, [np.nan] * 3)) is None


@pytest.mark.parametrize("perfect", [-1.0, 1.0])
def test_a_perfect_correlation_has_an_interval(perfect):
    assert correlation.interval(perfect, np.full(5, perfect)) == pytest.approx([perfect] * 2)


def planted(sets):
    """Inputs differ in how likely a mutant is to get them wrong, and one proxy knows that chance."""
    rng = np.random.default_rng(0)
    targets, risk, noise = np.arange(600) % 3, rng.beta(0.2, 2, 600), rng.random(600)

    def instances(count, factor):
        return (targets + (rng.random((count, 600)) < factor * risk)) % 3

    predictions = {f"m{index}": instances(4, 1) for index in range(4)}
    records = [MutantRecord(name, name, "scored") for name in predictions]
    table = PredictionTable(targets, 3, instances(8, 0.1), predictions, records)
    manifest = pd.DataFrame({"part": "clean", "source": range(600), "corruption": "none", "severity": 0})
    scorers = {
        name: lambda sets, v=v: [v[rows].mean() for rows in sets]
        for name, v in (("risk", risk), ("noise", noise))
    }
    return SelectionProtocol(table, manifest, scorers, sets=sets, resamples=20, seed=0)


def test_the_protocol_finds_a_planted_proxy():
    protocol = planted(100)
    results = {name: rows.query("scope == 'fixed_size'") for name, rows in protocol.run().items()}
    found = results["correlations"].query("score == 'disagreement'").set_index("proxy")
    assert found.loc["risk", "interval"][0] > 0.6
    assert found.loc["noise", "interval"][0] < 0 < found.loc["noise", "interval"][1]
    assert found.loc["risk", "pearson"] == pytest.approx(
        results["points"]["risk"].corr(results["points"]["disagreement"])
    )
    assert results["comparisons"].query("score == 'disagreement'")["p_adjusted"].item() < 0.001
    assert 0.7 < results["reliabilities"].query("score == 'disagreement'")["reliability"].item() < 1
    assert advice(protocol, results)[["verdict", "proxy"]].tolist() == ["proxy", "risk"]
    assert advice(protocol, results, saturated=["risk"])["proxy"] is None


def advice(protocol, results, saturated=()):
    costs = pd.DataFrame({"proxy": ["risk"], "seconds": 1})
    whole_set = pd.DataFrame({"proxy": saturated, "saturated": True})
    found = recommend(protocol, results | {"costs": costs, "whole_set": whole_set}, ["noise"])
    return found.astype(object).replace({np.nan: None}).set_index("score").loc["disagreement"]


def test_a_proxy_at_its_top_on_half_of_the_set_is_saturated():
    protocol = planted(100)
    protocol.scorers = {
        "size": lambda sets: [len(rows) for rows in sets],
        "full from 100": lambda sets: [min(len(rows), 100) for rows in sets],
        "a mean": lambda sets: [np.mean(rows % 3 == 0) for rows in sets],
    }
    found = on_whole_set(protocol, protocol.points(protocol.sets("all_sizes"), protocol.table).proxies)
    assert found["value"].tolist() == pytest.approx([600, 100, 1 / 3])
    assert found["saturated"].tolist() == [False, True, False]


def test_the_action_by_hand():
    values = np.arange(1.0, 10)
    results = {
        "points": pd.DataFrame({"scope": "all_kinds", "mine": values, "detection": values / 10}),
        "recommendations": pd.DataFrame({"score": ["detection"], "proxy": "mine"}),
        "whole_set": pd.DataFrame({"proxy": ["mine"], "value": 12.0}),
    }
    assert list(vars(action(results)).values()) == pytest.approx(["mine", 7, 0.8, 0.72, 0.35, 12])
    assert action(results | {"recommendations": results["recommendations"].assign(proxy=None)}) is None


def test_more_sets_do_not_shrink_an_interval_at_will():
    protocol = planted(2000)
    spread = protocol.bootstrap("fixed_size", protocol.sources, lambda points: points.spearman(), "")[
        1, 0
    ].std()
    assert spread > 1.5 / np.sqrt(2000)  # independent sets would give 1 / sqrt(n)


@pytest.mark.parametrize(
    ("choosing", "confirming", "verdict", "proxy"),
    [
        ((0.90, 0.87, 0.5), (0.9, 0.85, 0.5), "proxy", "cheap"),
        ((0.90, 0.80, 0.5), (0.9, 0.85, 0.5), "proxy", "dear"),
        ((0.90, 0.80, 0.86), (0.9, 0.8, 0.8), "baseline", "free"),
        ((0.90, 0.50, 0.6), (0.61, 0.5, 0.6), "baseline", "free"),
        ((0.20, -0.9, 0.1), (0.15, -0.9, 0.0), "none", None),
        ((np.nan,) * 3, (np.nan,) * 3, "undefined", None),
    ],
    ids=["cheapest as good", "clearly best", "baseline as good", "lead not confirmed", "weak", "undefined"],
)
def test_the_recommendation(choosing, confirming, verdict, proxy):
    first, second = (
        dict(zip(("dear", "cheap", "free"), half, strict=True)) for half in (choosing, confirming)
    )
    rng = np.random.default_rng(0)
    resampled = {name: np.tanh(np.arctanh(value) + rng.normal(0, 0.05, 50)) for name, value in second.items()}
    found = decide(first, second, resampled, {"dear": 9, "cheap": 1}, ["free"])
    assert (found["verdict"], found["proxy"]) == (verdict, proxy)
    assert ("None beats the free baselines" in found["text"]) == (verdict == "baseline")


def test_the_paper_protocol_tells_pooled_from_within():
    """Between sets the proxy rises with the score; within each it falls. One point is an outlier."""
    rows = [
        (f"m{i}", name, level + i / 100, level - i / 100, level)
        for i in range(10)
        for name, level in (("a", 0), ("b", 1))
    ]
    points = pd.DataFrame(rows, columns=["mutant", "set", "disagreement", "proxy", "size"])
    points.loc[8, "proxy"] = 50
    found = paper_correlations(points, 20, 0).set_index(["proxy", "scope"])
    kept = points.drop(index=8)
    assert found.loc[("proxy", "pooled"), "pearson"] == pytest.approx(
        kept["proxy"].corr(kept["disagreement"])
    )
    assert found.loc[("proxy", "within"), ["n", "dropped", "pearson"]].tolist() == pytest.approx([19, 1, -1])
    assert np.isnan(found.loc[("size", "within"), "pearson"])
    every = points["proxy"].corr(points["disagreement"])
    assert found.loc[("proxy", "pooled"), "pearson_all_points"] == pytest.approx(every)
    assert np.flatnonzero(with_dropped(points)["proxy_dropped"]).tolist() == [8]


def test_the_fuzzed_sets_count_as_one():
    sets = ["clean", "nc", "kmnc", "mixed"]
    measured = pd.DataFrame({"mutant": "m", "set": sets, "disagreement": [1, 2, 4, 5], "lscd": [1, 6, 8, 3]})
    assert paper_points(measured).iloc[:, 1:].to_numpy().tolist() == [
        ["clean", 1, 1],
        ["fuzzed", 3, 7],
        ["mixed", 5, 3],
    ]


def test_a_claim_is_not_settled_where_intervals_overlap():
    intervals, expected = ([0.71, 0.9], [0.6, 0.9], [0.1, 0.69]), ["holds", "not settled", "does not hold"]
    assert [verdict(each, 0.7, 1) for each in intervals] == expected
    assert [verdict_on_order([0.695, 0.7], each) for each in intervals] == expected


def test_a_score_that_is_only_noise_judges_no_proxy():
    protocol, rng = planted(100), np.random.default_rng(1)
    table = protocol.table
    noise = {name: (table.targets + (rng.random((4, 600)) < 0.02)) % 3 for name in table.predictions}
    protocol.table = replace(table, originals=np.tile(table.targets, (8, 1)), predictions=noise)
    found = advice(protocol, protocol.run(["fixed_size"]))
    assert (found["verdict"], found["reliability"] < 0.5) == ("too noisy", True)


@pytest.mark.parametrize(("instances", "originals"), [(4, 2), (4, 7), (3, 8)])
def test_a_study_that_is_too_small_recommends_not_even_a_planted_proxy(instances, originals):
    protocol = planted(100)
    table = protocol.table
    predictions = {name: rows[:instances] for name, rows in table.predictions.items()}
    protocol.table = replace(table, originals=table.originals[:originals], predictions=predictions)
    found = advice(protocol, protocol.run(["fixed_size"]))
    assert (found["proxy"], "too small" in found["text"]) == (None, True)


@pytest.mark.parametrize("method", ["pearson", "spearman"])
def test_paired_columns_equal_pandas(method):
    first, second = np.random.default_rng(0).normal(size=(2, 30, 4))
    first[:5, 0], second[:, 1], first[2:, 2] = np.nan, 0.1, np.nan
    expected = [pd.Series(first[:, n]).corr(pd.Series(second[:, n]), method) for n in (0, 3)]
    found = correlation.paired(first, second, method)
    assert found[[0, 3]] == pytest.approx(expected)
    assert np.isnan(found[1:3]).all()
