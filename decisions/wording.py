"""A comparison and a set's sensitivity, in plain words. Both are read from their `to_dict()`."""

from collections.abc import Mapping, Sequence
from typing import Any

from .metrics import METRICS, Metric

Facts = Mapping[str, Any]
MOST_NAMED = 5
PLURALS = {"class": "classes", "slice": "slices"}
NOISE_UNKNOWN = (
    "One model cannot tell how far retraining would move it. That takes reseeds, or an earlier recipe's runs."
)


def points(share: float) -> str:
    """A difference of accuracy, to two digits: "0.35 points" for 0.0035."""
    return METRICS["accuracy"].amount(share)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}" if count == 1 else f"{count:,} {noun}s"


def about_comparison(found: Facts, metric: Metric) -> list[str]:
    fell, rose = ([c for c in found["changed"] if c["verdict"] == way] for way in ("worse", "better"))
    lines = [_verdict(found, fell, metric), _values(found, metric)]
    if queue := found["queue"]:
        lines.append(_queue(queue, found["verdict"]))
    elif found["total_verdict"] == "within noise" and found["smallest_drop"]:
        lines.append(
            f"A true loss of less than {metric.amount(found['smallest_drop'])} could have been missed."
        )
    elif found["total_verdict"] == "within noise" and found["interval"] != [0, 0]:
        lines.append("This set is too small to rule out a loss of any size.")
    for title, changes in (("Clearly worse", fell), ("Clearly better", rose[::-1])):
        if changes:
            moves = [
                f"{c['kind']} {c['name']} ({metric.value(c['baseline'])} to {metric.value(c['new'])})"
                for c in changes
            ]
            lines.append(f"{title}: {_some(moves)}.")
    if undefined := [c for c in (*found["classes"], *found["slices"]) if c["reason"]]:
        named = _some([f"{change['kind']} {change['name']}" for change in undefined])
        lines.append(f"The {metric.title} has no value on {named}. On the first, {undefined[0]['reason']}.")
    broken, mended = counted(found["broken"], "input"), f"{found['mended']:,}"
    if metric.needs == "classes":
        among = "Among the labelled inputs, the" if queue else "The"
        if found["positive"]:  # the metric may look at one class alone
            among = "Over all classes, the"
        lines.append(f"{among} new model breaks {broken} and mends {mended}.")
    elif metric.needs != "anything":
        lines.append(f"The new model does worse on {broken} and better on {mended}.")
    if cleaner := found["without_suspects"]:
        suspects = counted(found["size"] - cleaner["size"], "suspected wrong label")
        verb = "stays" if cleaner["verdict"] == found["verdict"] else "would change to"
        lines.append(f'Without {suspects}, the verdict {verb} "{cleaner["verdict"]}".')
    return [*lines, *_retraining(found, metric)]


def _verdict(found: Facts, fell: Sequence[Facts], metric: Metric) -> str:
    verdict, total = found["verdict"], found["total_verdict"]
    way, margin = "rose" if found["difference"] > 0 else "fell", metric.amount(found["margin"])
    moved = f"{metric.title} {way} by {metric.amount(found['difference'])}"
    if found["decided_by"] == "total":
        explains = "the choice of inputs or retraining" if _has_runs(found) else "the choice of inputs"
        beyond = f", and surely more than the margin of {margin}"
        ending = beyond if verdict == "worse" and found["margin"] else ""
        return f"{verdict.capitalize()}: {moved}, more than {explains} explains{ending}."
    if fell:
        kind = found["decided_by"] or fell[0]["kind"]
        names = [c["name"] for c in fell if c["kind"] == kind and c["decisive"] == (verdict == "worse")]
        parts = f"{PLURALS[kind] if len(names) > 1 else kind} {_some(names)} "
        parts += "fell" if metric.higher_is_better else "got worse"
        overall = f"overall {moved}" if total == "better" else "the total is within noise"
        if verdict == "worse":
            return f"Worse: {parts}, though {overall}."
        return f"Within noise, but mixed: {parts}, though not surely by a tenth, and {overall}."
    if found["margin"] and metric.sign * found["difference"] < 0:
        return f"Within noise: {moved}, which is not surely more than the margin of {margin}."
    if found["paired_verdict"] != "within noise":
        return f"Within noise: {moved}, which retraining alone would explain."
    return "Within noise: this test set cannot tell the new model from the old one."


