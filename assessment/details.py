"""A set's inputs one by one: their table, their place in a map of the latent space, and some pictures."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from ..data import Trace
from ..data.pictures import shrink
from ..data.traced_sets import TracedSet
from ..proxies import Fitted

SURPRISES = ("dsa", "mdsa", "lsa", "forecast_disagreement", "lscd", "gini")  # the first that has values
MAP_ROWS, AXIS_ROWS, SHOWN, THUMBNAIL = 2000, 500, 16, 128

TEXT_SHOWN = 200  # characters

Gallery = list[tuple[np.ndarray | None, dict[str, Any]]]


class LatentMap:
    """The two principal axes of the training set's latent vectors."""

    def __init__(self, train: Trace) -> None:
        self.rows = np.random.default_rng(0).permutation(len(train))[:MAP_ROWS]
        latent = np.nan_to_num(train.latent[self.rows], posinf=0, neginf=0)
        self._centre = latent.mean(axis=0)
        self._axes = np.zeros((latent.shape[1], 2), latent.dtype)
        if "latent" in train.missing:
            return
        found = np.linalg.svd(latent[:AXIS_ROWS] - self._centre, full_matrices=False)[2][:2]
        self._axes[:, : len(found)] = found.T

    def __call__(self, latent: np.ndarray) -> dict[str, np.ndarray]:
        return dict(zip("xy", (latent @ self._axes - self._centre @ self._axes).T, strict=True))


def describe_inputs(traced: TracedSet, class_names: list[str], rows: Any = slice(None)) -> pd.DataFrame:
    trace, names = traced.trace, np.array(class_names, object)
    return pd.DataFrame(
        {
            "row": traced.indices[rows],
            "path": None if traced.paths is None else traced.paths[rows],
            "label": names[trace.labels[rows]] if traced.labelled else None,
            "predicted": names[trace.predictions[rows]],
            "confidence": trace.confidences[rows],
        },
        index=np.arange(len(trace))[rows],
    )


def values_per_input(fitted: Mapping[str, Fitted], trace: Trace) -> dict[str, np.ndarray]:
    return {name: each.per_input(trace) for name, each in fitted.items() if each.proxy.has_per_input}


def galleries(traced: TracedSet, inputs: pd.DataFrame) -> dict[str, Gallery]:
    suspects = inputs[inputs["suspect_label"]].sort_values("confidence", ascending=False, kind="stable")
    found = {"Suspected wrong labels": gallery(traced, suspects)}
    for name in SURPRISES:
        if name in inputs and inputs[name].notna().any():
            surprising = inputs.sort_values(name, ascending=False, kind="stable")
            return {f"Most surprising, by {name}": gallery(traced, surprising)} | found
    return found


def gallery(traced: TracedSet, ranked: pd.DataFrame) -> Gallery:
    entries: list[Any] = ranked.head(SHOWN).to_dict("records")
    if traced.inputs is None or traced.inputs.count is None or not entries:
        return [(None, entry) for entry in entries]
    items = traced.inputs.read(ranked.index[:SHOWN].tolist())
    return [
        (_thumbnail(item), entry | {"text": item[:TEXT_SHOWN] if isinstance(item, str) else None})
        for (item, _), entry in zip(items, entries, strict=True)
    ]


def _thumbnail(item: np.ndarray) -> np.ndarray | None:
    """A ready tensor's normalisation is unknown, so it is stretched from black to white."""
    if not isinstance(item, np.ndarray):
        return None
    if item.dtype != np.uint8:
        if item.ndim != 3 or not {1, 3} & {item.shape[0], item.shape[2]}:
            return None
        item = (255 * (item - item.min()) / (np.ptp(item) or 1)).astype(np.uint8)
        item = item if item.shape[2] in (1, 3) else item.transpose(1, 2, 0)
    return shrink(item, THUMBNAIL)
