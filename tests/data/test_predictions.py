import gzip
import subprocess
import sys
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from scipy.special import softmax

from adequacy.data import InputError, is_predictions, read_predictions
from adequacy.data.readers import delimited_files
from adequacy.data.readers.table_formats import open_table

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
    assert "logarithms" in traced.notes[-1]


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
    monkeypatch.setattr(delimited_files, "BLOCK_CELLS", cells)
    assert_clean(read(text))


def test_every_format_gives_the_same(read, tmp_path):
    read(CLEAN)
    frame = pd.read_csv(tmp_path / "p.csv")
    frame.set_index("id").to_parquet(tmp_path / "p.parquet")
    frame.to_json(tmp_path / "p.jsonl", orient="records", lines=True)
    (tmp_path / "p.csv.gz").write_bytes(gzip.compress(CLEAN.encode()))
    frame.to_feather(tmp_path / "p.feather")
    frame.to_json(tmp_path / "split.json", orient="split")
    frame.to_json(tmp_path / "columns.json")
    names = ("p.parquet", "p.jsonl", "p.csv.gz", "p.feather", "split.json", "columns.json")
    for source in (frame, pa.table(frame), *(tmp_path / name for name in names)):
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
    assert (traced.class_names, traced.trace.labels.tolist()) == (("2", "10"), [0, 1])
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


def test_the_served_answer_beats_the_scores(read):
    traced = read("y_true,prob_a,prob_b,y_pred\na,0.6,0.4,b\nb,0.5,0.5,b\n")
    assert traced.trace.predictions.tolist() == [1, 1]
    assert "label 'y_true'; answer 'y_pred'; scores 'prob_a', 'prob_b'" in traced.notes[0]


def test_numbers_count_named_columns_only_as_the_classes_say(read):
    with pytest.raises(InputError, match="--classes"):
        read("label,prob_b,prob_a\n1,0,1\n")
    traced = read("label,prob_b,prob_a\n1,0,1\n", ("a", "b"))
    assert (traced.trace.labels.tolist(), traced.trace.predictions.tolist()) == ([1], [0])


@pytest.mark.parametrize(
    "text",
    [
        "category,y_true,y_pred\n5,0,0\n6,1,0\n7,1,1\n",
        "label,predicted_class,prediction\na,a,0.9\nb,a,0.6\nb,b,0.7\n",
        "label,prediction,score\na,a,0.9\nb,a,0.6\nb,b,0.7\n",
        "actual,predicted,prediction\n1:a,1:a,0.9\n2:b,1:a,0.6\n2:b,2:b,0.7\n",
        'label,probability\n0.0,"[0.9,0.1]"\n1.0,"[0.6,0.4]"\n1.0,"[0.3,0.7]"\n',
        "Label,Probability:Class=a,Probability:Class=b\na,0.9,0.1\nb,0.6,0.4\nb,0.3,0.7\n",
        "label,LABEL_0,LABEL_1\n0,0.9,0.1\n1,0.6,0.4\n1,0.3,0.7\n",
        "y_true,score\n-1,0.1\n1,0.4\n1,0.7\n",
        "y_true,score\nno,-2\nyes,-0.1\nyes,0.3\n",
        "label,prob_a\na,0.9\nb,0.6\nb,0.3\n",
        "label,prediction\nA,A\na,A\na,a\n",
        "label,prediction\nN/A,N/A\nb,N/A\nb,b\n",
        'text\tlabel\tprediction\n"cut off\t0\t0\nplain\t1\t0\n15"\t1\t1\n',
    ],
    ids=lambda text: text[:40],
)
def test_what_has_one_meaning_is_read(read, text):
    trace = read(text).trace
    assert (trace.labels.tolist(), trace.predictions.tolist()) == ([0, 1, 1], [0, 0, 1])


def test_keys_and_versions_stay_as_they_were_written(read, tmp_path):
    users = ["1234567890123456001", "1234567890123456002"]
    metadata = read(f"label,prediction,v,user\n0,0,2.1,{users[0]}\n1,1,2.10,{users[1]}\n1,1,2.1,\n").metadata
    assert (metadata["v"].tolist(), metadata["user"].tolist()[:2]) == (["2.1", "2.10", "2.1"], users)
    columns = {"label": [b"0", b"1", b"1"], "prediction": [Decimal("0.000")] * 3}
    table = pa.table(columns | {"user": [*map(int, users), None], "site": ["a b", "c", "c"]})
    pq.write_to_dataset(table, tmp_path / "parts", partition_cols=["site"])
    traced = read_predictions(tmp_path / "parts")
    assert (traced.class_names, traced.metadata["user"].nunique()) == (("0", "1"), 2)
    assert traced.metadata["site"].tolist() == ["a b", "c", "c"]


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
        (CLEAN.replace("c,dog", "Mean,dog"), "line 4: 'Mean' is no input"),
        (CLEAN.replace("0.125", "0,125"), "line 4: more cells"),
        (CLEAN.replace("label", "kind"), "no column 'label'.*--label-column"),
        (CLEAN.partition("\n")[0], "no rows"),
        ("label,prob_1\n1,0.4\n", "needs two classes"),
        ("label,score\nham,0.4\nspam,0.6\n", "of 'ham' or of 'spam'"),
        ("label,prediction\n1.5,0.4\n2,3\n", "line 2: the label '1.5' is no class.*--metric mae"),
        ("label,prediction\ncat,cat\nCat,dog\n", "'cat' and 'Cat' one class or two"),
        ("label,prediction\n0,0\n-100,1\n", "line 3: the label is missing"),
        ("label,predicted,y_pred\n0,0,1\n", "'predicted', 'y_pred'.*--prediction-column"),
        ("target,Label,Score\n0,1,0.7\n", "could each be the label"),
        ("label,index_0,index_1,prob_0,prob_1\n0,1,0,0.7,0.3\n", "go by rank"),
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


def test_a_row_of_nan_is_not_taken_for_an_empty_one(tmp_path):
    (path := tmp_path / "p.csv").write_text("prob_a,prob_b\n0.5,0.5\nnan,nan\n0.1,0.9\n")
    with pytest.raises(InputError, match="line 3: prob_a is 'nan'"):
        open_table(path).read(["prob_a", "prob_b"])


def test_an_open_quotation_mark_in_an_untitled_column_swallows_no_rows(read):
    with pytest.raises(InputError, match=r"line 3: .*left open"):
        read('label,prediction,\ncat,cat,\ndog,cat,"odd\ndog,dog,\n')
