"""The gate on real data: Adult with fairness, MiniLM retrieval over BANKING77, and spoken digits by speaker.

python benchmarks/real_gates.py OUT RECORDINGS

RECORDINGS is the folder of the Free Spoken Digit Dataset's files, DIGIT_SPEAKER_TAKE.wav. The limits are ones
that a team might start from. They were not fitted to these models.
"""

import runpy
import shutil
import sys
from pathlib import Path

import pandas as pd
import soundfile
from skl2onnx import to_onnx
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.ensemble import GradientBoostingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

from adequacy.data import open_set
from adequacy.gate import run_gate

SPEECH = Path(__file__).parents[1] / "examples/gate/speech"
ADULT = """
test = "adult:test"
artifact = { onnx = "adult.onnx", returns = "probabilities" }
fairness = { columns = ["sex", "race"], positive_class = ">50K", max_parity_gap = 0.1, max_odds_gap = 0.1 }
[relations.raise]
version = 1
columns = ["education_num"]
amount = 1
of_class = ">50K"
max_fall = 0.01
min_share = 0.99
[relations.noise]
version = 1
columns = ["hours_per_week"]
amount = 0.1
max_distance = 0.05
min_share = 0.95
"""
SEARCH = """
from functools import cache
import numpy as np
from adequacy.models.embeddings import Embedding

embedding = Embedding("auto", "text")
index = cache(lambda texts: embedding.vectors(texts))

def search(questions, documents):
    known = index(tuple(documents["text"]))
    scores = embedding.vectors(questions) @ (known / np.linalg.norm(known, axis=1, keepdims=True)).T
    return documents["id"].to_numpy()[np.argsort(-scores)[:, :10]].tolist()
"""
RETRIEVAL = """
test = "questions.csv"
artifact.function = "search.py:search"
retrieval = { k = 5, documents = "documents.csv" }
slices.min_accuracy = 0.8
[relations]
case = { version = 1, min_overlap = 1, min_share = 0.95 }
typos = { version = 1, min_overlap = 0.6, min_share = 0.9 }
reorder_documents = { version = 1, max_rank_shift = 1, min_share = 0.99 }
same_intent = { version = 1, pairs = "pairs.csv", min_overlap = 0.6, min_share = 0.8 }
"""


def adult(out: Path) -> str:
    train = open_set("adult:train")
    rows = train.inputs.astype(dict.fromkeys(train.inputs.select_dtypes("number"), "float32"))
    words = OneHotEncoder(handle_unknown="ignore"), make_column_selector(dtype_exclude="number")
    model = make_pipeline(
        make_column_transformer(words, remainder="passthrough"), GradientBoostingClassifier()
    )
    model.fit(rows, [train.class_name(label) for label in train.labels])
    (out / "adult.onnx").write_bytes(to_onnx(model, rows[:1]).SerializeToString())
    return ADULT


def retrieval(out: Path) -> str:
    """Each intent is a document: its name, and three of its training questions."""
    train, test = (
        pd.DataFrame({"text": each.inputs, "id": [each.class_name(label) for label in each.labels]})
        for each in (open_set("banking77:train"), open_set("banking77:test"))
    )
    documents = train.groupby("id")["text"].agg(lambda texts: " ".join(texts[:3]))
    (documents.index.str.replace("_", " ") + ". " + documents).rename("text").to_csv(out / "documents.csv")
    (asked := test.groupby("id").head(10)).set_axis(["question", "relevant"], axis=1).to_csv(
        out / "questions.csv", index=False
    )
    pairs = pd.DataFrame(asked["text"].to_numpy().reshape(-1, 2), columns=["question", "paraphrase"])
    pairs.to_csv(out / "pairs.csv", index=False)
    (out / "search.py").write_text(SEARCH)
    return RETRIEVAL


def speech(out: Path) -> str:
    """The example's preprocessing and limits. The last two speakers are the test set."""
    files = sorted(Path(sys.argv[2]).resolve().glob("*.wav"))
    clips = pd.DataFrame(
        [(file, *file.stem.split("_")[:2]) for file in files], columns=["path", "label", "speaker"]
    )
    tested = clips["speaker"].isin(sorted(set(clips["speaker"]))[-2:])
    clips[tested].to_csv(out / "test.csv", index=False)
    bands = runpy.run_path(str(shutil.copy(SPEECH / "serve.py", out)))["bands"]
    features = bands([soundfile.read(file)[0] for file in clips["path"][~tested]])
    model = LogisticRegression(max_iter=1000).fit(features, clips["label"][~tested].astype(int))
    (out / "commands.onnx").write_bytes(to_onnx(model, features[:1]).SerializeToString())
    return (SPEECH / "gate.toml").read_text() + '[slices]\ncolumns = ["speaker"]\nmin_accuracy = 0.8\n'


for prepare in (adult, retrieval, speech):
    (folder := Path(sys.argv[1], prepare.__name__)).mkdir(parents=True, exist_ok=True)
    (folder / "gate.toml").write_text(prepare(folder))
    result = run_gate(folder / "gate.toml", save_baseline=prepare is speech)
    print(f"{prepare.__name__}, in {result.seconds:.0f} s")
    for check in result.checks:
        print(f"  {'passed' if check.passed else 'FAILED'} {check.name}: {check.message}")
