"""An assessment's results as tables of text, for the terminal and the page alike."""

import pandas as pd

from ..assessment.results import Assessment, SetAssessment
from ..assessment.wording import nearest_studies
from ..decisions.sensitivity import ClassSensitivity
from ..decisions.wording import points
from ..studies.recordings import SCOPES as SCORES
from .text import UNDEFINED, number, with_interval

TRUST_NOTE = (
    "ρ is a proxy's Spearman correlation with that real mutation score, from the lowest to the highest "
    "of the recorded studies of the nearest kind of model."
)
REAL_SCORES = "Mutation scores on the study's mutants (control)"
LACKING = {True: "lacks it", False: "has it", None: "cannot be told"}


def overview(result: Assessment) -> dict[str, pd.DataFrame]:
    sets, names = result.sets, [each.name for each in result.sets]
    studies = nearest_studies(result.model_kind)
    rows = [
        [
            name,
            *(with_interval(s.proxies[name].value, s.proxies[name].interval, _style(name)) for s in sets),
            *(
                _span(
                    [
                        found[score]
                        for s, found in result.trust[name].items()
                        if score in found and s in studies
                    ]
                )
                for score in SCORES
            ),
        ]
        for name in sets[0].proxies
        if any(s.proxies[name].value is not None for s in sets)
    ]
    found = {"Proxies": pd.DataFrame(rows, columns=["proxy", *names, *(f"ρ {score}" for score in SCORES)])}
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
        found[REAL_SCORES] = pd.DataFrame(rows, columns=["score", *names])
    return found


def about(each: SetAssessment) -> dict[str, pd.DataFrame]:
    found = {
        "What it would notice in each class": _blind_spots(each),
        "Classes": _classes(each),
        "Corruptions": _corruptions(each),
    }
    if each.additions:
        found[additions_title(each)] = additions(each)
    return {title: cells for title, cells in found.items() if len(cells)}


def additions_title(each: SetAssessment) -> str:
    return f"{len(each.additions):,} inputs to add to {each.name}, the best first"


def additions(each: SetAssessment) -> pd.DataFrame:
    rows = [
        (
            r["path"] or f"{each.input_kind} {r['row']}",
            r["label"] or UNDEFINED,
            r["predicted"],
            number(r["confidence"], ".1%"),
        )
        for r in each.additions
    ]
    return pd.DataFrame(rows, columns=["input of the pool", "label", "predicted", "confidence"])


def _classes(each: SetAssessment) -> pd.DataFrame:
    scores = {name: s.per_class for name, s in each.proxies.items() if s.per_class and name != "error_rate"}
    rows = [
        [
            *(row["class"], f"{row['size']:,}", with_interval(row["accuracy"], row["interval"], ".2f")),
            row["needed"] or "",
            *(number(values.get(row["label"]), ".3g") for values in scores.values()),
        ]
        for row in each.classes
    ]
    return pd.DataFrame(rows, columns=["class", f"{each.input_kind}s", "accuracy", "more needed", *scores])


def _blind_spots(each: SetAssessment) -> pd.DataFrame:
    def shown(share: float | None) -> str:
        return UNDEFINED if share is None else points(share)

    def remedy(row: ClassSensitivity) -> str:
        if row.target is None:
            return "any labels at all"
        takes = "reseeds, not labels," if row.more_labels is None else f"{row.more_labels:,} more labels"
        return f"{takes} to catch {points(row.target)}"

    rows = [
        (
            row.name,
            f"{row.size:,}",
            shown(row.noise),
            shown(row.smallest_drop),
            "blind" * row.blind,
            remedy(row),
        )
        for row in each.sensitivity.classes
    ]
    return pd.DataFrame(
        rows, columns=["class", f"{each.input_kind}s", "noise", "smallest drop", "", "it takes"]
    )


def _corruptions(each: SetAssessment) -> pd.DataFrame:
    rows = [
        (
            row["corruption"],
            with_interval(row["broken"], row["interval"], ".0%"),
            *(f"{row[key]:.1%}" for key in ("alike", "alike_in_training")),
            LACKING[row["lacking"]],
        )
        for row in sorted(each.corruptions, key=lambda row: -row["broken"])
    ]
    columns = [
        "corruption",
        "right answers lost",
        "test images like it",
        "training images like it",
        "the set",
    ]
    return pd.DataFrame(rows, columns=columns)


def _span(values: list[float]) -> str:
    return f"{min(values):z.2f} to {max(values):z.2f}" if values else UNDEFINED


def _style(name: str) -> str:
    return ",.0f" if name == "size" else ".4g"
