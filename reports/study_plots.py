"""A study's figures."""

from collections.abc import Collection, Sequence
from typing import Any

import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib import rc_context
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from ..data.json_values import jsonable
from ..studies.claims import published
from ..studies.drawing import ALL_KINDS, SCOPE_NAMES
from ..studies.fair_table import fair_table
from ..studies.recommendation import action
from ..studies.set_scores import main_scope
from ..studies.study import Study
from .page import figure_bytes
from .study_tables import base_scores
from .text import number

PALETTE = ("#0072b2", "#e69f00", "#009e73", "#cc3399", "#444444", "#d02020", "#66ccee")
GROUP_COLOURS = dict(zip(ALL_KINDS, PALETTE, strict=True)) | {"fuzzed": PALETTE[1], "mixed": PALETTE[2]}
PROXY_COLOUR, BASELINE_COLOUR, OWN_COLOUR = "#205493", "#c2620a", "#d02020"
FAMILIES = {"nc": "neuron coverage", "dsc": "surprise coverage", "dsa": "mean surprise", "lscd": "LSCD"}


def figures(study: Study) -> dict[str, Figure]:
    drawn = {}
    if "points" in study.results:
        score = base_scores(study)[0]
        fair = fair_figure(fair_table(study.correlations, score), score, study.info["baselines"])
        drawn = {"scatter": leading_scatter(study, score), "fair-table": fair, "heat-map": heat_map(study)}
    if "claims" in study.results:
        drawn["paper-protocol"] = paper_scatter(study)
    return drawn


def pdf(figure: Figure) -> bytes:
    """With TrueType fonts, as publishers refuse Matplotlib's default, Type 3."""
    with rc_context({"pdf.fonttype": 42}):
        return figure_bytes(figure, "pdf")


def spearman(study: Study, scope: str) -> pd.DataFrame:
    """Proxies × scores."""
    rows = study.correlations[study.correlations["scope"] == scope]
    grid = rows.pivot(index="proxy", columns="score", values="spearman").astype(float)
    return grid.reindex(index=rows["proxy"].unique(), columns=base_scores(study))


def heat_map(study: Study) -> Figure:
    figure = Figure((11, 7), layout="constrained")
    scopes = [scope for scope in SCOPE_NAMES if scope in set(study.correlations["scope"])]
    ceilings = study.results["reliabilities"].set_index(["scope", "score"])["ceiling"].astype(float)
    style = {"annot": True, "fmt": "z.2f", "annot_kws": {"size": 9}, "cbar": False, "linewidths": 0.5}
    for axis, scope in zip(figure.subplots(1, len(scopes), sharey=True), scopes, strict=True):
        grid = spearman(study, scope)
        lines = [len(grid) - len(study.info["baselines"]), len(grid)]
        grid.loc["(ceiling)"] = ceilings[scope]
        sns.heatmap(grid, vmin=-1, vmax=1, cmap="RdBu", ax=axis, yticklabels=True, **style)
        axis.set(title=f"Test sets of {SCOPE_NAMES[scope]}", xlabel="", ylabel="", facecolor="#ececec")
        axis.tick_params(length=0, labelsize=9)
        axis.hlines(lines, *axis.get_xlim(), color="black", linewidth=1.2)
    return figure


def leading_scatter(study: Study, score: str) -> Figure:
    """The proxy of the study's action with its threshold or, where there is none, the highest."""
    found, scope = action(study.results), main_scope(score)
    name = found.proxy if found else str(spearman(study, scope)[score].fillna(-1).idxmax())
    figure = scatter(study, score, [name], [scope])
    figure.set_size_inches(9, 4.2)
    if found:
        figure.axes[0].axvline(found.threshold, color="black", linestyle="--", linewidth=1)
        figure.axes[0].set_xlabel(f"{name}: the sets from the dashed line on pass")
    return figure


