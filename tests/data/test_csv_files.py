import csv
import io

import pandas as pd
import pytest

from adequacy.data.csv_files import to_csv


def cells(frame):
    return list(csv.reader(io.StringIO(to_csv(frame), newline="")))


@pytest.mark.parametrize("dtype", [object, "string", "category"])
@pytest.mark.parametrize("formula", ["=1+1", "+A1", "-2+3", "@SUM(A1)", " =1", "\t=1"])
def test_formulas_stay_text(formula, dtype):
    frame = pd.DataFrame({formula: pd.Series([formula, "<script>"], dtype=dtype)})
    assert cells(frame) == [[f"'{formula}"], [f"'{formula}"], ["<script>"]]
    assert frame.iloc[0, 0] == formula


def test_numbers_stay_numbers_and_rows_stay_whole():
    frame = pd.DataFrame({"x": [-0.5, None], "n": [-1, 2], "mixed": [-3, "a\r=1"]}, index=[5, 5])
    assert cells(frame) == [["x", "n", "mixed"], ["-0.5", "-1", "-3"], ["", "2", "a\r=1"]]
