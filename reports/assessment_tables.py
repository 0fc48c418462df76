"""An assessment's results as tables of text, for the terminal and the page alike."""

import pandas as pd

from ..assessment.results import Assessment, SetAssessment
from ..assessment.wording import nearest_studies
from ..decisions.sensitivity import ClassSensitivity
from ..studies.recordings import SCOPES as SCORES
from .text import UNDEFINED, number, with_interval

TRUST_NOTE = (
    "ρ is a proxy's Spearman correlation with that real mutation score, from the lowest to the highest "
    "of the recorded studies of the nearest kind of model. That with detection is over sets of all kinds and "
    "sizes, and is far lower among ordinary sets of one size."
)
REAL_SCORES = "Mutation scores on the study's mutants (control)"
LACKING = {True: "lacks it", False: "has it", None: "cannot be told"}


def overview(result: Assessment) -> dict[str, pd.DataFrame]:
    sets, names = result.sets, [each.name for each in result.sets]
    studies = nearest_studies(result.model_kind)
    rows, found = [], {}
    for name in sets[0].proxies:
        scores = [each.proxies[name] for each in sets]
        if any(score.value is not None for score in scores):
            records = [record for study, record in result.trust[name].items() if study in studies]
            values = [with_interval(score.value, score.interval, _style(name)) for score in scores]
            ranks = [_span([each[score] for each in records if score in each]) for score in SCORES]
            rows.append([name, *values, *ranks])
    if rows:
        found["Proxies"] = pd.DataFrame(rows, columns=["proxy", *names, *(f"ρ {score}" for score in SCORES)])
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
    def shown(amount: float | None) -> str:
        return UNDEFINED if amount is None else each.sensitivity.metric.amount(amount)

    def remedy(row: ClassSensitivity) -> str:
        if not row.size:
            return "any labels at all"
        takes = "less noise, not labels," if row.more_labels is None else f"{row.more_labels:,} more labels"
        return UNDEFINED if row.target is None else f"{takes} to catch {shown(row.target)}"

    rows = [
        {"class": row.name, f"{each.input_kind}s": f"{row.size:,}"}
        | ({"noise": shown(row.noise)} if each.sensitivity.measured else {"best case": shown(row.best_case)})
        | {
            "smallest drop": shown(row.smallest_drop),
            "": "blind" if row.blind else "",
            "it takes": remedy(row),
        }
        for row in each.sensitivity.classes
    ]
    return pd.DataFrame(rows)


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
