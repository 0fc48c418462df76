"""Print the tables of the findings, the README and docs/paper.md from the recordings, and draw the pictures.

python benchmarks/findings.py docs

A test checks that the manual holds these tables.
"""

import sys
from pathlib import Path

import pandas as pd
from matplotlib.figure import Figure

from adequacy.reports import study_tables
from adequacy.reports.proxies import choice_table
from adequacy.reports.study_plots import PALETTE, scatter
from adequacy.reports.text import number
from adequacy.studies import Study, load_study
from adequacy.studies.fair_table import fair_table
from adequacy.studies.recordings import proxy_choices, records
from adequacy.studies.set_scores import BASE_SCORES

PAPER = {"paper-mnist": "MNIST", "paper-gtsrb": "GTSRB", "paper-cifar10": "CIFAR-10"}
CEILING = "A perfect proxy"
IN_THE_README = {
    "nc": "Neuron coverage",
    "dsc": "Surprise coverage",
    "dsa": "Mean surprise",
    "lscd": "LSCD",
    "forecast_detection": "Our forecast",
    "size": "The number of inputs",
    "confidence": "`confidence`, a free baseline",
    CEILING: CEILING,
}


def markdown(cells: pd.DataFrame) -> str:
    lines = [cells.columns, ["---"] * cells.shape[1], *cells.to_numpy()]
    return "\n".join(f"| {' | '.join(map(str, line))} |" for line in lines).replace("-0.", "−0.")


def correlations(studies: dict[str, Study], score: str) -> pd.DataFrame:
    """The fair tables of all recordings, with the ceiling as one more proxy."""
    rows = pd.concat(fair_table(s.correlations, score).assign(recording=n) for n, s in studies.items())
    ceilings = rows.groupby(["recording", "view"], sort=False)["ceiling"].max().rename("correlation")
    return pd.concat([rows, ceilings.reset_index().assign(proxy=CEILING)])


def across_recordings(rows: pd.DataFrame, cell: str) -> pd.DataFrame:
    """Proxies × views. `cell` formats the `median`, `min` and `max`."""
    found = rows.groupby(["proxy", "view"], sort=False)["correlation"].agg(["median", "min", "max"])
    texts = found.map(number, style=".2f").apply(lambda row: cell.format(**row), axis=1)
    texts = texts.where(found["median"].notna(), "–")
    return texts.unstack().reindex(index=rows["proxy"].unique(), columns=rows["view"].unique())


def findings_tables(studies: dict[str, Study]) -> list[pd.DataFrame]:
    detection = across_recordings(correlations(studies, "detection"), "{median} ({min} to {max})")
    others = {
        score: across_recordings(correlations(studies, score), "{median}").agg(" / ".join, axis=1)
        for score in BASE_SCORES[1:]
    }
    return [detection.reset_index(), choice_table(proxy_choices()), pd.DataFrame(others).reset_index()]


def readme_table(studies: dict[str, Study]) -> pd.DataFrame:
    ranges = across_recordings(correlations(studies, "detection"), "{min} to {max}")
    return ranges.loc[list(IN_THE_README)].rename(index=IN_THE_README).reset_index()


def paper_tables() -> list[pd.DataFrame]:
    studies = {title: load_study(name) for name, title in PAPER.items()}

    def side_by_side(cells: dict[str, pd.Series]) -> pd.DataFrame:
        return pd.DataFrame(cells).reset_index()

    every = {title: study_tables.paper(study).set_index("proxy") for title, study in studies.items()}
    figures = [
        side_by_side({title: rows.iloc[:, columns].agg(" / ".join, axis=1) for title, rows in every.items()})
        for columns in ([0, 1], [2, 3])
    ]
    shown = ["lscd", "lscd_relative", "dsc", "lsc", "mdsc", "dsa", "lsa", "mdsa", "nc", "kmnc", "gini"]
    verdicts, variations = {}, {}
    for title, study in studies.items():
        claims = study_tables.claims(study).replace(r" \(.*", "", regex=True).set_index("claim")
        verdicts[title] = (claims["verdict"] + " / " + claims["verdict then"]).str.removesuffix(" / ")
        varied = study_tables.variations(study).set_index("choice").replace(r" \[.*", "", regex=True)
        variations[title] = varied.apply(lambda row: "{} / {}; {} / {}".format(*row), axis=1)
    pooled, within = (table[table["proxy"].isin(shown)] for table in figures)
    within = within[within["proxy"].isin(["lscd", "dsc", "dsa", "gini"])]
    return [pooled, side_by_side(verdicts), within, side_by_side(variations)]


def findings_figure(studies: dict[str, Study]) -> Figure:
    rows, figure = correlations(studies, "detection"), Figure(figsize=(11, 6.4), layout="constrained")
    order = {name: place for place, name in enumerate(rows["proxy"].unique())}
    views = rows.groupby("view", sort=False)
    for axis, (view, found) in zip(figure.subplots(1, len(views), sharey=True), views, strict=True):
        axis.axhspan(order["size"] - 0.5, order[CEILING] - 0.5, color="#f0f0f0", zorder=0)
        axis.axvline(0, color="#999", linewidth=0.8)
        axis.grid(axis="y", color="#e4e4e4", linewidth=0.6)
        for colour, (name, own) in zip(PALETTE, found.groupby("recording", sort=False), strict=True):
            axis.plot(own["correlation"], own["proxy"].map(order), "o", color=colour, ms=4.5, label=name)
        axis.set(title=str(view).capitalize(), xlim=(-0.7, 1.03), ylim=(len(order) - 0.5, -0.5))
        axis.set_yticks(list(order.values()), list(order))
    figure.legend(*axis.get_legend_handles_labels(), loc="outside upper center", ncols=7, frameon=False)
    figure.supxlabel("Spearman correlation with the share of faults caught. Shaded: free baselines.", size=10)
    return figure


if __name__ == "__main__":
    recorded = {name: load_study(name) for name in records()}
    print(*map(markdown, [*findings_tables(recorded), readme_table(recorded), *paper_tables()]), sep="\n\n")
    findings_figure(recorded).savefig(Path(sys.argv[1], "findings.png"), dpi=110)
    names = ["nc", "dsc", "dsa", "lscd"]
    picture = scatter(recorded["mnist"], "detection", names, ["all_kinds", "fixed_size"])
    picture.savefig(Path(sys.argv[1], "proxies.png"), dpi=110)
