"""Compare two regressions by RMSE, in all and by body mass: python examples/regression.py"""

from sklearn.datasets import load_diabetes
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import train_test_split
from sklearn.tree import DecisionTreeRegressor

from adequacy import compare

table, progress = load_diabetes(return_X_y=True, as_frame=True, scaled=False)
train_x, test_x, train_y, test_y = train_test_split(table, progress, test_size=0.5, random_state=0)
old, new = (
    model.fit(train_x, train_y).predict(test_x)
    for model in (LinearRegression(), DecisionTreeRegressor(random_state=0))
)
found = compare(test_y, old, new, metric="rmse", margin=2, slices=test_x[["bmi"]])
print(found)
