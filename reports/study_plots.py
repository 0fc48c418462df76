"""A study's figures."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from ..studies.drawing import KINDS
from ..studies.paper_protocol import SETS, kept_points
from ..studies.selection_protocol import BASE_SCORES, LESS_CONTROL, STUDIED_SCORES
from ..studies.study import Study
from .text import number

SCOPE_TITLES = {"fixed_size": "Test sets of one size", "all_sizes": "Test sets of all sizes"}
PALETTE = ("#0072b2", "#e69f00", "#009e73", "#cc3399", "#444444")
GROUP_COLOURS = dict(zip(KINDS, PALETTE, strict=False)) | dict(zip(SETS, PALETTE, strict=True))
PROXY_COLOUR, BASELINE_COLOUR = "#205493", "#c2620a"


def figures(study: Study) -> dict[str, Figure]:
    with sns.axes_style("ticks"), sns.plotting_context("paper", font_scale=1.05):
        drawn = {"heat-map": heat_map(study), "scatter": scatter(study), "cost": cost(study)}
        if len(study.results.get("paper_points", ())):
            drawn["paper-protocol"] = paper_scatter(study)
    return drawn


def spearman(study: Study, scope: str) -> pd.DataFrame:
    """Proxies × scores."""
    rows = study.correlations[study.correlations["scope"] == scope]
    grid = rows.pivot(index="proxy", columns="score", values="spearman").astype(float)
    return grid.reindex(index=rows["proxy"].unique(), columns=[*STUDIED_SCORES])


def heat_map(study: Study) -> Figure:
    figure = Figure(figsize=(11, 6.4))
    axes = figure.subplots(
        1,
        2,
        sharey=True,
        gridspec_kw={"wspace": 0.04, "left": 0.15, "right": 0.99, "bottom": 0.08, "top": 0.94},
    )
    for axis, (scope, title) in zip(axes, SCOPE_TITLES.items(), strict=True):
        grid = spearman(study, scope).rename(
            columns=lambda name: name.replace(LESS_CONTROL, "\nless control")
        )
        sns.heatmap(
            grid, vmin=-1, vmax=1, cmap="RdBu", annot=True, fmt=".2f", cbar=False, linewidths=0.5, ax=axis
        )
        axis.set(title=f"{title}: Spearman", xlabel="", ylabel="", facecolor="#ececec")
        axis.tick_params(length=0, labelrotation=0)
        axis.tick_params(axis="x", labelsize=8)
        axis.axhline(len(grid) - len(study.info["baselines"]), color="black", linewidth=1.2)
    return figure


def scatter(study: Study) -> Figure:
    """LSCD, DSC, the best other proxy and the best baseline, against each score, at the fixed size."""
    points, grid = study.results["points"].query("scope == 'fixed_size'"), spearman(study, "fixed_size")
    figure = Figure(figsize=(11, 7.6))
    spacing = {"wspace": 0.1, "hspace": 0.48, "left": 0.07, "right": 0.99, "bottom": 0.07, "top": 0.9}
    for row, score in zip(figure.subplots(3, 4, sharey="row", gridspec_kw=spacing), BASE_SCORES, strict=True):
        ranked = list(grid[score].sort_values(ascending=False).index)
        best_baseline = next(name for name in ranked if name in study.info["baselines"])
        best_other = next(name for name in ranked if name not in ("lscd", "dsc", *study.info["baselines"]))
        for axis, name in zip(row, ("lscd", "dsc", best_other, best_baseline), strict=True):
            _dots(axis, points, name, score, "kind", size=11)
            axis.set_title(f"Spearman {number(grid[score][name], '.2f')}")
    _legend(figure, points["kind"])
    return figure


def paper_scatter(study: Study) -> Figure:
    figure, points = Figure(figsize=(11, 3.8)), study.results["paper_points"]
    pearson = study.correlations.query("protocol == 'paper'").set_index(["proxy", "scope"])["pearson"]
    spacing = {"wspace": 0.08, "left": 0.07, "right": 0.99, "bottom": 0.14, "top": 0.8}
    for axis, name in zip(
        figure.subplots(1, 3, sharey=True, gridspec_kw=spacing), ("lscd", "dsc", "error_rate"), strict=True
    ):
        _dots(axis, points[kept_points(points, name)], name, "disagreement", "set", size=22)
        pooled, within = (number(pearson[name, scope], ".2f") for scope in ("pooled", "within"))
        axis.set_title(f"Pearson {pooled} pooled, {within} within sets")
    _legend(figure, points["set"])
    return figure


def cost(study: Study) -> Figure:
    figure = Figure(figsize=(11, 4.6))
    seconds = study.results["costs"].set_index("proxy")["seconds"].clip(lower=1e-4)
    grid, ceilings = spearman(study, "fixed_size"), study.results["ceilings"].query("scope == 'fixed_size'")
    spacing = {"wspace": 0.06, "left": 0.07, "right": 0.99, "bottom": 0.12, "top": 0.92}
    for axis, score in zip(figure.subplots(1, 3, sharey=True, gridspec_kw=spacing), BASE_SCORES, strict=True):
        values = grid[score].dropna()
        colours = [
            BASELINE_COLOUR if name in study.info["baselines"] else PROXY_COLOUR for name in values.index
        ]
        axis.scatter(seconds[values.index], values, c=colours, s=22)
        axis.axhline(0, color="#bbb", linewidth=0.8, zorder=0)
        for ceiling in ceilings[ceilings["score"] == score]["ceiling"].dropna():
            axis.axhline(ceiling, color="#666", linestyle=":", linewidth=1)
        limits = (seconds.min() / 2, seconds.max() * 30)
        axis.set(xscale="log", xlim=limits, title=score, xlabel="seconds of one core")
        axis.set_ylim(min(-0.3, np.nan_to_num(grid[[*BASE_SCORES]].min().min()) - 0.1), 1.05)
        _label(axis, list(values.index), seconds[values.index].to_numpy(), values.to_numpy(), colours)
        sns.despine(ax=axis)
    figure.axes[0].set_ylabel("Spearman, test sets of one size")
    return figure


def _dots(axis: Any, points: pd.DataFrame, x: str, y: str, hue: str, size: int) -> None:
    """Drawn in the points' order, which alternates between the groups, so that no group covers the rest."""
    sns.scatterplot(
        points.astype({x: float, y: float}),
        x=x,
        y=y,
        hue=hue,
        palette=GROUP_COLOURS,
        s=size,
        alpha=0.7,
        lw=0,
        legend=False,
        ax=axis,
    )
    axis.set(xlabel=x, ylabel=y if axis.get_subplotspec().is_first_col() else "")
    axis.locator_params(nbins=4)
    sns.despine(ax=axis)


