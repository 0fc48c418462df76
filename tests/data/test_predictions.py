import gzip
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from scipy.special import softmax

from adequacy.data import InputError, is_predictions, read_predictions
from adequacy.data.readers import delimited_files

CLEAN = "id,label,prob_cat,prob_dog,site\na,cat,0.75,0.25,x\nb,dog,1,0,y\nc,dog,0.125,0.875,x\n"
PROBABILITIES = np.array([[0.75, 0.25], [1, 1e-12], [0.125, 0.875]])


@pytest.fixture
def read(tmp_path):
    def save_and_read(text, known=None, **options):
        (tmp_path / "p.csv").write_bytes(text.encode())
        return read_predictions(tmp_path / "p.csv", known, **options)

    return save_and_read


def assert_clean(traced):
    assert (traced.class_names, traced.trace.labels.tolist()) == (("cat", "dog"), [0, 1, 1])
    assert traced.trace.logits.dtype == np.float32
    np.testing.assert_allclose(softmax(traced.trace.logits, axis=1), PROBABILITIES, rtol=1e-5)
    assert traced.metadata.to_dict("list") == {"id": ["a", "b", "c"], "site": ["x", "y", "x"]}
    assert "logarithms" in traced.notes[0]


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        "sep=;\n" + CLEAN.replace(",", ";").replace(".", ","),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", " , "),
        "Results, May,,,\n\n" + CLEAN.replace("\n", ",,\n,,,,,,\n\n"),
        CLEAN.replace("id,label,prob_cat,prob_dog", "ID,True Label,Prob Cat,PROB_DOG"),
        CLEAN.replace("0.75,0.25", "75%,25.0 %"),
        CLEAN.replace("0.75,0.25", "75,25").replace("1,0", "100,0").replace("0.125,0.875", "12.5,87.5"),
        "".join(f"{row or ''},{line}\n" for row, line in enumerate(CLEAN.splitlines())),
        CLEAN.replace("b,dog", "id,label,prob_cat,prob_dog,site\nb,dog"),
    ],
)
@pytest.mark.parametrize("cells", [10, 10**6])
def test_as_spreadsheets_save_it(read, text, cells, monkeypatch):
    monkeypatch.setattr(delimited_files, "CHUNK_CELLS", cells)
    assert_clean(read(text))


def test_every_format_gives_the_same(read, tmp_path):
    read(CLEAN)
    frame = pd.read_csv(tmp_path / "p.csv")
    frame.set_index("id").to_parquet(tmp_path / "p.parquet")
    frame.to_json(tmp_path / "p.jsonl", orient="records", lines=True)
    (tmp_path / "p.csv.gz").write_bytes(gzip.compress(CLEAN.encode()))
    for source in (frame, *(tmp_path / name for name in ("p.parquet", "p.jsonl", "p.csv.gz"))):
        assert is_predictions(source)
        assert_clean(read_predictions(source))
    assert not any(map(is_predictions, [frame[["label", "site"]], "digits:test", tmp_path / "no.csv", 3]))


def test_columns_and_labels_follow_the_known_classes(read):
    traced = read(CLEAN, ("Dog", "Cat"))
    assert (traced.trace.labels.tolist(), traced.trace.predictions.tolist()) == ([1, 0, 0], [1, 1, 0])
    with pytest.raises(InputError, match="no column for the class 'fox'"):
        read(CLEAN, ("cat", "dog", "fox"))


def test_numbers_are_in_numeric_order(read):
    traced = read("label,logit_10,logit_2,feature_10,feature_9\n2.0,-1,3,7,8\n10,4,0,5,6\n")
    assert (traced.class_names, traced.trace.labels.tolist(), traced.notes) == (("2", "10"), [0, 1], ())
    assert (traced.trace.logits.tolist(), traced.trace.features.tolist()) == (
        [[3, -1], [0, 4]],
        [[8, 7], [6, 5]],
    )


