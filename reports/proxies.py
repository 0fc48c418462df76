"""Where a proxy stands, and which one to use, in the terminal."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import groupby
from typing import TYPE_CHECKING, Any

import pandas as pd

from .terminal import say, show_table
from .text import number, with_interval

if TYPE_CHECKING:
    from ..studies import Benchmark

VERDICTS = {
    "proxy": "{use}",
    "baseline": "{use}: no proxy beats it",
    "too noisy": "the score is too noisy to say",
}
SPEARMAN = (
    "The figures are Spearman correlations: 1 means that the proxy ranks test sets exactly as real mutants "
    "do, and 0 means that it says nothing."
)


def show_benchmark(found: "Benchmark") -> None:
    rows = found.to_dict()["table"]
    recordings = {name: list(ranked) for name, ranked in groupby(rows, lambda row: row["recording"])}
    for name, ranked in recordings.items():
        for own in (row for row in ranked if row["role"] == "yours"):
            say(_standing(name, own, ranked), "bold")
    cells: dict[str, dict[str, str]] = {}
    for row in rows:
        title = row["proxy"] + f" ({row['role']})" * (row["role"] != "built in")
        cells.setdefault(title, {"proxy": title})[row["recording"]] = _figure(row)
    ceilings = {name: number(ranked[0]["ceiling"], ".2f") for name, ranked in recordings.items()}
    table = pd.DataFrame([*cells.values(), {"proxy": "(a perfect proxy)"} | ceilings])
    show_table(f"Against the mutation score {found.score}, with 95% intervals", table)
    say(f"\n{SPEARMAN}", "dim")
    for name, why in found.unused.items():
        say(f"{name} was not used. {why}", "yellow")


def meanings(names: Iterable[str]) -> pd.DataFrame:
    """What the built-in proxies among `names` measure, from the first lines of their docstrings."""
    from ..proxies import proxy, proxy_names

    rows = [(name, str(proxy(name).__doc__).splitlines()[0]) for name in names if name in proxy_names()]
    return pd.DataFrame(rows, columns=["proxy", "what it measures"])


def show_choices(choices: Sequence[Mapping[str, Any]]) -> None:
    show_table("Which proxy tracks the detection of planted faults?", choice_table(choices))
    say(
        f"\n{SPEARMAN} Seconds are those of one core, once the model has run. Reliability says how well "
        "the ground truth agrees with itself. The advice was chosen on one half of each test set, and "
        "confirmed on the other. `adequacy study run FILE.toml` gives it for your own data.",
        "dim",
    )


def choice_table(choices: Sequence[Mapping[str, Any]]) -> pd.DataFrame:
    return pd.DataFrame(
        {
            "kind of model": "{kind} ({recording})".format(**row),
            "use": VERDICTS.get(row["verdict"], "none is confirmed").format(**row),
            "best proxy": "{proxy} {spearman:.2f}".format(**row),
            "seconds": f"{row['seconds']:.2g}",
            "best free baseline": "{baseline} {baseline_spearman:.2f}".format(**row),
            "reliability": number(row["reliability"], ".2f"),
        }
        for row in choices
    )


def _standing(recording: str, own: Mapping[str, Any], ranked: Sequence[Mapping[str, Any]]) -> str:
    if own["rank"] is None:
        return f"On {recording}, {own['proxy']} has no rank: it is constant, or has no value."
    rated = [row for row in ranked if row["rank"]]
    line = f"On {recording}, {own['proxy']} ranks {own['rank']} of {len(rated)}, with {_figure(own)}."
    free = [row for row in rated if row["role"] == "free baseline"][:1]
    return line + "".join(f" The best free baseline, {row['proxy']}, has {_figure(row)}." for row in free)


def _figure(row: Mapping[str, Any]) -> str:
    return with_interval(row["spearman"], row["interval"], ".2f")