def _values(found: Facts, metric: Metric) -> str:
    low, high = found["interval"]
    digits = 2 if high - low < 0.02 else 1
    where = counted(found["size"], "input") + (f" in {found['groups']:,} groups" if found["groups"] else "")
    title = metric.title + (f" for class {found['positive']}" if found["positive"] else "")
    if found["averaged"] and metric.classes != "averaged":
        title = f"the average {title}" if metric.needs != "scores" else f"{title}, averaged over the classes,"
    change = (
        f"{metric.signed(found['difference'], digits)}{' points' if metric.in_points else ''} "
        f"({100 * found['confidence']:.3g}% interval {metric.signed(low, digits)} "
        f"to {metric.signed(high, digits)})"
    )
    if found["queue"]:
        return f"On all {where}, {title} changes by an estimated {change}."
    old, baseline, new = (metric.value(found[key], digits) for key in ("old", "baseline", "new"))
    before = f"the references on average (the old model has {old})" if found["reseeds"] else "the old model"
    after = f"{new} on average over {found['new_reseeds'] + 1} runs" if found["new_reseeds"] else new
    return f"On {where}, {title} is {after}, against {baseline} for {before}: {change}."


def _queue(queue: Facts, verdict: str) -> str:
    done = (
        f"The models disagree on {queue['disputed']:,} inputs, of which {queue['labelled']:,} have a label."
    )
    if verdict != "within noise" or queue["labelled"] == queue["disputed"]:
        return f"{done} Classes and slices were not checked."
    if queue["more_labels"] is None:
        return f"{done} If the rest are like these, even all of them would not show a difference."
    return f"{done} If the rest are like these, about {_rounded(queue['more_labels'])} more would settle it."


def _retraining(found: Facts, metric: Metric) -> list[str]:
    if not found["retrained"]:
        if found["noise"] is None:
            return ["Nothing was retrained, so the paired test alone applies."]
        return [_noise(found, metric)]
    if not _has_runs(found):
        return [
            "How much of this retraining alone would cause is not known. To measure it, add reseeds of "
            "the old recipe (--reseed), or runs of an earlier one (--noise-from)."
        ]
    lines = [_noise(found, metric)]
    if (paired := found["paired_verdict"]) != "within noise":
        explained = "would" if found["total_verdict"] == "within noise" else "would not"
        lines.insert(
            0,
            f"By the paired test this model is {paired}, and retraining alone {explained} explain it.",
        )
    return lines


def _has_runs(found: Facts) -> bool:
    """Whether some recipe has two runs. One reseed that takes the old model's place measures nothing."""
    return found["noise"] is not None and bool(
        found["reseeds"] or found["lent_runs"] or found.get("new_reseeds")
    )


def _noise(found: Facts, metric: Metric) -> str:
    if not _has_runs(found):
        return (
            f"Drawing other samples alone moves the {metric.title} by about {metric.amount(found['noise'])}."
        )
    counts = {
        "reseed": found["reseeds"],
        "lent run": found["lent_runs"],
        "new reseed": found.get("new_reseeds"),
    }
    runs = " and ".join(counted(count, noun) for noun, count in counts.items() if count)
    if not found["noise"]:
        return f"Retraining does not move {metric.title} on this set (measured with {runs})."
    rough = ", which is rough" if sum(count or 0 for count in counts.values()) == 1 else ""
    amount = metric.amount(found["noise"])
    return (
        f"Retraining alone moves {metric.title} on this set by about {amount} (measured with {runs}{rough})."
    )


def about_disagreement(found: Facts) -> list[str]:
    def with_interval(key: str) -> str:
        low, high = found[f"{key}_interval"]
        return f"{found[key]:.2%} ({found['confidence']:.0%} interval {low:.2%} to {high:.2%})"

    lines = [
        f"Of {counted(found['size'], 'answer')}, the share that changed is {with_interval('changed')}.",
        f"So accuracy moved by {points(found['changed'])} at most, and only labels can tell which way.",
    ]
    if found["moved"] is not None:
        lines.append(f"The share of probability that moved to other classes is {with_interval('moved')}.")
    if (limit := found["max_changed"]) is not None:
        outcome = "Passed: no more" if found["passed"] else "Failed: more"
        lines.insert(0, f"{outcome} than {100 * limit:g}% of the answers changed.")
    return lines


