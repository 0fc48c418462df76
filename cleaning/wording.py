"""The sentences of an audit."""

from collections.abc import Mapping
from typing import Any

from ..data.checks import some_of
from ..decisions.wording import points
from .copies import MOST_PAIRS

Facts = Mapping[str, Any]


def leak(facts: Facts) -> str:
    return _copies(facts, facts["copies"], "training")


def duplicates(facts: Facts) -> str:
    return _copies(facts, facts["duplicates"], "other test")


def groups(facts: Facts, found: Facts) -> str:
    column = found["column"]
    start = f"{column} has" if found["named"] else f"The column {column} looks like an id, and has"
    advice = "Split by it" + ("" if found["named"] else f", and name it with --groups {column}")
    return (
        f"{start} {len(found['shared']):,} of its {found['groups']:,} test values in the training set too "
        f"({some_of(found['shared'], 3)}). They hold {_share(facts, found)}. {_effect(facts, found)} "
        f"{advice}, if the model is meant for groups that it has not seen."
    )


def untrained(facts: Facts) -> str:
    classes = some_of(facts["untrained"], 10)
    if facts["copies"] is None:
        return f"The model never answers with these classes: {classes}. Was it trained on them?"
    return f"The training set has no {facts['noun']} of these classes, so the model fails on them: {classes}."


def generated(count: int) -> str:
    return f"{count:,} images were corrupted on purpose, so they count as neither copies nor wrong labels."


def wrong_labels(facts: Facts) -> str:
    found = facts["labels"]
    examples = ", ".join("{} is labelled {} and looks like {}".format(*each) for each in found["examples"])
    return (
        f"About {found['estimated_share']:.1%} of the labels seem to be wrong: "
        "they are contradicted as often in the clearest cases as in ordinary ones. "
        f"The suspects are {_share(facts, found)}: {examples}. "
        f"{_explained(facts)} Wrong labels inflate lscd and the error rate."
    )


def sentences(facts: Facts, warned: set[str]) -> list[str]:
    """Say what was found, and what was not sought, apart from the `warned` codes."""
    copies, repeats, noun = facts["copies"], facts["duplicates"], facts["noun"]
    lines = []
    if copies is None:
        lines.append("Without the training set (--train), leaks from it cannot be seen.")
    elif copies["count"] and "leak" not in warned:
        lines.append(
            f"{_share(facts, copies)} look like training {noun}s. A set with no leak can have as many."
        )
    elif copies["compared"] and not copies["count"]:
        lines.append(f"No {noun} looks like a copy of a training {noun}.")
    elif not copies["compared"] and not copies["skipped"]:
        lines.append("Near copies cannot be seen without the inputs or the model's features of both sets.")
    if repeats["count"] and "duplicates" not in warned:
        lines.append(f"{_share(facts, repeats)} look like other test {noun}s. {_effect(facts, repeats)}")
    for found, where in ((copies, "of the training set"), (repeats, "within the test set")):
        if found and found["skipped"]:
            lines.append(f"Near copies {where} were not sought: that takes over {MOST_PAIRS:,} comparisons.")
    lines += [f"No {each['column']} is on both sides." for each in facts["groups"] if not each["count"]]
    if (labels := facts["labels"])["count"] and "wrong_labels" not in warned:
        lines.append(
            f"There is no evidence of many wrong labels, but {_share(facts, labels)} are worth a look. "
            + _explained(facts)
        )
    return lines


def _copies(facts: Facts, found: Facts, side: str) -> str:
    exact = found["exact"] == found["count"]
    examples = ", ".join(f"{one} is {'' if exact else 'like '}{other}" for one, other in found["examples"])
    kind = "exact copies" if exact else "copies or near copies"
    return (
        f"{_share(facts, found)} are {kind} of {side} {facts['noun']}s: {examples}. {_effect(facts, found)}"
    )


def _share(facts: Facts, found: Facts) -> str:
    return f"{found['count']:,} of {facts['size']:,} {facts['noun']}s ({found['count'] / facts['size']:.2%})"


def _effect(facts: Facts, found: Facts) -> str:
    if found["accuracy_without"] is None:
        return "Nothing is left without them."
    return f"The accuracy is {facts['accuracy']:.2%} with them and {found['accuracy_without']:.2%} without."


def _explained(facts: Facts) -> str:
    explained, error = points(facts["labels"]["error_explained"]), points(1 - facts["accuracy"])
    return f"They could explain {explained} of the {error} of error."
