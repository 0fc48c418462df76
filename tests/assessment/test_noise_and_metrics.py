"""Other metrics than accuracy, and the runs that `assess` makes or borrows to measure the noise."""

import json

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression

from adequacy import assess
from adequacy.assessment import measure_sensitivity
from adequacy.data import InputError
from adequacy.studies import load_study

TRUE = np.random.default_rng(0).normal(size=600)
RARE = (TRUE > 1.2) * 1


def noisy(seed):
    return TRUE + np.random.default_rng(seed).normal(0, 0.7, 600)


@pytest.mark.parametrize(
    ("metric", "table", "expected"),
    [
        ("rmse", {"y_true": TRUE, "prediction": noisy(1)}, metrics.root_mean_squared_error(TRUE, noisy(1))),
        ("roc_auc", {"y_true": RARE, "score": 99 * noisy(1)}, metrics.roc_auc_score(RARE, noisy(1))),
        (
            "average_precision",
            {"y_true": RARE, "score": 1 / (1 + np.exp(-15 * noisy(1) + 40))},
            metrics.average_precision_score(RARE, noisy(1)),
        ),
        ("score", {"score": noisy(1)}, noisy(1).mean()),
        ("score", {"id": np.arange(600) // 4, "sample": np.arange(600) % 4, "score": RARE}, RARE.mean()),
        (
            "f1",
            {"label_a": RARE, "label_b": TRUE > 0, "prediction_a": noisy(1) > 1, "prediction_b": TRUE > 0},
            (metrics.f1_score(RARE, noisy(1) > 1) + 1) / 2,
        ),
    ],
)
def test_the_value_is_that_of_scikit_learn(adequacy, metric, table, expected):
    pd.DataFrame(table).to_csv("test.csv", index=False)
    result = adequacy("assess", "--test", "test.csv", "--metric", metric, "--json")
    found = json.loads(result.out)
    assert found["sets"][0]["sensitivity"]["value"] == pytest.approx(expected)
    assert found["sets"][0]["sensitivity"]["smallest_drop"] > 0
    assert any("test.csv" in note for note in found["notes"])


def test_a_regression_borrows_its_noise_and_is_gated_in_its_own_units(adequacy, tmp_path):
    for seed in range(1, 5):
        pd.DataFrame({"label": 100 * TRUE, "prediction": 100 * noisy(seed)}).to_csv(
            f"{seed}.csv", index=False
        )
    lent = [word for seed in (2, 3, 4) for word in ("--noise-from", f"{seed}.csv")]
    options = ["--test", "1.csv", "--metric", "mae", *lent, "--fail-over", "2", "--out", "out", "--json"]
    result = adequacy("assess", *options)
    runs = [100 * noisy(seed) for seed in range(1, 5)]
    expected = measure_sensitivity(100 * TRUE, runs[0], metric="mae", noise_from=runs[1:])
    found = json.loads(result.out)["sets"][0]["sensitivity"]
    assert (found["noise_source"], found["smallest_drop"]) == (
        "measured",
        pytest.approx(expected.smallest_drop),
    )
    assert result.status == 1
    assert "prox" not in (tmp_path / "out/assessment.html").read_text().partition("</style>")[2]


def test_an_estimator_is_refitted_and_compare_takes_the_tables(adequacy):
    rows = pd.DataFrame({"a": noisy(1), "b": noisy(2), "label": np.where(TRUE > 0, "yes", "no")})
    train, test = rows[:300], rows[300:]
    forest, linear = (
        each.fit(train[["a", "b"]], train["label"])
        for each in (RandomForestClassifier(5, random_state=0), LogisticRegression())
    )
    result = assess(forest, train, test, refit=3, proxies="size")
    assert (result.sets[0].sensitivity.reseeds, result.sets[0].sensitivity.noise > 0) == (3, True)
    assert assess(linear, train, test, refit=2, proxies="size").sets[0].sensitivity.noise == 0

    (tables,) = result.runs
    assert tables["model"]["prediction"].tolist() == forest.predict(test[["a", "b"]]).tolist()
    for number, table in enumerate(tables.values()):
        table.to_csv(f"{number}.csv", index=False)
    compared = adequacy("compare", "0.csv", "1.csv", "--reseed", "2.csv", "3.csv", "--json")
    assert compared.status < 2, compared.err
    assert json.loads(compared.out)["noise_source"] == "measured"
    with pytest.raises(InputError, match="training set"):
        assess(forest, test=test, refit=2)


def test_a_studys_originals_are_the_reseeds_of_its_model(adequacy, demo, tmp_path):
    options = ["--test", "digits:test", "--proxies", "size", "--no-corruptions", "--no-cleaning", "--json"]
    (found,) = json.loads(adequacy("assess", "--study", demo.folder, *options, "--out", "out").out)["sets"]
    table = load_study(demo.folder).table
    labels, (first, *others) = table.targets[:719], table.originals[:, :719]
    assert found["sensitivity"]["noise"] == pytest.approx(measure_sensitivity(labels, first, others).noise)
    assert pd.read_csv(tmp_path / "out/runs/original-2.csv")["prediction"].tolist() == others[0].tolist()
    assert not (tmp_path / "out/cleaned.csv").exists()
