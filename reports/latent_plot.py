"""A test set in a map of the latent space."""

import pandas as pd
import seaborn as sns
from matplotlib.figure import Figure

MOST_DOTS, MOST_NAMES = 3000, 20


def latent_map(train: pd.DataFrame | None, test: pd.DataFrame) -> Figure:
    """Both have the columns x, y, label and predicted."""
    test = test.sample(min(len(test), MOST_DOTS), random_state=0)
    centres = (test if train is None else train).groupby("label")[["x", "y"]].median()
    names = sorted({*centres.index, *test["label"]})
    colours = dict(
        zip(names, sns.color_palette("tab10" if len(names) <= 10 else "husl", len(names)), strict=True)
    )
    figure = Figure(figsize=(9, 5.6), layout="constrained")
    axis = figure.subplots()
    if train is not None:
        axis.scatter(train["x"], train["y"], s=26, color="#e2e5ea", lw=0)
    wrong = test["label"] != test["predicted"]
    for dots, style in ((test[~wrong], {"s": 9, "lw": 0}), (test[wrong], {"s": 22, "lw": 1, "marker": "x"})):
        axis.scatter(dots["x"], dots["y"], color=[colours[name] for name in dots["label"]], **style)  # pyright: ignore
    for name, (x, y) in centres.iterrows() if len(centres) <= MOST_NAMES else ():
        box = {"facecolor": "white", "edgecolor": colours[name], "pad": 2}
        axis.text(
            x, y, str(name)[:20], ha="center", va="center", size=9, bbox=box, parse_math=False, zorder=5
        )
    axis.set(xlabel="first principal axis", ylabel="second principal axis")
    sns.despine(ax=axis)
    return figure
