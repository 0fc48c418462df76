"""A finished study: its ground truth and its results, with no image in it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import nn

from ..data import ImageSet, InputError, load_set
from ..data.json_values import jsonable
from ..models.loading import build_model
from ..mutation import PredictionTable
from .pool import rebuild_pool
from .presets import preset
from .selection_protocol import SelectionProtocol, SetFunction


@dataclass(frozen=True)
class Study:
    """`table` has every instance's predictions on the pool, whose rows `manifest` describes.

    `results` are DataFrames by name. `folder` holds the mutants' weights; a recorded study has none.
    `confidences` are the last original's on the clean test set, by which easy and hard sets are drawn. A file
    of format version 1 has none.
    """

    info: dict[str, Any]
    table: PredictionTable
    manifest: pd.DataFrame
    original_weights: dict[str, torch.Tensor]
    results: dict[str, pd.DataFrame]
    folder: Path | None = None
    confidences: np.ndarray | None = None

    def __repr__(self) -> str:
        return f"Study({self.name!r}, {len(self.table.mutants)} mutants, pool of {len(self.manifest):,})"

    @property
    def name(self) -> str:
        return self.info["settings"]["name"]

    @property
    def correlations(self) -> pd.DataFrame:
        return self.results["correlations"]

    def network(self, given: Callable[[], nn.Module] | None = None) -> Callable[[], nn.Module]:
        """A stored study never names code to run, so the user's own network has to be given again."""
        if given is None and self.info["preset"] is None:
            raise InputError(
                f"The study {self.name} has a network of your own. Name it again, as --model does."
            )
        return given or preset(**self.info["preset"]).network

    def original(self, network: Callable[[], nn.Module] | None = None) -> nn.Module:
        """The trained original. A study of your own needs its `network` factory."""
        model = build_model(self.network(network), "the network factory")
        try:
            model.load_state_dict(self.original_weights)
        except RuntimeError as error:
            raise InputError(f"That is not the network of the study {self.name}: {error}") from error
        return model.eval()

    def train_set(self, source: str | Path | ImageSet | None = None) -> ImageSet:
        """The training set, from where the study read it or from `source`. Its pixels must be the same."""
        try:
            found = load_set(source or self.info["train"]["name"])
        except InputError as error:
            raise InputError(f"The study needs its training set (assess takes --train). {error}") from error
        return self._same_as_recorded("train", found)

    def pool(self, train: ImageSet | None = None, test: str | Path | ImageSet | None = None) -> ImageSet:
        """The pool's images, row for row as in `table`. A recording makes them again from the data."""
        if self.folder and (stored := pool_path(self.folder, self.info["pool"]["key"])).exists():
            return load_set(stored)
        clean = load_set(test or self.info["test"]["name"], like=train or self.train_set())
        return rebuild_pool(
            self._same_as_recorded("test", clean), self.manifest, self.info["pool"]["digests"]
        )

    def correlate(
        self, pool: ImageSet, scorers: Mapping[str, SetFunction], resamples: int | None = None
    ) -> pd.DataFrame:
        """Score new proxies against this study's ground truth, by the selection protocol.

        A scorer takes test sets, each an array of rows of `pool`, and returns one value for each.
        """
        if len(pool) != len(self.manifest):
            raise InputError("That is not this study's pool. Get it from `study.pool()`.")
        settings = self.info["settings"]
        protocol = SelectionProtocol(
            self.table,
            pool.metadata,
            scorers,
            sets=settings["sets"],
            resamples=resamples or settings["resamples"],
            seed=settings["seed"],
            confidences=self.confidences,
        )
        return protocol.run()["correlations"]

    def to_dict(self) -> dict[str, Any]:
        info = {key: value for key, value in self.info.items() if key != "jobs"}
        results = {name: rows for name, rows in self.results.items() if "points" not in name}
        return jsonable(info | {"mutants": self.table.accounting} | results)

    def _same_as_recorded(self, split: str, images: ImageSet) -> ImageSet:
        if images.digest != self.info[split]["digest"]:
            raise InputError(
                f"The study is for other pixels. Its {split} set was {self.info[split]['edition']}, "
                f"and {images.name} is {images.edition}. Run the study again on your copy."
            )
        return images


def pool_path(folder: Path, key: str) -> Path:
    return folder / "pools" / f"{key}.npz"
