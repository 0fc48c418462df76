"""Sound files, in class folders or in a list of paths and labels."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ..errors import InputError
from ..extras import library
from ..limits import check_bytes

SUFFIXES = (".wav", ".flac", ".ogg", ".mp3")
RATE = "sample_rate"  # a column of the metadata


def is_clip_name(name: Any) -> bool:
    return str(name).strip().lower().endswith(SUFFIXES)


def clips_in(root: Path) -> pd.DataFrame:
    """The paths of the sound files in a folder of class folders, with their labels."""
    files = sorted(file.relative_to(root) for file in root.glob("*/**/*") if is_clip_name(file))
    shown = [file for file in files if not any(part.startswith((".", "__")) for part in file.parts)]
    return pd.DataFrame({"path": [f.as_posix() for f in shown], "label": [f.parts[0] for f in shown]})


def read_clips(files: list[Path]) -> tuple[list[np.ndarray], list[int]]:
    """Each as one channel of float32 samples from −1 to 1, and its sample rate."""
    soundfile, clips, rates, size = library("soundfile"), [], [], 0
    for file in files:
        try:
            with soundfile.SoundFile(file) as sound:
                check_bytes(f"The clips up to {file}", size := size + 4 * sound.frames * sound.channels)
                clips.append(sound.read(dtype="float32", always_2d=True).mean(axis=1))
                rates.append(sound.samplerate)
        except soundfile.SoundFileError as error:
            raise InputError(f"{file} cannot be read as sound: {error}") from error
        if not len(clips[-1]):
            raise InputError(f"{file} holds no sound.")
    return clips, rates
