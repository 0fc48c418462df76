"""The relations of the file, against those of the baseline."""

from collections.abc import Mapping

from ..results import Check, judged
from ..settings import BOUNDS, Relations


def check_history(
    before: Mapping[str, Relations], now: Mapping[str, Relations], retired: Mapping[str, str]
) -> Check:
    """No relation of the baseline goes without a reason, or is loosened without a new version."""
    faults, warnings = [], []
    for name, old in before.items():
        new = now.get(name)
        if new is None and name in retired:
            warnings.append(f"The relation {name} is retired: {retired[name]}")
        elif new is None:
            faults.append(f"The baseline's relation {name} is gone. Restore it, or say why under [retired].")
        elif new.version < old.version:
            faults.append(f"The relation {name} went back from version {old.version} to {new.version}.")
        elif looser := _loosened(old, new):
            if new.version == old.version:
                faults.append(f"The relation {name} is looser ({looser}) and is still version {new.version}.")
            else:
                warnings.append(f"Version {new.version} of the relation {name} is looser ({looser}).")
    summary = f"The baseline's relations ({len(before)}) are all accounted for."
    return judged("relation history", faults, summary, warnings=warnings)


def _loosened(old: Relations, new: Relations) -> str:
    def falls(key: str, sign: int = 1) -> bool:
        before, now = getattr(old, key), getattr(new, key)
        return before != now and (before is None or now is None or sign * now < sign * before)

    same = ("corruption", "change", "content", "columns", "range", "equivalent", "of_class")
    looser = {key: getattr(old, key) != getattr(new, key) for key in same}
    looser |= {key: falls(key) for key in ("severity", "amount")}
    looser |= {key: falls(key, -1 if key.startswith("max_") else 1) for key in (*BOUNDS, "min_share")}
    if looser.pop("content"):
        return "its function or its pairs changed"
    return ", ".join(f"{key} {getattr(old, key)} to {getattr(new, key)}" for key in looser if looser[key])
