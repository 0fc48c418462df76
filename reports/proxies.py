"""Where a proxy stands, and which one to use, in the terminal."""

from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import pandas as pd

from ..data.json_values import jsonable
from .terminal import say, say_section, show_table
from .text import number, with_interval

if TYPE_CHECKING:
    from ..studies import Benchmark

CORRELATIONS = "1 means that a proxy ranks test sets exactly as real mutants do, and 0 that it says nothing."


def fair_cells(fair: pd.DataFrame) -> pd.DataFrame:
    """The fair table as text, with a row for each proxy and a column for each view."""
    cells: dict[str, dict[str, str]] = {}
    for row in jsonable(fair):
        cells.setdefault(row["proxy"], {"proxy": row["proxy"]})[row["view"]] = _figure(row)
    if (ceilings := fair.groupby("view", sort=False)["ceiling"].max()).notna().any():
        cells["(ceiling)"] = {"proxy": "(ceiling)"} | {str(v): number(c, ".2f") for v, c in ceilings.items()}
    return pd.DataFrame(list(cells.values()))


def show_benchmark(found: "Benchmark") -> None:
    for recording, rows in found.views.groupby("recording", sort=False):
        titles = rows["proxy"].where(rows["role"] == "built in", rows["proxy"] + " (" + rows["role"] + ")")
        title = f"Correlation with the mutation score {rows['score'].iloc[0]} on {recording} [95% interval]"
        show_table(title, fair_cells(rows.assign(proxy=titles)))
        for name, own in rows[rows["role"] == "yours"].groupby("proxy", sort=False):
            counts = rows.groupby("view")["rank"].count()
            say_section(
                f"{name} on {recording}", [_standing(row, counts[row["view"]]) for row in jsonable(own)]
            )
        if note := found.notes.get(str(recording)):
            say(note, "yellow")
    say()
    say(f"{CORRELATIONS} The ceiling is what a perfect proxy would reach.", "dim")
    for name, why in found.unused.items():
        say(f"{name} was not used. {why}", "yellow")


def meanings(names: Iterable[str]) -> pd.DataFrame:
    """What the built-in proxies among `names` measure, from the first lines of their docstrings."""
    from ..proxies import proxy, proxy_names

    rows = [(name, str(proxy(name).__doc__).splitlines()[0]) for name in names if name in proxy_names()]
    return pd.DataFrame(rows, columns=["proxy", "what it measures"])


def show_choices(choices: Sequence[Mapping[str, Any]]) -> None:
    show_table(
        "Which proxy to use, and its Spearman correlation with the faults caught", choice_table(choices)
    )
    say()
    say(
        f"{CORRELATIONS} Brackets hold what a perfect proxy would reach. `adequacy study report NAME` "
        "gives a threshold, and `adequacy study run FILE.toml` gives the advice for your own data.",
        "dim",
    )


def choice_table(choices: Sequence[Mapping[str, Any]]) -> pd.DataFrame:
    return pd.DataFrame(
        {
            "recording": row["recording"],
            "kind of model": row["kind"],
            "use": row["use"] or "none is confirmed",
        }
        | {
            view: f"{number(figures.get(row['use']), '.2f')} ({number(figures['ceiling'], '.2f')})"
            for view, figures in row["views"].items()
        }
        for row in choices
    )


def _standing(own: Mapping[str, Any], count: int) -> str:
    if own["correlation"] is None:
        return f"{own['view'].capitalize()}: no correlation, as it is constant there or has no value."
    rank = f", which ranks {own['rank']} of {count}" if own["rank"] else ""
    line = f"{own['view'].capitalize()}: {_figure(own)}{rank}."
    if (p := own["p_against_lscd"]) is None:
        return line
    side = "ahead of" if own["lead_over_lscd"] > 0 else "behind"
    return f"{line} It is {side if p < 0.05 else 'not told apart from'} LSCD (paired test, p = {p:.2g})."


def _figure(row: Mapping[str, Any]) -> str:
    return with_interval(row["correlation"], row["interval"], ".2f")
