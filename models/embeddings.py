"""A pretrained model as a second opinion on pictures or texts. It is downloaded only when asked for."""

from collections.abc import Sequence
from functools import cached_property
from itertools import islice
from typing import Any

import numpy as np
import torch
from torch.nn import functional as F

from ..data import InputError, InputSet
from ..data.cache import cached_arrays
from ..data.copies import fingerprints
from ..data.extras import library
from ..data.hashing import digest
from ..data.pictures import fit_picture
from ..data.progress import progress_bar
from ..data.tensor_files import checksum
from .devices import pick_device

DEFAULTS = {"image": "facebook/dinov2-small", "text": "sentence-transformers/all-MiniLM-L6-v2"}
VERSION = 1  # part of the cache key: raise it when the preparation or the pooling changes
BATCH, CHUNK = 16, 128  # a chunk is cached as one file, so an interrupted run goes on where it stopped
SMALL_SIDE, FULL_SIDE = 168, 224  # a small picture gains less from the full size, which takes twice as long
ANY_SIZE = ("dinov2", "resnet")
IMAGENET_MEAN, IMAGENET_STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
MOST_TOKENS = 256


class Embedding:
    """Turns pictures or texts into vectors. `name` is a Hugging Face model, a folder, or "auto"."""

    def __init__(self, name: str, kind: str, device: Any = None) -> None:
        if kind not in DEFAULTS:
            raise InputError(f"An embedding needs pictures or texts as they are stored, not {kind}s.")
        self.name, self.kind = DEFAULTS[kind] if name == "auto" else str(name), kind
        self._device = pick_device(device)
        transformers = library("transformers", "hub")
        transformers.logging.disable_progress_bar()
        preparer = transformers.AutoTokenizer if kind == "text" else transformers.AutoImageProcessor
        try:
            model = transformers.AutoModel.from_pretrained(self.name, trust_remote_code=False)
            if (model.main_input_name == "pixel_values") != (kind == "image"):
                raise ValueError(f"It is not a model for {kind}s.")
            self._preparer = preparer.from_pretrained(self.name, trust_remote_code=False)
        except (OSError, ValueError) as error:
            raise InputError(
                f"The embedding {self.name} could not be loaded. {str(error).splitlines()[0]} "
                "Name a model of the Hugging Face Hub, a folder that holds one, or auto."
            ) from error
        has_bfloat16 = getattr(torch.cpu, "_is_avx512_bf16_supported", bool)()
        self._dtype = torch.bfloat16 if has_bfloat16 and self._device.type == "cpu" else torch.float32
        self._model = model.eval().to(self._device, self._dtype)

    @cached_property
    def identity(self) -> str:
        """A hash of all that the vectors depend on, apart from the inputs."""
        return digest(VERSION, self.name, checksum({k: v.cpu() for k, v in self._model.state_dict().items()}))

    def __call__(self, inputs: InputSet, rows: np.ndarray | None = None) -> np.ndarray:
        """Return a vector for each input, or for these rows, from the cache where it has them."""
        count, parts = inputs.count if rows is None else len(rows), []
        stream = (each for each, _ in inputs.read(rows))
        with progress_bar(f"Embedding {inputs.name}", count or 0) as progress:
            while chunk := list(islice(stream, CHUNK)):
                parts.append(self._cached(chunk))
                progress.update(len(chunk))
        return np.concatenate(parts)

    def _cached(self, chunk: list[Any]) -> np.ndarray:
        key = digest(self.identity, fingerprints(chunk))
        return cached_arrays("embeddings", key, lambda: {"vectors": self.vectors(chunk)})["vectors"]

    @torch.no_grad()
    def vectors(self, inputs: Sequence[Any] | np.ndarray) -> np.ndarray:
        """Return a vector for each picture or text, without the cache."""
        # Texts of like length need little padding, and pictures of one side can be stacked.
        sizes = np.array([len(each) if self.kind == "text" else self._side(each) for each in inputs])
        order = np.argsort(sizes, kind="stable")
        runs = [order] if self.kind == "text" else np.split(order, np.flatnonzero(np.diff(sizes[order])) + 1)
        embed = self._of_texts if self.kind == "text" else self._of_pictures
        batches = [run[start : start + BATCH] for run in runs for start in range(0, len(run), BATCH)]
        vectors = torch.cat([embed([inputs[row] for row in rows]).float().cpu() for rows in batches])
        return vectors.numpy()[np.argsort(order)]

    def _of_texts(self, texts: list[Any]) -> torch.Tensor:
        longest = min(MOST_TOKENS, getattr(self._model.config, "max_position_embeddings", MOST_TOKENS))
        tokens = self._preparer(texts, padding=True, truncation=True, max_length=longest, return_tensors="pt")
        states = self._model(**tokens.to(self._device)).last_hidden_state.float()
        present = tokens["attention_mask"][..., None]
        return (states * present).sum(1) / present.sum(1).clamp(min=1)

    def _side(self, picture: np.ndarray) -> int:
        config = self._model.config
        if config.model_type not in ANY_SIZE:
            return getattr(config, "image_size", FULL_SIDE)
        return SMALL_SIDE if min(picture.shape[:2]) <= SMALL_SIDE else FULL_SIDE

    def _of_pictures(self, pictures: list[np.ndarray]) -> torch.Tensor:
        """The whole picture is shown, since a crop could cut off what its label names."""
        side, squares = self._side(pictures[0]), []
        for picture in pictures:
            pixels = torch.tensor(fit_picture(picture, (*picture.shape[:2], 3))).permute(2, 0, 1)[None]
            squares.append(F.interpolate(pixels / 255, (side, side), mode="bilinear", antialias=True))
        mean, std = (
            torch.tensor(getattr(self._preparer, name, None) or usual)[:, None, None]
            for name, usual in (("image_mean", IMAGENET_MEAN), ("image_std", IMAGENET_STD))
        )
        outputs = self._model(((torch.cat(squares) - mean) / std).to(self._device, self._dtype))
        states = outputs.last_hidden_state
        return states[:, 0] if states.ndim == 3 else states.mean((2, 3))  # the class token, or a mean map
