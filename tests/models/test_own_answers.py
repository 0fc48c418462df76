"""Estimators and ONNX files are judged by the answers that they serve, on the inputs that they declare."""

import json
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pandas as pd
import pytest
from onnx import helper, numpy_helper
from skl2onnx import to_onnx
from skl2onnx.common.data_types import StringTensorType
from sklearn.compose import make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier, VotingClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.metrics import log_loss
from sklearn.model_selection import FixedThresholdClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.svm import SVC, LinearSVC
from sklearn.tree import DecisionTreeClassifier

from adequacy import assess
from adequacy.data import InputError, InputSet
from adequacy.models import Tracer
from adequacy.models.table_inputs import columns_by_name

RNG = np.random.default_rng(0)
X = RNG.normal(size=(200, 2)).astype("float32")
ROWS = pd.DataFrame(X, columns=["net mass", "age"])
TWO = np.where(X[:, 0] + RNG.normal(0, 0.5, 200) > 0, "spam", "ham")
THREE = np.array(["low", "mid", "high"])[np.digitize(X[:, 0], [-0.5, 0.5])]
CODES = pd.DataFrame({"branch": RNG.choice(["007", "010", "120"], 200), "age": X[:, 1]})
AT_007 = np.where(CODES.branch == "007", "yes", "no")


def accuracy(model, test):
    return assess(model, test=test, proxies=["error_rate"], corruptions=False).sets[0].accuracy


def saved(model, folder):
    onnx.save(model, folder / "model.onnx")
    return folder / "model.onnx"


def graph_of(nodes, shape, outputs, **constants):
    tensors = [numpy_helper.from_array(values, name) for name, values in constants.items()]
    graph = helper.make_graph(nodes, "net", [helper.make_tensor_value_info("X", 1, shape)], outputs, tensors)
    opsets = [helper.make_opsetid("", 17), helper.make_opsetid("ai.onnx.ml", 1)]
    return helper.make_model(graph, opset_imports=opsets, ir_version=9)


def linear_graph(weights, shape=("n", 2), **metadata):
    nodes = [helper.make_node("Flatten", ["X"], ["flat"]), helper.make_node("MatMul", ["flat", "w"], ["z"])]
    output = helper.make_tensor_value_info("z", 1, ["n", weights.shape[1]])
    model = graph_of(nodes, shape, [output], w=weights.astype("float32"))
    helper.set_model_props(model, metadata)
    return model


@pytest.mark.parametrize(
    "model", [FixedThresholdClassifier(LogisticRegression(), threshold=0.9), SVC(), LinearSVC()]
)
def test_an_estimator_is_judged_by_predict(model):
    assert accuracy(model.fit(ROWS, TWO), ROWS.assign(label=TWO)) == model.score(ROWS, TWO) < 1


@pytest.mark.parametrize("classes", [["ham", "spam"], None])
def test_probability_columns_go_by_their_titles(classes):
    class Titled:
        classes_ = classes

        def predict_proba(self, rows):
            return pd.DataFrame({"spam": rows["net mass"] > 0, "ham": rows["net mass"] <= 0}) * 0.8 + 0.1

    assert accuracy(Titled(), ROWS.assign(label=TWO)) == np.mean((X[:, 0] > 0) == (TWO == "spam"))


VOTE = VotingClassifier(
    [("line", LogisticRegression()), ("tree", DecisionTreeClassifier(max_depth=1))],
    voting="soft",
    flatten_transform=False,
)


@pytest.mark.parametrize(
    ("model", "labels", "options"),
    [
        (SVC(), TWO, None),
        (SVC(), THREE, None),
        (LinearSVC(), TWO, None),
        (VOTE, THREE, {"zipmap": False}),
        (VOTE, THREE, None),
        (LogisticRegression(), np.where(TWO == "spam", 10, 2), {"zipmap": False}),
    ],
)
def test_an_export_serves_the_estimators_classes_and_ranks_them_alike(model, labels, options, tmp_path):
    path = saved(to_onnx(model.fit(X, labels), X[:1], options=options), tmp_path)
    tracer = Tracer(path)
    trace = tracer(InputSet(ROWS, None, "row"))
    assert list(np.array(tracer.class_names)[trace.predictions]) == list(model.predict(X).astype(str))
    assert np.mean(trace.logits.argmax(1) == trace.predictions) > 0.95


def test_a_zipmap_keeps_the_order_of_its_classes(tmp_path):
    settings = {"domain": "ai.onnx.ml", "classlabels_strings": ["spam", "ham"]}
    nodes = [
        helper.make_node("Softmax", ["X"], ["p"]),
        helper.make_node("Abs", ["p"], ["q"]),  # so that the scores must be read from the mapping
        helper.make_node("ZipMap", ["q"], ["out"], **settings),
    ]
    maps = helper.make_sequence_type_proto(
        helper.make_map_type_proto(8, helper.make_tensor_type_proto(1, []))
    )
    path = saved(graph_of(nodes, ["n", 2], [helper.make_value_info("out", maps)]), tmp_path)
    assert accuracy(path, ROWS.assign(label=np.where(X[:, 0] > X[:, 1], "spam", "ham"))) == 1