def _legend(figure: Figure, groups: pd.Series) -> None:
    handles = [
        Line2D([], [], color=GROUP_COLOURS[name], marker="o", ls="", label=name) for name in groups.unique()
    ]
    figure.legend(handles=handles, loc="upper center", ncols=len(handles), frameon=False)


def _label(axis: Any, names: Sequence[str], x: np.ndarray, y: np.ndarray, colours: Sequence[str]) -> None:
    """Each name goes right of its dot, moved up or down until it is clear of the dots and the other names."""
    dots = axis.transData.transform(np.column_stack([x, y])) * 72 / axis.figure.dpi  # in points
    boxes = [(left - 2, left + 2, height) for left, height in dots]
    for name, point, (left, height), colour in zip(names, zip(x, y, strict=True), dots, colours, strict=True):
        start, stop = left + 5, left + 5 + 4.8 * len(name)

        def clashes(shift: int, start: float = start, stop: float = stop, height: float = height) -> int:
            return sum(a < stop and start < b and abs(height + shift - h) < 8 for a, b, h in boxes)

        shift = min(sorted(range(-28, 29, 2), key=abs), key=clashes)
        boxes.append((start, stop, height + shift))
        line = (
            {"arrowstyle": "-", "color": "#bbb", "lw": 0.5, "shrinkA": 0, "relpos": (0, 0.5)}
            if abs(shift) > 6
            else None
        )
        axis.annotate(
            name,
            point,
            (5, shift),
            textcoords="offset points",
            va="center",
            size=8,
            color=colour,
            arrowprops=line,
        )
