"""Versioned, checksummed safetensors files: the container of all weights and tables that we store."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import safetensors.torch
import torch
from safetensors import SafetensorError, safe_open

from .errors import DamagedFileError
from .files import check_format
from .hashing import digest


@dataclass(frozen=True)
class TensorFormat:
    name: str
    version: int

    def encode(self, tensors: Mapping[str, torch.Tensor], info: Mapping[str, Any]) -> bytes:
        # safetensors refuses strided tensors and tied weights, so each gets memory of its own.
        owned = {
            name: tensor.detach().cpu().clone(memory_format=torch.contiguous_format)
            for name, tensor in tensors.items()
        }
        header = {"format": self.name, "version": self.version, "checksum": checksum(owned), "info": info}
        return safetensors.torch.save(owned, {"adequacy": json.dumps(header)})

    def read(self, path: Path) -> tuple[dict[str, torch.Tensor], dict[str, Any]]:
        """Return the tensors and the `info` that they were encoded with."""
        try:
            with safe_open(path, "pt") as file:
                header = json.loads((file.metadata() or {})["adequacy"])
                tensors = {name: file.get_tensor(name).clone() for name in file.keys()}  # noqa: SIM118
        except (SafetensorError, KeyError, json.JSONDecodeError) as error:
            raise DamagedFileError(f"{path} is damaged, or adequacy did not write it.") from error
        check_format(path, header, self.name, self.version)
        if header["checksum"] != checksum(tensors):
            raise DamagedFileError(f"{path} is damaged: its content does not match its checksum.")
        return tensors, header["info"]


def checksum(tensors: Mapping[str, torch.Tensor]) -> str:
    return digest(
        [
            (name, str(tensor.dtype), tensor.shape, digest(tensor.reshape(-1).view(torch.uint8).numpy()))
            for name, tensor in sorted(tensors.items())
        ]
    )
