"""An assessment, in the terminal and as a page."""

import json
from pathlib import Path

import pandas as pd

from ..data.files import write_atomically
from ..studies.assessment import Assessment, SetAssessment
from .page import render
from .terminal import say, show_table
from .text import number, with_interval

CAUTION = (
    "Higher means harder or more varied inputs, which does not raise every mutation score. "
    "Wrong labels and wrong preprocessing raise these values too. Brackets hold 95% intervals."
)


def show(result: Assessment, page: Path | None = None) -> None:
    for warning in warnings(result):
        say(f"Warning: {warning}", "yellow")
    for line in editions(result):
        say(line)
    for title, cells in tables(result).items():
        show_table(title, cells)
    say()
    for note in [*notes(result), CAUTION]:
        say(note, "dim")
    if page:
        say(f"\nReport: {page}")


def write(result: Assessment, out: Path) -> Path:
    write_atomically(out / "assessment.json", json.dumps(result.to_dict(), indent=1))
    write_atomically(out / "assessment.html", render("assessment.html", assessment=page_values(result)))
    return out / "assessment.html"


def page_values(result: Assessment) -> dict[str, object]:
    return {
        "warnings": warnings(result),
        "editions": editions(result),
        "tables": tables(result),
        "notes": [*notes(result), CAUTION],
        "per_class": [(each.name, _per_class(result, each)) for each in result.sets],
    }


def warnings(result: Assessment) -> list[str]:
    return [f"{each.name}: {warning.message}" for each in result.sets for warning in each.warnings]


def editions(result: Assessment) -> list[str]:
    line = "{} set {name}: {size:,} images, accuracy {accuracy:.2%} ({edition})"
    return [line.format("Training", **result.train), *(line.format("Test", **vars(s)) for s in result.sets)]


def tables(result: Assessment) -> dict[str, pd.DataFrame]:
    sets, names = result.sets, [each.name for each in result.sets]
    rows = [
        [name, *(with_interval(s.proxies[name].value, s.proxies[name].interval, _style(name)) for s in sets)]
        for name in sets[0].proxies
    ]
    found = {"Proxies": pd.DataFrame(rows, columns=["proxy", *names])}
    if rows := [[name, *(number(s.at_equal_size[name]) for s in sets)] for name in sets[0].at_equal_size]:
        title = f"Proxies that grow with size, on subsamples of {min(s.size for s in sets):,}"
        found[title] = pd.DataFrame(rows, columns=["proxy", *names])
    if sets[0].mutation_scores:
        rows = [
            [
                scores[0]["score"],
                *(f"{number(s['value'], '.3f')} ({number(s['control'], '.3f')})" for s in scores),
            ]
            for scores in zip(*(each.mutation_scores for each in sets), strict=True)
        ]
        found["Mutation scores on the study's mutants (control)"] = pd.DataFrame(
            rows, columns=["score", *names]
        )
    return found


def notes(result: Assessment) -> list[str]:
    """Each reason or note once, with the proxies that it is about."""
    about: dict[tuple[str, str], list[str]] = {}
    for each in result.sets:
        for name, score in each.proxies.items():
            for note in [score.reason] if score.reason else score.notes:
                about.setdefault((each.name if len(result.sets) > 1 else "", note), []).append(name)
    return [f"{', '.join(names)}{where and f' on {where}'}: {note}" for (where, note), names in about.items()]


def _per_class(result: Assessment, each: SetAssessment) -> pd.DataFrame:
    scores = {name: score.per_class for name, score in each.proxies.items() if score.per_class}
    rows = [
        [class_name, *(number(values.get(label), _style(name)) for name, values in scores.items())]
        for label, class_name in enumerate(result.class_names)
    ]
    return pd.DataFrame(rows, columns=["class", *scores])


def _style(name: str) -> str:
    return ",.0f" if name == "size" else ".4g"
