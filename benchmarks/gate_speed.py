"""The gate with its default checks on a text model, beside one plain pass over the texts, sorted by length.

python benchmarks/gate_speed.py TEXTS.csv [ROUNDS]

The table has the columns `text` and `category`, as BANKING77 has. The model is MiniLM with an untrained head,
which fails the check against chance and takes as long as a trained one. Both times include loading,
and a short plain pass warms up first. Each round times one of each.
"""

import sys
import tempfile
import time
from pathlib import Path

import pandas as pd
import torch
from transformers import AutoModelForSequenceClassification, AutoTokenizer

from adequacy.gate import run_gate

NAME = "sentence-transformers/all-MiniLM-L6-v2"
table = Path(sys.argv[1]).resolve()
rows = pd.read_csv(table)


def plain_pass(folder: Path, texts: list[str]) -> None:
    model = AutoModelForSequenceClassification.from_pretrained(folder)
    tokenizer, texts = AutoTokenizer.from_pretrained(folder), sorted(texts, key=len)
    with torch.no_grad():
        for start in range(0, len(texts), 64):
            model(**tokenizer(texts[start : start + 64], padding=True, return_tensors="pt"))


with tempfile.TemporaryDirectory() as name:
    folder, classes = Path(name), dict(enumerate(sorted(set(rows["category"]))))
    AutoModelForSequenceClassification.from_pretrained(NAME, id2label=classes).save_pretrained(
        folder / "model"
    )
    AutoTokenizer.from_pretrained(NAME).save_pretrained(folder / "model")
    (folder / "gate.toml").write_text(f"test = '{table}'\nartifact.model = 'model'")
    plain_pass(folder / "model", list(rows["text"][:64]))
    for _ in range(int(sys.argv[2]) if sys.argv[2:] else 3):
        start = time.process_time()
        plain_pass(folder / "model", list(rows["text"]))
        middle = time.process_time()
        result = run_gate(folder / "gate.toml")
        plain, gate = middle - start, time.process_time() - middle
        print(f"{len(rows):,} texts: {gate:.1f} CPU s against {plain:.1f}, so {gate / plain:.2f} times.")
    print(result.checks[-1].message)