def about_sensitivity(found: Facts, metric: Metric) -> list[str]:
    """The first three sentences are the headline."""
    noise = NOISE_UNKNOWN if found["noise"] is None else _noise(found, metric)
    if found["smallest_drop"] is None:
        return [found["reason"], *([noise] if found["measured"] else []), *found["notes"]]
    lines = [_smallest_drop(found, metric), _remedy(found, metric), noise]
    if samples := found["drop_with_twice_the_samples"]:
        drop, inputs = found["smallest_drop"], found["drop_with_twice_the_inputs"]
        # The same number of answers never helps more as samples, but samples need no new questions.
        better = (
            "More samples help nearly as much as"
            if drop - samples > (drop - inputs) / 2
            else "More samples help far less than"
        )
        lines.append(
            f"{better} more questions: twice the samples would catch {metric.amount(samples)}, and twice the "
            f"questions {metric.amount(inputs)}."
        )
    lines += _classes(found["classes"], metric)
    if found["groups"]:
        lines.append(
            f"These figures count its {found['groups']:,} groups, and not its {found['size']:,} rows."
        )
    return [*lines, *found["notes"]]


def _smallest_drop(found: Facts, metric: Metric) -> str:
    of_metric = "" if metric.name == "accuracy" else f" in {metric.title}"
    caught = f"It would catch a loss of {metric.amount(found['smallest_drop'])}{of_metric} four times in five"
    if not found["guaranteed"]:
        return f"{caught}."
    passes = found["best_case"] and not found["drop_with_twice_the_samples"]
    whatever = (
        "whatever the new model's other answers are"
        if passes
        else "in any model whose results vary no more between inputs"
    )
    best = f", and {metric.amount(found['best_case'])} at best" if found["best_case"] else ""
    return f"{caught}, {whatever}{best}."


def _remedy(found: Facts, metric: Metric) -> str:
    target, more = metric.amount(found["target"]), found["more_labels"]
    if more is not None:
        from_groups = ", from new groups" if found["groups"] else ""
        verb = "add" if metric.needs == "own scores" else "label"
        remedy = f"To catch {target}, {verb} about {_rounded(more)} more inputs{from_groups}"
        if more >= 1000 and metric.name == "accuracy":
            return f"{remedy}, or only those on which two models disagree (compare --to-label)."
        return f"{remedy}."
    least, reseeded = (
        metric.amount(found["least_drop"] or found["smallest_drop"]),
        found["drop_with_four_reseeds"],
    )
    limit = f"No number of labels would catch {target}: retraining noise hides a loss under {least}."
    if reseeded is not None and reseeded <= found["target"]:
        return f"{limit} Reseeds are the remedy: with four, this set would catch {metric.amount(reseeded)}."
    return f"{limit} It takes training that depends less on its seed, or an average of several models."


def _classes(classes: Sequence[Facts], metric: Metric) -> list[str]:
    lines = []
    seen = sorted((each for each in classes if each["smallest_drop"]), key=lambda each: each["smallest_drop"])
    if seen and len(classes) > 1:
        best, worst = (
            f"{metric.amount(each['smallest_drop'])} (class {each['name']})" for each in (seen[0], seen[-1])
        )
        span = best if len(seen) == 1 else f"between {best} and {worst}"
        lines.append(f"In one class alone, it would catch a loss of {span}.")
    if blind := sorted((each for each in classes if each["blind"]), key=lambda each: each["size"]):
        named = _some([f"class {each['name']} ({counted(each['size'], 'input')})" for each in blind])
        lines.append(
            f"It is blind in {len(blind):,} of {len(classes):,} classes, which could get worse by half and "
            f"still pass: {named}."
        )
    return lines


def _some(names: Sequence[str]) -> str:
    rest = len(names) - MOST_NAMED
    return ", ".join(names[:MOST_NAMED]) + (f" and {rest:,} more" if rest > 0 else "")


def _rounded(count: int) -> str:
    return f"{float(f'{count:.2g}'):,.0f}"
