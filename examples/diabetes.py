"""Mutation testing of a regression, on scikit-learn's diabetes data: python examples/diabetes.py [DIR]"""

import sys

from sklearn.datasets import load_diabetes
from sklearn.model_selection import train_test_split
from sklearn.preprocessing import scale
from torch import nn

from adequacy.data import Examples
from adequacy.models import Recipe
from adequacy.mutation import (
    SCORES,
    DisagreementRule,
    InputRule,
    MutationScore,
    StatisticalRule,
    Subject,
    ThresholdRule,
    mutation_scores,
)
from adequacy.studies import run_mutants


def network() -> nn.Module:
    return nn.Sequential(nn.Linear(10, 32), nn.ReLU(), nn.Dropout(0.1), nn.Linear(32, 1))


inputs, targets = map(scale, load_diabetes(return_X_y=True))  # floating-point targets make it a regression
train_x, test_x, train_y, test_y = train_test_split(inputs, targets, test_size=0.3, random_state=0)
recipe = Recipe(epochs=10, batch_size=32, learning_rate=0.01)
subject = Subject(Examples(train_x, train_y), Examples(test_x, test_y), network, recipe)

table = run_mutants(subject, sys.argv[1] if sys.argv[1:] else "adequacy-out/diabetes", mutants="all")

# Tolerances and amounts are in the target's units, here standard deviations.
scores = {
    "disagreement": MutationScore(DisagreementRule(tolerance=0.25)),
    "input": MutationScore(InputRule(tolerance=0.5)),
    "MAE worse by 0.02": MutationScore(ThresholdRule(0.02, metric="mae")),
    "statistical, on MSE": MutationScore(StatisticalRule(metric="mse")),
    "deepcrime": SCORES["deepcrime"],
}
print(table.accounting.to_string(index=False, na_rep=""))
print(mutation_scores(table, scores=scores).infer_objects().to_string(index=False, float_format="%.3f"))
