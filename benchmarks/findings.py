"""Print the tables of docs/findings.md from the recorded studies, and draw its figure.

python benchmarks/findings.py docs/findings.png
"""

import sys

import pandas as pd
import seaborn as sns
from matplotlib.figure import Figure

from adequacy.reports import study_tables
from adequacy.reports.text import number
from adequacy.studies import load_study

TITLES = {"mnist": "MNIST", "gtsrb": "GTSRB (32 px copy)", "cifar10": "CIFAR-10 (JPEG copy)"}
SCORES = ["disagreement", "classes", "statistical"]
studies = {name: load_study(name) for name in TITLES}
rows = pd.concat([study.correlations.assign(data=TITLES[name]) for name, study in studies.items()])


def print_table(title: str, where: str, across: str, measure: str) -> None:
    print(f"\n{title}, as {' / '.join(TITLES.values())}")
    cells = rows.query(where).groupby(["proxy", across], sort=False)[measure]
    joined = cells.agg(lambda values: " / ".join(number(value, ".2f") for value in values))
    for proxy, row in joined.groupby("proxy", sort=False):
        print(f"| `{proxy}` | {' | '.join(row)} |")


for name, study in studies.items():
    print(f"\n{name}", *study_tables.summary(study), sep="\n")
    print(*(f"{each['score']}: {each['text']}" for each in study_tables.recommendations(study)), sep="\n")
    print(study.results["scores"], study.results["ceilings"], study_tables.costs(study), sep="\n")
print_table("Spearman at one size", f"scope == 'fixed_size' and score in {SCORES}", "score", "spearman")
print_table("Spearman across sizes", f"scope == 'all_sizes' and score in {SCORES}", "score", "spearman")
print_table("Pearson, pooled and within", "protocol == 'paper'", "scope", "pearson")

figure = Figure(figsize=(10, 5.6), layout="constrained")
fixed = rows.query("scope == 'fixed_size' and proxy != 'size'").dropna(subset="interval")
order = {name: place for place, name in enumerate(fixed["proxy"].unique())}
for axis, score in zip(figure.subplots(1, 3, sharex=True, sharey=True), SCORES, strict=True):
    axis.axvline(0, color="#999", linewidth=0.8)
    axis.axhspan(order["classes_present"] - 0.5, len(order) - 0.5, color="#f0f0f0", zorder=0)
    groups = fixed[fixed["score"] == score].groupby("data", sort=False)
    for shift, colour, (title, group) in zip(
        (-0.24, 0, 0.24), sns.color_palette("colorblind", 3), groups, strict=True
    ):
        height = group["proxy"].map(order) + shift
        axis.hlines(height, *zip(*group["interval"], strict=True), color=colour, linewidth=1.2)
        axis.plot(group["spearman"], height, "o", color=colour, markersize=3.5, label=title)
    axis.set(title=f"{score} score", xlim=(-0.8, 1), ylim=(len(order) - 0.5, -0.5))
    axis.set_yticks(list(order.values()), list(order))
sns.despine(figure)
figure.supxlabel(
    "Spearman correlation over test sets of 500 inputs, with 95% intervals. Shaded: free baselines.", size=10
)
figure.legend(*figure.axes[0].get_legend_handles_labels(), loc="outside upper center", ncols=3, frameon=False)
figure.savefig(sys.argv[1], dpi=110)
