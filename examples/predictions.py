"""Train small networks on scikit-learn's digits, and write each one's table of predictions.

python examples/predictions.py

`old.csv` is the model in production. `again.csv` and `reseed.csv` are the same recipe with other seeds.
`new.csv` has a fault: most of the 8s went missing from its training set.
"""

import numpy as np
import pandas as pd
from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split
from sklearn.neural_network import MLPClassifier

pixels, digits = load_digits(return_X_y=True)
train, test, known, labels = train_test_split(pixels / 16, digits, test_size=0.5, random_state=0)

for seed, name in enumerate(["old", "again", "reseed", "new"]):
    lost = (name == "new") & (known == 8) & (np.arange(len(known)) % 6 > 0)
    model = MLPClassifier(32, learning_rate_init=0.01, tol=0.003, random_state=seed)
    model.fit(train[~lost], known[~lost])
    table = pd.DataFrame(model.predict_proba(test), columns=[f"prob_{c}" for c in model.classes_])
    table.assign(label=labels).to_csv(f"{name}.csv", index_label="id")
