"""The preprocessing that is served: from clips to a coarse spectrogram of each."""

import numpy as np
from scipy.signal import spectrogram

BANDS, STEPS = 16, 8


def bands(clips: list[np.ndarray]) -> np.ndarray:
    return np.array([_bands(clip / (clip.std() + 1e-9)) for clip in clips], np.float32)


def bands_at_any_level(clips: list[np.ndarray]) -> np.ndarray:
    """The mistake: a clip's loudness is left in."""
    return np.array([_bands(10 * clip) for clip in clips], np.float32)


def _bands(clip: np.ndarray) -> np.ndarray:
    power = spectrogram(np.pad(clip, (0, max(0, 1200 - len(clip)))), nperseg=128, noverlap=64)[2][:64]
    steps = [part.mean(axis=1) for part in np.array_split(power, STEPS, axis=1)]
    return np.log(np.reshape(steps, (STEPS, BANDS, -1)).mean(axis=2) + 0.05).ravel()
