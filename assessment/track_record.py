"""How far each proxy could be trusted in the recorded studies."""

from ..studies.recordings import records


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
