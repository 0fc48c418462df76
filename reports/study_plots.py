"""A study's figures."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from ..studies.claims import published
from ..studies.drawing import ALL_KINDS
from ..studies.paper_protocol import kept_points
from ..studies.set_scores import LESS_CONTROL_SCORES, main_scope
from ..studies.study import Study
from .study_tables import SCOPE_NAMES, base_scores, reliabilities, scopes, score_name
from .text import number

PALETTE = ("#0072b2", "#e69f00", "#009e73", "#cc3399", "#444444", "#d02020", "#66ccee")
GROUP_COLOURS = dict(zip(ALL_KINDS, PALETTE, strict=True)) | dict(
    zip(("clean", "nc", "kmnc", "nbc", "union", "lscd", "mixed"), PALETTE, strict=True)
)
PROXY_COLOUR, BASELINE_COLOUR = "#205493", "#c2620a"


def figures(study: Study) -> dict[str, Figure]:
    with sns.axes_style("ticks"), sns.plotting_context("paper", font_scale=1.05):
        drawn = {}
        if "points" in study.results:
            drawn = {"heat-map": heat_map(study), "scatter": scatter(study), "cost": cost(study)}
        if len(study.results.get("paper_points", ())):
            drawn["paper-protocol"] = paper_scatter(study)
    return drawn


def spearman(study: Study, scope: str) -> pd.DataFrame:
    """Proxies × scores."""
    rows = study.correlations[study.correlations["scope"] == scope]
    grid = rows.pivot(index="proxy", columns="score", values="spearman").astype(float)
    return grid.reindex(index=rows["proxy"].unique(), columns=[*base_scores(study), *LESS_CONTROL_SCORES])


def heat_map(study: Study) -> Figure:
    figure, titles = Figure(figsize=(11, 7)), scopes(study)
    spacing = {"wspace": 0.04, "left": 0.14, "right": 0.99, "bottom": 0.17, "top": 0.95}
    for axis, (scope, title) in zip(
        figure.subplots(1, len(titles), sharey=True, gridspec_kw=spacing), titles.items(), strict=True
    ):
        grid = spearman(study, scope)
        lines = [len(grid) - len(study.info["baselines"]), len(grid)]
        found = reliabilities(study, scope)
        grid.loc["(ceiling)"] = np.array(
            [found.get(score, {}).get("ceiling") for score in grid.columns], float
        )
        style = {"annot": True, "fmt": "z.2f", "annot_kws": {"size": 8}, "cbar": False, "linewidths": 0.5}
        sns.heatmap(grid.rename(columns=score_name), vmin=-1, vmax=1, cmap="RdBu", ax=axis, **style)
        axis.set(title=f"Test sets of {title}", xlabel="", ylabel="", facecolor="#ececec")
        axis.tick_params(length=0)
        axis.set_xticks(axis.get_xticks(), map(score_name, grid.columns), rotation=40, ha="right", size=8)
        axis.hlines(lines, 0, grid.shape[1], color="black", linewidth=1.2)
    return figure


def scatter(study: Study) -> Figure:
    """LSCD, DSC, the best other proxy and the best baseline, against each score in its main scope."""
    every, scores = study.results["points"], base_scores(study)
    figure = Figure(figsize=(11, 2.5 * len(scores)))
    spacing = {"wspace": 0.1, "hspace": 0.52, "left": 0.07, "right": 0.99, "bottom": 0.06, "top": 0.92}
    rows = figure.subplots(len(scores), 4, sharey="row", gridspec_kw=spacing)
    for row, score in zip(rows, scores, strict=True):
        points, values = every[every["scope"] == main_scope(score)], spearman(study, main_scope(score))[score]
        ranked = list(values.sort_values(ascending=False).index)
        famous, baselines = ("lscd", "dsc"), [name for name in ranked if name in study.info["baselines"]]
        others = [name for name in ranked if name not in (*famous, *baselines)]
        shown = [*(name for name in famous if name in ranked), *others[:1], *baselines, *others[1:]]
        for axis, name in zip(row, shown, strict=False):
            _dots(axis, points, name, score, "kind", size=11)
            axis.set_title(f"Spearman {number(values[name], '.2f')}")
    _legend(figure, every["kind"])
    return figure


def paper_scatter(study: Study) -> Figure:
    figure, points = Figure(figsize=(11, 3.8)), study.results["paper_points"]
    pearson = study.correlations.query("protocol == 'paper'").set_index(["proxy", "scope"])["pearson"]
    spacing = {"wspace": 0.08, "left": 0.07, "right": 0.99, "bottom": 0.14, "top": 0.78}
    shown = dict.fromkeys(
        name for name in ("lscd", "dsc", "error_rate", *points.columns[3:]) if name in points
    )
    theirs = published(study.name) if "claims" in study.results else {}
    for axis, name in zip(figure.subplots(1, 3, sharey=True, gridspec_kw=spacing), shown, strict=False):
        _dots(axis, points[kept_points(points, name)], name, "disagreement", "set", size=22)
        pooled, within = (number(pearson[name, scope], ".2f") for scope in ("pooled", "within"))
        beside = f" (published: {theirs[name, 'pooled']:.2f})" if (name, "pooled") in theirs else ""
        axis.set_title(f"Pearson {pooled} pooled{beside}\n{within} within sets")
    _legend(figure, points["set"])
    return figure


def cost(study: Study) -> Figure:
    figure = Figure(figsize=(11, 8.4))
    seconds = study.results["costs"].set_index("proxy")["seconds"].clip(lower=1e-4)
    by_score = {score: spearman(study, main_scope(score))[score].dropna() for score in base_scores(study)}
    lowest = min(-0.2, *(values.to_numpy().min(initial=0) for values in by_score.values()))
    grid = figure.add_gridspec(2, 2, wspace=0.16, hspace=0.24, left=0.07, right=0.99, bottom=0.06, top=0.96)
    for place, (score, values) in enumerate(by_score.items()):
        axis, scope = figure.add_subplot(grid[place]), main_scope(score)
        colours = [
            BASELINE_COLOUR if name in study.info["baselines"] else PROXY_COLOUR for name in values.index
        ]
        axis.scatter(seconds[values.index], values, c=colours, s=22)
        axis.axhline(0, color="#bbb", linewidth=0.8, zorder=0)
        if (ceiling := reliabilities(study, scope).get(score, {}).get("ceiling")) is not None:
            axis.axhline(ceiling, color="#666", linestyle=":", linewidth=1)
        limits = (seconds.min() / 2, seconds.max() * 30)
        axis.set(
            xscale="log",
            xlim=limits,
            ylim=(lowest - 0.1, 1.05),
            xlabel="seconds of one core",
            ylabel="Spearman",
        )
        axis.set_title(f"{score}, test sets of {SCOPE_NAMES[scope]}")
        _label(axis, list(values.index), seconds[values.index].to_numpy(), values.to_numpy(), colours)
        sns.despine(ax=axis)
    return figure


def _dots(axis: Any, points: pd.DataFrame, x: str, y: str, hue: str, size: int) -> None:
    """Drawn in the points' order, which alternates between the groups, so that no group covers the rest."""
    colours = [GROUP_COLOURS[group] for group in points[hue]]
    axis.scatter(points[x].astype(float), points[y].astype(float), size, colours, alpha=0.7, lw=0)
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