def test_features_as_lists(read):
    frame = pd.DataFrame({"label": [True, False], "prediction": [1, 1], "features": [[1, 2.5], [3, 4]]})
    for traced in (read_predictions(frame), read(frame.to_csv())):
        assert traced.trace.features.tolist() == [[1, 2.5], [3, 4]]
        assert (traced.trace.labels == traced.trace.predictions).tolist() == [True, False]


def test_only_predictions(read):
    traced = read("label,prediction\ndog,Dog\ncat,fox\n")
    assert (traced.class_names, traced.trace.has_scores) == (("cat", "dog", "fox"), False)
    assert (traced.trace.labels.tolist(), traced.trace.predictions.tolist()) == ([1, 0], [1, 2])


def test_a_prediction_settles_ties_and_is_not_overruled_in_silence(read):
    text = "label,prob_a,prob_b,prob_c,prediction\na,0.33,0.33,0.33,c\n"
    assert read(text).trace.predictions.tolist() == [2]
    with pytest.warns(UserWarning, match="line 3: 'prediction' is not the class with the highest"):
        read(text + "a,0.6,0.4,0,b\n")


def test_numbers_count_named_columns_with_a_warning(read):
    with pytest.warns(UserWarning, match="count the columns from 0"):
        assert read("label,prob_b,prob_a\n1,0,1\n").trace.labels.tolist() == [1]


@pytest.mark.parametrize("text", ["prob_a,prob_b\n0,1\n", "label,prob_a,prob_b\n-1,0,1\n,1,0\n"])
def test_a_pool_needs_no_labels(read, text):
    assert not read(text, labels_needed=False).labelled


def test_rows_that_are_not_kept(read):
    traced = read("label,prob_a,prob_b,Keep\na,1,0,TRUE\n,,,false\n\nb,0,1,1\n")
    assert (traced.indices.tolist(), traced.trace.labels.tolist()) == ([0, 2], [0, 1])
    assert "1 of the 3 rows" in traced.notes[0]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CLEAN.replace("0.875", "0.7"), "line 4: the probabilities sum to 0.825, not to 1"),
        (CLEAN.replace("1,0", "2,-1"), "line 3: a probability is negative"),
        (CLEAN.replace("b,dog", "b,fox"), "line 3: the label 'fox' has no column. Add prob_fox"),
        (CLEAN.replace("b,dog", "b,"), "line 3: the label is missing"),
        (CLEAN.replace("0.25", ""), "line 2: prob_dog is missing"),
        (CLEAN.replace("0.25", "#REF!"), "line 2: prob_dog is '#REF!'"),
        (CLEAN.replace("c,dog", "a,dog"), "line 4: the id 'a' is also that of line 2"),
        (CLEAN.replace(",x\nb", ',"x\nz"\nb').replace("c,dog", "c,"), "line 5: the label is missing"),
        (CLEAN.replace("0.125", "0,125"), "line 4: more cells"),
        (CLEAN.replace("label", "kind"), "no column 'label'.*--label-column"),
        (CLEAN.partition("\n")[0], "no rows"),
        ("label,prob_1\n1,0.4\n", "also if there are only two"),
        ("label,prediction\n1,0.4\n", "line 2: the prediction '0.4' is no class"),
        ("label,prediction\ncat,0\ndog,1\n", "both as names, or both as numbers"),
        ("label,prediction,keep\na,b,maybe\n", "line 2: 'keep' is neither"),
    ],
    ids=lambda text: text[-20:],
)
def test_a_fault_is_named_with_its_line(read, text, message):
    with pytest.raises(InputError, match=message):
        read(text)


def test_torch_is_not_imported(read, tmp_path):
    read(CLEAN)
    code = "import sys, adequacy.data as d; d.read_predictions(sys.argv[1]); sys.exit('torch' in sys.modules)"
    subprocess.run([sys.executable, "-c", code, tmp_path / "p.csv"], check=True)