@pytest.mark.parametrize("names", ["{1: 'ham', 0: 'spam'}", '["spam", "ham"]', "spam, ham"])
def test_class_names_come_from_the_metadata(names, tmp_path):
    path = saved(linear_graph(np.eye(2), names=names), tmp_path)
    assert accuracy(path, ROWS.assign(label=np.where(X[:, 0] > X[:, 1], "spam", "ham"))) == 1


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (lambda: linear_graph(np.eye(2, 3), names="ham,spam"), "gives 3 scores, and names 2 classes"),
        (lambda: linear_graph(np.eye(2), problem_type="multi_label_classification"), "multi-label"),
        (lambda: to_onnx(LinearRegression().fit(X, X[:, 0]), X[:1]), "is a regression model"),
    ],
)
def test_a_file_that_is_no_classifier_of_its_classes_is_refused(model, message, tmp_path):
    with pytest.raises(InputError, match=message):
        accuracy(saved(model(), tmp_path), ROWS.assign(label=TWO))


def test_grey_pictures_without_an_axis_for_the_channel(tmp_path):
    pictures, weights = RNG.integers(256, size=(20, 4, 6), dtype="u1"), RNG.normal(size=(24, 3))
    path = saved(linear_graph(weights, ["n", 4, 6]), tmp_path)
    own = onnxruntime.InferenceSession(path).run(None, {"X": pictures / np.float32(255)})[0].argmax(1)
    assert accuracy(path, (pictures[..., None], own)) == 1


def encoded():
    encoder = make_pipeline(SimpleImputer(strategy="most_frequent"), OneHotEncoder(handle_unknown="ignore"))
    return make_pipeline(make_column_transformer((encoder, ["branch"])), LogisticRegression()).fit(
        CODES, AT_007
    )


def boosted():
    return HistGradientBoostingClassifier(max_iter=20).fit(CODES.astype({"branch": "category"}), AT_007)


@pytest.mark.parametrize("build", [encoded, boosted])
def test_codes_in_a_csv_file_stay_the_categories_that_were_fitted(build, tmp_path):
    CODES.assign(label=AT_007).rename(columns=str.title).to_csv(tmp_path / "test.csv", index=False)
    assert accuracy(build(), tmp_path / "test.csv") == 1


def test_a_table_of_strings_is_not_fed_from_numbers(tmp_path):
    rows = CODES.assign(age="old")
    model = make_pipeline(OneHotEncoder(), LogisticRegression()).fit(rows.to_numpy(object), AT_007)
    path = saved(to_onnx(model, initial_types=[("X", StringTensorType([None, 2]))]), tmp_path)
    assert accuracy(path, rows.assign(label=AT_007)) == 1
    with pytest.raises(InputError, match="were read as numbers"):
        accuracy(path, rows.assign(branch=rows.branch.astype(int), label=AT_007))


def test_spaces_around_all_categories_do_not_hide_them():
    assert accuracy(encoded(), CODES.assign(branch=" " + CODES.branch, label=AT_007)) == 1


def test_columns_meet_by_name_however_they_are_respelled():
    assert columns_by_name(ROWS, ["Age", "net_mass"]).to_numpy().tolist() == X[:, ::-1].tolist()
    with pytest.raises(InputError, match="one column 'net_mass', and the set has 'net mass', 'net-mass'"):
        columns_by_name(ROWS.assign(**{"net-mass": 0}), ["net_mass"])


def test_a_forest_is_refitted_from_the_command_line_and_keeps_its_own_log_loss(adequacy):
    rows = ROWS.assign(label=np.where(X[:, 0] + np.sin(np.arange(200)) > 0, "spam", "ham"))
    train, test = rows[:100], rows[100:]
    train.to_csv("train.csv", index=False)
    test.to_csv("test.csv", index=False)
    Path("forest.py").write_text(
        "import pandas as pd\nfrom sklearn.ensemble import RandomForestClassifier\n"
        "def fitted():\n    rows = pd.read_csv('train.csv')\n"
        "    return RandomForestClassifier(5, random_state=0).fit(rows.iloc[:, :2], rows.label)"
    )
    forest = RandomForestClassifier(5, random_state=0).fit(train.iloc[:, :2], train.label)
    own = forest.predict_proba(test.iloc[:, :2])
    assert own[np.arange(100), (test.label == "spam") * 1].min() == 0
    options = "--train train.csv --test test.csv --refit 2 --metric log_loss --proxies size --json --out out"
    (found,) = json.loads(adequacy("assess", "--model", "forest.py:fitted", *options.split()).out)["sets"]
    assert found["sensitivity"]["reseeds"] == 2
    written = pd.read_csv("out/runs/model.csv")[["prob_ham", "prob_spam"]]
    assert log_loss(test.label, written) == pytest.approx(log_loss(test.label, own))
    alone = assess(forest, test=test, metric="log_loss", proxies="size").sets[0]
    assert alone.sensitivity.value == pytest.approx(log_loss(test.label, own))


def test_a_forest_that_is_surer_of_its_training_set_gets_no_warning():
    rows = ROWS.assign(label=np.where(np.sin(np.arange(200)) * 2 + X[:, 0] * 2 > 0, "spam", "ham"))
    forest = RandomForestClassifier(10, random_state=0).fit(ROWS[:100], rows.label[:100])
    found = assess(forest, rows[:100], rows[100:], proxies="size").sets[0]
    assert "unlike_training" not in [each.code for each in found.warnings]


def test_what_an_estimator_cannot_give_is_refused():
    rows, linear = ROWS.assign(label=TWO), LogisticRegression().fit(ROWS, TWO)
    with pytest.raises(InputError, match="no predict_proba"):
        assess(LinearSVC().fit(ROWS, TWO), test=rows, metric="brier", proxies="size")
    with pytest.raises(InputError, match="in the order 'ham', 'spam'"):
        assess(linear, test=rows, classes=["spam", "ham"], proxies="size")
    with pytest.raises(InputError, match="FrozenEstimator"):
        assess(FixedThresholdClassifier(FrozenEstimator(linear)).fit(ROWS, TWO), rows, rows, refit=2)
