"""A comparison and a set's sensitivity, in plain words. Both are read from their `to_dict()`."""

from collections.abc import Mapping, Sequence
from typing import Any

Facts = Mapping[str, Any]
MOST_NAMED = 5
PLURALS = {"class": "classes", "slice": "slices"}


def points(share: float) -> str:
    """A difference of accuracy, to two digits: "0.35 points" for 0.0035."""
    shown = f"{float(f'{100 * abs(share):.2g}'):g}"
    return f"{shown} point" if shown == "1" else f"{shown} points"


def about_comparison(found: Facts) -> list[str]:
    fell, rose = ([c for c in found["changed"] if c["verdict"] == way] for way in ("worse", "better"))
    lines = [_verdict(found, fell), _accuracies(found)]
    if found["total_verdict"] == "within noise":
        drop = found["smallest_drop"]
        lines.append(
            f"A true loss of less than {points(drop)} could have been missed."
            if drop
            else "This set is too small to rule out a loss of any size."
        )
    for title, changes in (("Fell", fell), ("Rose", rose[::-1])):
        if changes:
            moves = ["{kind} {name} ({baseline:.1%} to {new:.1%})".format(**change) for change in changes]
            lines.append(f"{title} by more than noise: {_some(moves)}.")
    lines.append(f"The new model breaks {_counted(found['broken'], 'input')} and mends {found['mended']:,}.")
    if cleaner := found["without_suspects"]:
        suspects = _counted(found["size"] - cleaner["size"], "suspected wrong label")
        verb = "stays" if cleaner["verdict"] == found["verdict"] else "would change to"
        lines.append(f'Without {suspects}, the verdict {verb} "{cleaner["verdict"]}".')
    if not found["retrained"]:
        return [
            *lines,
            "Nothing was retrained, so the paired test applied, with no allowance for retraining.",
        ]
    source = (
        f"measured with {_counted(found['reseeds'], 'reseed')}"
        if found["reseeds"]
        else "estimated, with no reseed"
    )
    return [
        *lines,
        f"Retraining alone moves accuracy on this set by about {points(found['noise'])} ({source}).",
    ]


def about_sensitivity(found: Facts) -> list[str]:
    """The first three sentences are the headline."""
    if found["noise"] is None:
        return [found["reason"]]
    lines = [f"Retraining alone moves accuracy on this set by about {points(found['noise'])}."]
    if found["smallest_drop"] is None:
        return [*lines, found["reason"]]
    lines += [
        f"It would catch a loss of {points(found['smallest_drop'])} four times in five.",
        _remedy(found),
    ]
    lines += _classes(found["classes"])
    if found["groups"]:
        lines.append(
            f"These figures count its {found['groups']:,} groups, and not its {found['size']:,} rows."
        )
    if found["measured"]:
        return [*lines, f"The noise was measured with {_counted(found['reseeds'], 'reseed')}."]
    return [
        *lines,
        "The noise is estimated from one model, as for a network trained from scratch. A forest, or a head "
        "on frozen features, often has less. One reseed would measure it.",
    ]


def _verdict(found: Facts, fell: Sequence[Facts]) -> str:
    if found["verdict"] == "within noise":
        chance = "a harmless retraining" if found["retrained"] else "the old one"
        return f"Within noise: this test set cannot tell the new model from {chance}."
    if (kind := found["decided_by"]) == "total":
        way, amount = "fell" if found["verdict"] == "worse" else "rose", points(found["difference"])
        return f"{found['verdict'].capitalize()}: accuracy {way} by {amount}, more than noise explains."
    names = [change["name"] for change in fell if change["kind"] == kind]
    total = "rose" if found["total_verdict"] == "better" else "is within noise"
    return (
        f"Worse: {PLURALS[kind] if len(names) > 1 else kind} {_some(names)} fell, though the total {total}."
    )


def _accuracies(found: Facts) -> str:
    low, high = (100 * end for end in found["interval"])
    digits = 2 if high - low < 2 else 1
    old, baseline, new = (f"{found[key]:.{digits}%}" for key in ("old", "baseline", "new"))
    where = f"{found['size']:,} inputs" + (f" in {found['groups']:,} groups" if found["groups"] else "")
    before = f"{baseline} for the old model" + (
        f" ({old}) and its reseeds on average" if found["reseeds"] else ""
    )
    return (
        f"On {where}, accuracy is {new}, against {before}: {100 * found['difference']:+.{digits}f} points "
        f"(interval {low:+.{digits}f} to {high:+.{digits}f})."
    )


def _remedy(found: Facts) -> str:
    target, more = points(found["target"]), found["more_labels"]
    if more is not None:
        from_groups = ", from new groups" if found["groups"] else ""
        return f"To catch {target}, label about {_rounded(more)} more inputs{from_groups}."
    least, reseeded = points(found["least_drop"] or found["smallest_drop"]), found["drop_with_four_reseeds"]
    limit = f"No number of labels would catch {target}: retraining noise hides a loss under {least}."
    if reseeded is None:
        return f"{limit} It takes training that depends less on its seed, or an average of several models."
    return f"{limit} Reseeds are the remedy: with four, this set would catch {points(reseeded)}."


def _classes(classes: Sequence[Facts]) -> list[str]:
    lines = []
    if seen := sorted(
        (each for each in classes if not each["blind"]), key=lambda each: each["smallest_drop"]
    ):
        best, worst = (
            f"{points(each['smallest_drop'])} (class {each['name']})" for each in (seen[0], seen[-1])
        )
        span = best if len(seen) == 1 else f"between {best} and {worst}"
        lines += [f"In one class alone, it would catch a loss of {span}."] * (len(classes) > 1)
    if blind := sorted((each for each in classes if each["blind"]), key=lambda each: each["size"]):
        named = _some([f"class {each['name']} ({_counted(each['size'], 'input')})" for each in blind])
        lines.append(
            f"It is blind in {len(blind):,} of {len(classes):,} classes, which could lose half of their "
            f"accuracy unnoticed: {named}."
        )
    return lines


def _some(names: Sequence[str]) -> str:
    rest = len(names) - MOST_NAMED
    return ", ".join(names[:MOST_NAMED]) + (f" and {rest:,} more" if rest > 0 else "")


def _counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}" + "s" * (count != 1)


def _rounded(count: int) -> str:
    return f"{float(f'{count:.2g}'):,.0f}"
