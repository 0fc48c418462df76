"""What each check holds the artifact to, in one sentence."""

from typing import Any

from ..decisions.wording import points
from .results import Check
from .settings import Forbidden, Monotonic, Relations, Settings


def about_change(relation: Relations) -> str:
    columns, (low, high) = " and ".join(relation.columns), relation.range or (0, 0)
    if relation.corruption:
        return f"{relation.corruption} at severity {relation.severity}"
    noise = f"noise of {relation.amount or 0:g} standard deviations"
    return {
        "": f"the function {relation.function}" if relation.function else f"the changes in {relation.pairs}",
        "noise": f"{noise} in {columns}" if columns else noise,
        "raise": f"a rise of {relation.amount or 0:g} in {columns}",
        "swap_columns": f"a swap of {columns}",
        "case": "a change of letter case",
        "spacing": "a change of spacing",
        "typos": "a typing slip",
        "speed": f"a speed of {low:g} to {high:g} times",
        "gain": f"a gain of {low:g} to {high:g} dB",
        "swap_documents": "a swap of equivalent documents",
        "reorder_documents": "another order of the documents",
    }[relation.change]


def about_bound(relation: Relations, k: int) -> str:
    bound = getattr(relation, relation.bound)
    return {
        "max_distance": f"move by at most {bound:g}",
        "same_class": "keep their class",
        "max_fall": f"lose at most {bound:g} of their score for {relation.of_class}",
        "max_rise": f"gain at most {bound:g} in their score for {relation.of_class}",
        "max_rank_shift": f"have no document of the first {k} move by more than {bound} ranks",
        "min_overlap": f"keep {bound:.0%} of their first {k} documents",
    }[relation.bound]


def about_proof(proof: Monotonic | Forbidden) -> str:
    ranges = [f"{name} from {min(ends):g} to {max(ends):g}" for name, ends in proof.box.items()]
    box = " and ".join([*ranges, f"{'other ' if ranges else ''}columns within the test set's range"])
    if isinstance(proof, Monotonic):
        holds = f"never {'falls' if proof.direction == 'increasing' else 'rises'} as {proof.column} rises"
    else:
        holds = f"is never above {proof.above:g}" if proof.above else f"is never below {proof.below:g}"
    return f"The score for {proof.of_class} {holds}, for {box}."


def stated(check: Check, settings: Settings) -> Check:
    """Fill in the check's property, version and owner."""
    kind, _, name = check.name.partition(" ")
    table, check.property = _property(kind, name, settings)
    check.version = getattr(table, "version", None)
    check.owner = getattr(table, "owner", None) or settings.owner
    if settings.retrieval and kind == "accuracy":
        texts, recall = (check.name, check.message, check.property), f"recall at {settings.retrieval.k}"
        check.name, check.message, check.property = (text.replace("accuracy", recall) for text in texts)
    return check


def _property(kind: str, name: str, settings: Settings) -> tuple[Any, str]:
    if kind == "relation" and (relation := settings.relations.get(name)):
        bound = about_bound(relation, settings.retrieval.k if settings.retrieval else 0)
        claim = f"Under {about_change(relation)}, {relation.min_share:.1%} of the changed inputs {bound}."
        return relation, f"{claim} It is valid because: {relation.why_valid}" if relation.why_valid else claim
    if kind in ("monotonic", "forbidden"):
        return (proof := getattr(settings, kind)[name]), about_proof(proof)
    if kind == "accuracy" and (slices := settings.slices):
        limits = [f"has an accuracy of at least {slices.min_accuracy:.1%}"] if slices.min_accuracy else []
        if slices.max_drop is not None:
            limits.append(f"loses at most {points(slices.max_drop)}")
        return slices, f"Each {name.removeprefix('by ')} {' and '.join(limits)}."
    if kind == "fairness" and (fairness := settings.fairness):
        limits = [
            f"{k[4:].replace('_', ' ')} {v:g}" for k, v in fairness if k.startswith("max_") and v is not None
        ]
        return fairness, f"The groups {name} stay within these limits: {', '.join(limits)}."
    if kind == "mutants" and (mutants := settings.mutants):
        return mutants, f"The other checks catch {mutants.min_score:.0%} of planted mistakes."
    if kind == "certificates" and (table := settings.certificates):
        return (
            table,
            f"{table.min_share:.0%} of the images provably keep their class within {table.radius:g}.",
        )
    return {
        "outputs": (None, "Every output is usable, and the model is better than chance."),
        "baseline": (None, "There is a baseline, and it was saved on this test set."),
        "relation": (None, "No relation was dropped without a reason, or loosened without a new version."),
        "compare": (settings.compare, "It is no worse than the baseline beyond noise, in any slice."),
        "floor": (settings.slices, f"The {name} keeps to its floor, on the whole set and in each slice."),
        "repeatability": (settings.repeatability, "The same input gives the same output."),
        "flake": (settings.repeatability, "Few inputs change their class from run to run."),
        "adequacy": (None, f"The test set reaches its floor for {name}."),
    }[kind]
