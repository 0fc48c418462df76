"""Compare models of a rare class by average precision, with reseeds: python examples/rare_class.py"""

from sklearn.datasets import load_digits
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.model_selection import train_test_split

from adequacy import compare

table, digits = load_digits(return_X_y=True)
train_x, test_x, train_y, test_y = train_test_split(table, digits == 8, test_size=0.6, random_state=0)


def scores(seed: int, depth: int | None = None) -> list[float]:
    forest = ExtraTreesClassifier(20, max_depth=depth, random_state=seed)
    return forest.fit(train_x, train_y).predict_proba(test_x)[:, 1]


reseeds = [scores(seed) for seed in range(1, 5)]
found = compare(test_y, scores(0), scores(5, depth=3), reseeds, metric="average_precision")
print(found)
