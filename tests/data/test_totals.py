"""A row of totals is no input, however it is marked."""

import numpy as np
import pandas as pd
import pytest

from adequacy.data import InputError, open_set
from adequacy.data.readers.table_formats import open_table

rng = np.random.default_rng(0)
SCORES = pd.DataFrame({"question": [f"q{n}" for n in range(50)], "score": rng.integers(2, size=50)})
VALUES = pd.DataFrame(rng.normal(20, 5, (50, 2)).round(2), columns=["label", "prediction"])
CLASSES = pd.DataFrame({"label": ["cat", "dog"] * 25, "prediction": "cat"})


@pytest.mark.parametrize(
    ("table", "footer"),
    [
        (SCORES, "Total,27"),
        (SCORES, "Mean (n=50):,0.5\nDeviation,0.5"),
        (SCORES, f",{SCORES.score.sum()}"),
        (SCORES, f"Итого,{SCORES.score.mean()}"),
        (SCORES[["score"]], f"{SCORES.score.sum()}"),
        (SCORES, "median,1"),
        (SCORES[["score"]], f"{SCORES.score.sum()}\n{SCORES.score.mean()}"),
        (VALUES, "{:.2f},{:.2f}".format(*VALUES.sum())),
        (VALUES, "{:.6g},{:.6g}".format(*VALUES.mean())),
        (VALUES, f",{VALUES.prediction.sum():.2f}"),
        (CLASSES, "TOTAL,50"),
        (CLASSES, "accuracy,50%"),
    ],
    ids=lambda each: each if isinstance(each, str) else "",
)
def test_its_line_is_named(tmp_path, table, footer):
    table.to_csv(path := tmp_path / "table.csv", index=False)
    assert len(open_table(path).read()) == 50
    path.write_text(f"{path.read_text()}\n{footer}\n", "utf-8")
    with pytest.raises(InputError, match=r"line 53: .*Remove the row of totals"):
        open_table(path).read()


def test_as_pandas_adds_it():
    table = pd.concat([VALUES, VALUES.agg(["mean", "std"])])
    with pytest.raises(InputError, match="row 50: 'mean' is no input"):
        open_set(table)


def test_a_class_may_be_called_average():
    assert len(open_set(pd.DataFrame({"text": list("abcd"), "label": ["good", "average"] * 2}))) == 4


def test_ordinary_last_rows_pass():
    for size in np.resize([6, 10, 30, 100], 100):
        table = pd.DataFrame({"score": rng.exponential(size=size), "flag": rng.integers(2, size=size)})
        assert len(open_table(table).read()) == size


def test_an_infinite_cell_makes_no_total():
    assert len(open_table(pd.DataFrame({"ratio": [1, 2, np.inf, 3, 4, 5, 6]})).read()) == 7


def test_a_short_review_is_an_input():
    reviews = pd.DataFrame({"text": ["Great.", "Awful.", "Fine.", "Average."], "label": list("abab")})
    assert len(open_set(reviews)) == 4
