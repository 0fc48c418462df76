"""Assess the Adult test set for a scikit-learn forest, with one reseed to measure the noise.

python examples/adult.py TRAIN.csv TEST.csv
"""

import sys

import pandas as pd
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.ensemble import RandomForestClassifier
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import OneHotEncoder

from adequacy import assess

train, test = (pd.read_csv(file, skipinitialspace=True) for file in sys.argv[1:])


def trained(seed: int) -> Pipeline:
    words = (
        OneHotEncoder(handle_unknown="ignore", sparse_output=False),
        make_column_selector(dtype_exclude="number"),
    )
    forest = RandomForestClassifier(50, min_samples_leaf=3, random_state=seed)
    model = make_pipeline(make_column_transformer(words, remainder="passthrough"), forest)
    return model.fit(train.drop(columns="income"), train["income"])


print(assess(trained(0), train, test, reseeds=[trained(1)], label_column="income"))
