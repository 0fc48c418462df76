"""python examples/gate/speech/prepare.py DIR

Makes up four whistled commands, trains a model on them, and writes good.toml and bad.toml. The bad one's
preprocessing no longer evens out the loudness, which its test clips do not show.
"""

import shutil
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import soundfile
from serve import bands
from skl2onnx import to_onnx
from sklearn.linear_model import LogisticRegression

from adequacy.gate import run_gate

RATE = 8000
PITCHES = {
    "up": (500, 1000, 1600),
    "down": (1600, 1000, 500),
    "stop": (900, 900, 900),
    "go": (600, 1500, 600),
}


def spoken(speakers: range, takes: int, rng: np.random.Generator) -> pd.DataFrame:
    rows = []
    for speaker in speakers:
        voice = rng.uniform(0.85, 1.2)
        for label in [*PITCHES] * takes:
            times = np.linspace(0, 2, rng.integers(3000, 4500))
            pitch = voice * np.interp(times, range(3), PITCHES[label] * rng.uniform(0.9, 1.1, 3))
            wave = np.sin(2 * np.pi * pitch.cumsum() / RATE) + 0.3 * rng.standard_normal(len(times))
            rows.append((0.12 * wave, label, f"speaker {speaker}"))
    return pd.DataFrame(rows, columns=["clip", "label", "speaker"])


def main(folder: Path) -> None:
    (folder / "clips").mkdir(parents=True, exist_ok=True)
    rng = np.random.default_rng(0)
    train, test = spoken(range(12), 6, rng), spoken(range(12, 16), 10, rng)
    test["path"] = [f"clips/{row}.wav" for row in test.index]
    for path, clip in zip(test["path"], test.pop("clip"), strict=True):
        soundfile.write(folder / path, clip, RATE)
    test.to_csv(folder / "test.csv", index=False)
    features = bands(list(train["clip"]))
    model = LogisticRegression(max_iter=500).fit(features, train["label"].to_numpy(str))
    (folder / "commands.onnx").write_bytes(to_onnx(model, features[:1]).SerializeToString())
    shutil.copy(Path(__file__).with_name("serve.py"), folder)
    text = Path(__file__).with_name("gate.toml").read_text()
    (folder / "good.toml").write_text(text)
    (folder / "bad.toml").write_text(text.replace(":bands", ":bands_at_any_level"))
    if not run_gate(folder / "good.toml", save_baseline=True).passed:
        sys.exit(f"The production model failed its own gate. See: adequacy gate {folder / 'good.toml'}")
    print(f"Now run: adequacy gate {folder / 'good.toml'}")


if __name__ == "__main__":
    main(Path(sys.argv[1])) if len(sys.argv) == 2 else sys.exit(__doc__)
