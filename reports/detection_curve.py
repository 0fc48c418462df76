"""The chance that a test set detects a loss, against that loss."""

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from ..decisions.power import POWER
from ..decisions.sensitivity import Sensitivity

BLUE, GREY = "#205493", "#566070"


def detection_curve(sensitivity: Sensitivity) -> Figure | None:
    """None if the set is too small to have a curve."""
    if sensitivity.smallest_drop is None:
        return None
    metric, (losses, chances) = sensitivity.metric, np.transpose(sensitivity.curve)
    scale, unit = (100, ", in points") if metric.in_points else (1, "")
    losses, drop = scale * losses, scale * sensitivity.smallest_drop
    figure = Figure(figsize=(7, 3.6), layout="constrained")
    axis = figure.subplots()
    axis.plot(losses, chances, color=BLUE, lw=2.2, clip_on=False)
    axis.plot([0, drop, drop], [POWER, POWER, 0], color=GREY, lw=1, ls=":")
    axis.scatter([drop], [POWER], color=BLUE, zorder=3)
    label = f"{metric.amount(sensitivity.smallest_drop)}: caught four times in five"
    axis.annotate(label, (drop, POWER), xytext=(8, -12), textcoords="offset points", color=BLUE)
    axis.set_xlabel(f"true loss in {metric.title}{unit}", parse_math=False)
    chance = "least chance" if sensitivity.guaranteed else "chance"
    axis.set(xlim=(0, losses[-1]), ylim=(0, 1), ylabel=f'{chance} of the verdict "worse"')
    axis.yaxis.set_major_formatter(PercentFormatter(1))
    axis.spines[["top", "right"]].set_visible(False)
    return figure
