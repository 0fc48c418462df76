"""An assessment's numbers in plain words, and how far the recorded studies let them be trusted."""

from collections.abc import Mapping, Sequence
from typing import Any

from ..data.checks import some_of
from ..decisions.sensitivity import Sensitivity
from ..proxies import Score
from ..studies.recordings import records
from .checks import ENOUGH_PER_CLASS
from .picks import Picks

WEAKEST = 3  # classes
ONE_SIZE = "among ordinary sets of one size"  # a view of the recorded studies
# Two sets whose forecasts of detection lay this far apart were in that order nine times in ten or more, in
# each recorded study.
CLEAR_GAP = 0.2
PICKED_ERROR = 17  # points, on the worst subject of benchmarks/picks.py
MEANINGS = {
    "forecast_detection": "It would detect about {} of the usual planted faults",
    "forecast_classes": "It would expose about {} of the (mutant, class) pairs",
    "forecast_disagreement": "Mutants would disagree with the model on about {} of its inputs",
}
HIGHER_MEANS = {"forecast_detection": "better", "forecast_disagreement": "harder"}


def about_set(
    proxies: Mapping[str, Score],
    classes: Sequence[Mapping[str, Any]],
    corruptions: Sequence[Mapping[str, Any]],
) -> list[str]:
    lines = []
    for name in MEANINGS:
        score = proxies.get(name, Score(None))
        if score.value is not None or score.interval:  # a forecast that declines says why, with its range
            lines.append(score.reason or _forecast(name, score))
    lines += [note for name in MEANINGS if name in proxies for note in proxies[name].notes]
    faulty = [row for row in classes if row["size"] and row["accuracy"] < 1]
    if worst := sorted(faulty, key=lambda row: row["interval"][1])[:WEAKEST]:
        listed = ", ".join("class {class} ({accuracy:.0%} of {size:,})".format(**row) for row in worst)
        lines.append(f"The model is least accurate on {listed}.")
    return list(dict.fromkeys(lines + _corruptions(corruptions)))


def about_leaks(size: int, rest: Sensitivity) -> str:
    drop = rest.smallest_drop
    sees = "no loss is sure to be caught" if drop is None else f"it would catch {rest.metric.amount(drop)}"
    return f"Without the {size - rest.size:,} leaked inputs, {sees}. Thresholds and rankings leave them out."


def about_kept(picks: Picks) -> list[str]:
    return _about_picks(picks, "the whole set", "kept.csv")


def about_enlarged(picks: Picks) -> list[str]:
    if not picks.count:
        return ["There is nothing to add: the pool's inputs are copies of known ones."]
    advice = "Label all the picks in enlarged.csv, also those that the model gets wrong."
    return [*_about_picks(picks, "the set as it was", "enlarged.csv"), advice]


def _about_picks(picks: Picks, before: str, file: str) -> list[str]:
    lines = []
    if picks.before is not None and picks.after is not None:
        lines.append(
            f"It is forecast to detect about {picks.after:.0%} of the usual planted faults, and {before} "
            f"{picks.before:.0%}. On picked sets that forecast was mostly too low, by up to "
            f"{PICKED_ERROR} points."
        )
    if thin := [f"{name} ({size})" for name, size in picks.thin_classes.items()]:
        lines.append(
            f"It leaves these classes thin, with under {ENOUGH_PER_CLASS} inputs: {some_of(thin, 5)}."
        )
    return [
        *lines,
        "The picks are no random sample, so accuracy on this set is no longer the accuracy in the field.",
        f"They flatter the runs that chose them ({some_of(picks.choosers, 5)}). {file} records that, and "
        "compare and the gate judge against other runs: hold a reseed back, or train a fresh one.",
    ]


def about_comparisons(comparisons: Sequence[Mapping[str, Any]]) -> list[str]:
    """The best set against each other one."""
    lines, best = [], {}
    for row in comparisons:
        if best.setdefault(row["proxy"], row["higher"]) == row["higher"]:
            gap = f"{row['difference']:.3f} higher"
            doubt = f"the {row['interval'][1] - row['difference']:.3f} that may be noise"
            verb = f"is {HIGHER_MEANS[row['proxy']]} than" if row["beyond_noise"] else "cannot be told from"
            noise = "more than" if row["beyond_noise"] else "within"
            lines.append(
                f"{row['higher']} {verb} {row['lower']}: its {row['proxy']} is {gap}, {noise} {doubt}."
            )
    return lines


def about_trust(trust: Mapping[str, Mapping[str, Mapping[str, float]]], kind: str | None) -> list[str]:
    lines, studies = [], nearest_studies(kind)
    for name in MEANINGS:
        score, record = name.removeprefix("forecast_"), trust.get(name, {})
        if found := [record[study] for study in studies if score in record.get(study, {})]:
            ranks, errors = (_span([each[key] for each in found]) for key in (score, "error"))
            ranked = f"{name} ranked test sets as real mutants did with a Spearman correlation of {ranks}"
            if score == "detection":  # whose level was fitted to these studies, so its interval says more
                alike = [records()[study]["views"].get(ONE_SIZE, {}).get(name) for study in studies]
                span = _span([each for each in alike if each is not None])
                lines.append(f"{ranked} over sets of all kinds and sizes, and {span} {ONE_SIZE}.")
            else:
                lines.append(f"{ranked} at one size, and its value was off by {errors} on average.")
    if not lines:
        return []
    source = (
        f"the nearest kind of model ({kind})" if kind else "all kinds, as none is known to be of this kind"
    )
    return [
        f"These figures are from the recorded studies of {source}: {', '.join(studies)}.",
        *lines,
        "Rely on a forecast's ranking of test sets more than on its level, which depends on the faults.",
    ]


def track_record(name: str) -> dict[str, dict[str, float]]:
    """By recorded study: the Spearman correlation with each score. A forecast also has its mean `error`."""
    found = {study: record["proxies"].get(name, {}) for study, record in records().items()}
    figures = {
        study: {key: v for key, v in each.items() if key != "seconds"} for study, each in found.items()
    }
    return {study: each for study, each in figures.items() if each}


def nearest_studies(kind: str | None) -> list[str]:
    """Those of this kind of model or, if there are none, all."""
    return [study for study, record in records().items() if record["kind"] == kind] or list(records())


def _span(values: Sequence[float]) -> str:
    return " to ".join(dict.fromkeys(f"{end:.2f}" for end in (min(values), max(values))))


def _forecast(name: str, score: Score) -> str:
    interval = ", {:.1%} to {:.1%}".format(*score.interval) if score.interval else ""
    return f"{MEANINGS[name].format(f'{score.value:.1%}')} ({name}{interval})."


def _corruptions(rows: Sequence[Mapping[str, Any]]) -> list[str]:
    fragile = sorted((row for row in rows if row["fragile"]), key=lambda row: -row["broken"])
    if rows and not fragile:
        return ["The model is fragile to none of the corruptions tried."]
    endings = {
        True: "and the set lacks such images",
        None: "and whether the set has such images cannot be told",
        False: "and some of the set looks like that to the model",
    }
    groups = {
        ending: ", ".join(
            "{corruption} ({broken:.0%})".format(**r) for r in fragile if r["lacking"] is lacking
        )
        for lacking, ending in endings.items()
    }
    return [f"Right answers turn wrong under {names}, {ending}." for ending, names in groups.items() if names]
