"""Print the tables of docs/findings.md and docs/paper.md from the recordings, and draw the figure.

python benchmarks/findings.py docs/findings.png
"""

import sys

import pandas as pd
from matplotlib.figure import Figure

from adequacy.reports import study_tables
from adequacy.reports.proxies import choice_table
from adequacy.reports.text import number
from adequacy.studies import load_study
from adequacy.studies.proxy_choice import proxy_choices
from adequacy.studies.recordings import RECORDINGS, SCOPES, records


def print_table(cells: pd.DataFrame) -> None:
    lines = [cells.columns, ["---"] * cells.shape[1], *cells.to_numpy()]
    print("", *(f"| {' | '.join(map(str, line))} |" for line in lines), sep="\n")


studies = {name: load_study(name) for name in records()}
rows = pd.concat([study.correlations.assign(data=name) for name, study in studies.items()])
print_table(choice_table(proxy_choices()))
for score, scope in SCOPES.items():
    found = rows[(rows["score"] == score) & (rows["scope"] == scope)]
    grid = found.pivot(index="proxy", columns="data", values="spearman").loc[
        found["proxy"].unique(), [*studies]
    ]
    grid.loc["ceiling"] = found.groupby("data")["ceiling"].first()
    grid.loc["mean error"] = {n: r["proxies"][f"forecast_{score}"].get("error") for n, r in records().items()}
    print_table(grid.astype(float).map(number, style=".2f").rename_axis(score).reset_index())
for name, study in studies.items():
    print(f"\n{name}", *study_tables.summary(study), sep="\n")
    print(*(f"{each['score']}: {each['text']}" for each in study_tables.recommendations(study)), sep="\n")
for path in sorted(RECORDINGS.glob("paper-*.zip")):
    print(f"\n{path.stem}", *study_tables.summary(study := load_study(path.stem)), sep="\n")
    for table in (study_tables.claims, study_tables.variations, study_tables.paper):
        print_table(table(study))

figure = Figure(figsize=(11, 5.6), layout="constrained")
detection = rows.query("scope == 'all_kinds' and score == 'detection'")
order = {name: place for place, name in enumerate(detection["proxy"].unique())}
for axis, (name, study) in zip(figure.subplots(1, len(studies), sharey=True), studies.items(), strict=True):
    own = detection[detection["data"] == name].dropna(subset="interval")
    axis.axhspan(len(order) - len(study.info["baselines"]) - 0.5, len(order) - 0.5, color="#eee", zorder=0)
    axis.axvline(0, color="#999", linewidth=0.8)
    axis.axvline(own["ceiling"].iloc[0], color="black", linestyle=":", linewidth=1)
    axis.hlines(own["proxy"].map(order), *zip(*own["interval"], strict=True), color="#205493", linewidth=1.2)
    axis.plot(own["spearman"], own["proxy"].map(order), "o", color="#205493", markersize=3.5)
    axis.set(title=name, xlim=(-0.7, 1), ylim=(len(order) - 0.5, -0.5), xticks=[-0.5, 0, 0.5, 1])
    axis.set_xticklabels(["−.5", "0", ".5", "1"])
    axis.set_yticks(list(order.values()), list(order))
figure.supxlabel(
    "Spearman correlation with the detection of planted faults, with 95% intervals. "
    "Dotted: a perfect proxy. Shaded: free baselines.",
    size=10,
)
figure.savefig(sys.argv[1], dpi=110)
