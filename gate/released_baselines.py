"""Bring a baseline of format 1 or 2 to the way in which today's format knows its test set."""

from contextlib import suppress

import numpy as np

from ..data import InputError, InputSet, load_set
from .baseline import Baseline, fingerprint, short_hashes
from .settings import Settings


def migrated(baseline: Baseline, test: InputSet, settings: Settings) -> Baseline:
    if baseline.version < 3 and test.kind == "row":
        return baseline.model_copy(update={"columns": _hashed_columns(baseline, test)})
    if baseline.version == 1 and settings.preprocessing.function:
        with suppress(InputError):  # photos that format 1 could not have read are another set
            return _of_stored_photos(baseline, test, settings)
    return baseline


def _hashed_columns(baseline: Baseline, test: InputSet) -> list[str] | None:
    """They were not stored, so the hashes show whether one column, or any at the end, has been added."""
    titles, first, known = list(test.inputs), test.take(np.arange(1)), set(baseline.images)
    sought = [titles[:end] for end in range(len(titles), 0, -1)]
    sought += [[title for title in titles if title != added] for added in titles]
    return next((columns for columns in sought if short_hashes(first, columns)[0] in known), None)


def _of_stored_photos(baseline: Baseline, test: InputSet, settings: Settings) -> Baseline:
    """Format 1 hashed photos after they were brought to one shape, whatever the preprocessing."""
    stretched = load_set(settings.test, like=load_set(settings.train) if settings.train else None)
    earlier_data, earlier_order = fingerprint(stretched, stretched.labels)
    if earlier_data != baseline.data or len(stretched) != len(test):
        return baseline
    data, order = fingerprint(test, test.labels)
    answers = baseline.served(len(test))[np.argsort(earlier_order)[order]]
    stored = {"classes": answers.classes.tolist(), "confidences": answers.confidences.tolist()}
    images = np.array(short_hashes(test))[order].tolist()
    return baseline.model_copy(update=stored | {"data": data, "images": images})
