"""A finished study: its ground truth and its results, with no image in it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from ..data import ImageSet, InputError, InputSet, load_set
from ..data.json_values import jsonable
from ..mutation import PredictionTable
from .drawing import SCOPES
from .recommendation import action
from .selection_protocol import SelectionProtocol, SetFunction

if TYPE_CHECKING:  # a report needs no torch, so the methods that do need it import it themselves
    import torch

    from ..models import Preprocessing
    from ..models.predictor import Predictor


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
    weights_file: bytes  # the original's, in the safetensors format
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

    @property
    def original_weights(self) -> "dict[str, torch.Tensor]":
        import safetensors.torch

        return safetensors.torch.load(self.weights_file)

    def network(self, given: Callable[[], Any] | None = None) -> Callable[[], Any]:
        """A stored study never names code to run, so the user's own network has to be given again."""
        from ..models import FineTuning
        from .presets import preset

        if given is None and (pretrained := self.info["settings"].get("pretrained")):
            return FineTuning(pretrained["name"], tuple(pretrained["layers"]), pretrained["classes"])
        if given is None and self.info["preset"] is None:
            raise InputError(
                f"The study {self.name} has a network of your own. Name it again, as --model does."
            )
        return given or preset(**self.info["preset"]).network

    def preprocessing(self) -> "Preprocessing":
        """What the study's models need done to an input, whether it is as stored or from `pool`."""
        from ..models.preprocessing import PLAIN
        from ..models.pretrained import load_backbone
        from .sets import sizing

        settings = self.info["settings"]
        steps = load_backbone(settings["pretrained"]["name"]).steps if settings.get("pretrained") else PLAIN
        steps = steps.overridden_by(sizing(settings))
        return replace(steps, mean=settings.get("mean") or steps.mean, std=settings.get("std") or steps.std)

    def served_alike(self, predictor: "Predictor") -> "Predictor":
        """Return a model of the study's kind with the study's preprocessing, unless it has its own."""
        from ..models.preprocessing import PLAIN

        steps = self.preprocessing()
        if predictor.form == "estimator":
            steps = replace(predictor.preprocessing, size=steps.size, resize=steps.resize)
        elif predictor.preprocessing != PLAIN:
            return predictor
        return replace(predictor, preprocessing=steps)

    def original(self, network: Callable[[], Any] | None = None, train: InputSet | None = None) -> Any:
        """The trained original. A study of your own needs its `network` factory.

        An estimator is never stored, so it is fitted again from its seed, on the training set.
        """
        from ..models.loading import as_module, build_model
        from ..models.predictor import Predictor
        from ..mutation.estimators import fit_seeded
        from ..mutation.instances import load_kept
        from .packed_weights import unpacked

        factory = self.network(network)
        if self.info.get("kind") == "estimator":
            return fit_seeded(factory(), train or self.train_set(), self.info["jobs"][0]["seed"])
        model = build_model(factory, "the network factory")
        try:
            load_kept(model, factory, unpacked(self.original_weights, model.state_dict()))
        except RuntimeError as error:
            raise InputError(f"That is not the network of the study {self.name}: {error}") from error
        return as_module(Predictor(model, self.preprocessing()))

    def train_set(self, source: Any = None) -> Any:
        """The training set, from where the study read it or from `source`. Its inputs must be the same."""
        from .sets import read_set

        try:
            found = read_set(source or self.info["train"]["name"], self.info["settings"])
        except InputError as error:
            raise InputError(f"The study needs its training set (assess takes --train). {error}") from error
        return self._same_as_recorded("train", found)

    def pool(self, train: InputSet | None = None, test: Any = None) -> Any:
        """The pool's inputs, row for row as in `table`. A recording makes them again from the data."""
        from .pool import clean_pool, rebuild_pool
        from .sets import read_set

        if self.folder and (stored := pool_path(self.folder, self.info["pool"]["key"])).exists():
            return load_set(stored)
        clean = read_set(test or self.info["test"]["name"], self.info["settings"], train or self.train_set())
        if not isinstance(clean := self._same_as_recorded("test", clean), ImageSet):
            return clean_pool(clean)
        return rebuild_pool(clean, self.manifest, self.info["pool"]["digests"])

    def correlate(
        self,
        pool: InputSet,
        scorers: Mapping[str, SetFunction],
        resamples: int | None = None,
        scope: str | Sequence[str] | None = None,
    ) -> pd.DataFrame:
        """Score new proxies against this study's ground truth, by the selection protocol.

        A scorer takes test sets, each an array of rows of `pool`, and returns one value for each.
        `scope` names the only scope, or scopes, to score.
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
        return protocol.run([scope] if isinstance(scope, str) else scope or SCOPES)["correlations"]

    def to_dict(self) -> dict[str, Any]:
        info = {key: value for key, value in self.info.items() if key != "jobs"}
        results = {name: rows for name, rows in self.results.items() if "points" not in name}
        found = action(self.results)
        return jsonable(info | {"mutants": self.table.accounting, "action": found and vars(found)} | results)

    def _same_as_recorded(self, split: str, images: InputSet) -> InputSet:
        if images.digest != self.info[split]["digest"]:
            raise InputError(
                f"The study is for other {'pixels' if images.kind == 'image' else 'inputs'}. "
                f"Its {split} set was {self.info[split]['edition']}, "
                f"and {images.name} is {images.edition}. Get that copy, or run the study again on yours."
            )
        return images


def pool_path(folder: Path, key: str) -> Path:
    return folder / "pools" / f"{key}.npz"