def scatter(study: Study, score: str, names: Sequence[str], shown_scopes: Sequence[str]) -> Figure:
    """One dot for each test set, with a column for each proxy and a row for each scope."""
    every, figure = study.results["points"], Figure((11, 0.4 + 2.6 * len(shown_scopes)), layout="constrained")
    rows = figure.subplots(len(shown_scopes), len(names), sharey="row", squeeze=False)
    for row, scope in zip(rows, shown_scopes, strict=True):
        points, values = every[every["scope"] == scope], spearman(study, scope)[score]
        for axis, name in zip(row, names, strict=True):
            _dots(axis, points, name, score, "kind", s=13, lw=0)
            axis.set_title(f"ρ = {number(values[name], '.2f')} on sets of {SCOPE_NAMES[scope]}", size=9)
        row[0].set_ylabel(f"mutation score ({score})")
    _legend(figure, every["kind"][every["scope"].isin(shown_scopes)])
    return figure


def paper_scatter(study: Study) -> Figure:
    figure, points = Figure((11, 4), layout="constrained"), study.results["paper_points"]
    pooled, theirs = study.correlations.query("scope == 'pooled'").set_index("proxy"), published(study.name)
    names = [name for name in dict.fromkeys(("lscd", "dsc", "dsa", *pooled.index)) if name in points][:3]
    for axis, name in zip(figure.subplots(1, 3, sharey=True), names, strict=False):
        dropped = points[f"{name}_dropped"]
        _dots(axis, points[~dropped], name, "disagreement", "set", s=22, lw=0)
        _dots(axis, points[dropped], name, "disagreement", "set", s=30, marker="x")
        kept, every = (number(pooled[key][name], ".2f") for key in ("pearson", "pearson_all_points"))
        beside = f" (published: {theirs[name]:.2f})" if name in theirs else ""
        axis.set_title(f"Pooled Pearson {kept}{beside}\n{every} with the dropped points", size=10)
    figure.axes[0].set_ylabel("mutation score (disagreement)")
    _legend(
        figure, points["set"], Line2D([], [], color="black", marker="x", ls="", label="dropped as an outlier")
    )
    return figure


def fair_figure(
    fair: pd.DataFrame, score: str, baselines: Collection[str], own: Collection[str] = ()
) -> Figure:
    """The fair table, with a panel for each view."""
    names, views = list(fair["proxy"].unique()), fair.groupby("view", sort=False)
    colours = dict.fromkeys(names, PROXY_COLOUR) | dict.fromkeys(baselines, BASELINE_COLOUR)
    colours |= dict.fromkeys(own, OWN_COLOUR)
    figure = Figure((11, 1.2 + 0.2 * len(names)), layout="constrained")
    axes = figure.subplots(1, len(views), sharey=True, squeeze=False)[0]
    for axis, (view, rows) in zip(axes, views, strict=True):
        axis.axvline(0, color="#bbb", linewidth=0.8)
        axis.axvline(rows["ceiling"].max(), color="black", linestyle=":", linewidth=1)
        for row in jsonable(rows.dropna(subset="correlation")):
            place, colour = names.index(row["proxy"]), colours[row["proxy"]]
            axis.plot(row["correlation"], place, "o", color=colour, markersize=4)
            axis.plot(row["interval"] or [np.nan] * 2, [place] * 2, color=colour, linewidth=1.2)
        axis.set(xlim=(-1.02, 1.02), ylim=(len(names) - 0.5, -0.5), xticks=[-1, -0.5, 0, 0.5, 1])
        axis.set_title(str(view).capitalize(), size=10)
        axis.set_yticks(range(len(names)), names, size=9)
    key = "Orange: free baselines." + (" Dotted: a perfect proxy." if fair["ceiling"].notna().any() else "")
    figure.supxlabel(f"Correlation with the mutation score ({score}), with 95% intervals. {key}", size=10)
    return figure


def _dots(axis: Any, points: pd.DataFrame, x: str, y: str, hue: str, **style: Any) -> None:
    """Drawn in the points' order, which alternates between the groups, so that no group covers the rest."""
    colours = [GROUP_COLOURS[group] for group in points[hue]]
    axis.scatter(points[x].astype(float), points[y].astype(float), c=colours, alpha=0.7, **style)
    axis.set_xlabel(f"{FAMILIES[x]} ({x})" if x in FAMILIES else x)
    axis.locator_params(nbins=4)
    sns.despine(ax=axis)


def _legend(figure: Figure, groups: pd.Series, *more: Line2D) -> None:
    dots = [Line2D([], [], color=GROUP_COLOURS[n], marker="o", ls="", label=n) for n in groups.unique()]
    figure.legend(
        handles=[*dots, *more], loc="outside upper center", ncols=len(dots) + len(more), frameon=False
    )
