import pytest
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import RandomForestClassifier, VotingClassifier
from sklearn.experimental import enable_iterative_imputer  # noqa: F401
from sklearn.impute import IterativeImputer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

from adequacy.mutation import mutants
from adequacy.mutation.operators import NotApplicableError

[TENTH] = mutants("capacity=0.1")


@pytest.mark.parametrize(
    ("estimator", "changes"),
    [
        (SVC(C=2), {"C": 0.2}),
        (MLPClassifier((40, 4)), {"hidden_layer_sizes": (4, 1)}),
        (CalibratedClassifierCV(SVC()), {"estimator__C": 0.1}),
        (
            make_pipeline(IterativeImputer(), DecisionTreeClassifier(max_depth=20)),
            {"decisiontreeclassifier__max_depth": 2},
        ),
        (
            VotingClassifier([("line", LogisticRegression()), ("forest", RandomForestClassifier())]),
            {"line__C": 0.1, "forest__n_estimators": 10},
        ),
    ],
)
def test_it_scales_one_setting_of_each_final_estimator(estimator, changes):
    before = estimator.get_params()
    TENTH.apply(estimator)
    assert {
        key: value for key, value in estimator.get_params().items() if value is not before[key]
    } == changes


def test_it_does_not_apply_where_a_search_would_undo_it():
    with pytest.raises(NotApplicableError):
        TENTH.apply(GridSearchCV(SVC(), {"C": [1, 10]}))
