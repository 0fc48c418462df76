"""The fair table: every proxy in every view, whatever it reaches there. The views are fixed."""

from typing import NamedTuple

import pandas as pd

from .correlation import column


class View(NamedTuple):
    title: str
    scope: str
    measure: str


SELECTION_VIEWS = (
    View("over all sets", "all_kinds", "spearman"),
    View("at equal size", "all_kinds", "given_size"),
    View("among ordinary sets of one size", "fixed_size", "spearman"),
)
PAPER_VIEWS = (
    View("pooled, outliers dropped", "pooled", "pearson"),
    View("pooled, all points", "pooled", "pearson_all_points"),
    View("within sets, outliers dropped", "within", "pearson"),
    View("within sets, all points", "within", "pearson_all_points"),
)
FIGURES = ("interval", "ceiling", "p_against_lscd")
# Where a table has to be short, it shows these. They are chosen by family, and never by their results.
SHORT_LIST = ("forecast_detection", "lscd", "dsa", "dsc", "nc", "kmnc", "size", "gini", "confidence")


def fair_table(correlations: pd.DataFrame, score: str, protocol: str = "selection") -> pd.DataFrame:
    """One row for each view and proxy: its `correlation` with the score, and the `FIGURES` of that."""
    parts = []
    for view in SELECTION_VIEWS if protocol == "selection" else PAPER_VIEWS:
        rows = correlations[(correlations["scope"] == view.scope) & (correlations["score"] == score)]
        names = {view.measure: "correlation"} | {column(view.measure, name): name for name in FIGURES}
        parts.append(rows.reindex(columns=["proxy", *names]).rename(columns=names).assign(view=view.title))
    table = pd.concat(parts, ignore_index=True).astype({"correlation": float, "ceiling": float})
    return table[["view", "proxy", "correlation", *FIGURES]]
