"""`assess` with every proxy and an empty cache, against plain batched inference over the same inputs.

python benchmarks/pretrained.py flowers FOLDER
python benchmarks/pretrained.py banking77 FOLDER

FOLDER is the model that the example of that name saves. Both sides run on one thread, in CPU time.
"""

import os
import sys
import tempfile
import time

import numpy as np
import timm
import torch
from PIL import Image
from transformers import AutoModelForSequenceClassification, AutoTokenizer

from adequacy import assess
from adequacy.data import InputSet, open_set


def pictures(folder: str, inputs: InputSet) -> np.ndarray:
    model = timm.create_model(f"local-dir:{folder}", pretrained=True).eval()
    ready = timm.data.create_transform(**timm.data.resolve_model_data_config(model))
    batches = np.array_split(np.arange(len(inputs)), len(inputs) // 32)
    decoded = ([ready(Image.fromarray(each).convert("RGB")) for each, _ in inputs.read(b)] for b in batches)
    return np.concatenate([model(torch.stack(batch)).argmax(1) for batch in decoded])


def texts(folder: str, inputs: InputSet) -> np.ndarray:
    model, tokenizer = (
        AutoModelForSequenceClassification.from_pretrained(folder),
        AutoTokenizer.from_pretrained(folder),
    )
    order = np.argsort([len(text) for text in inputs.inputs])
    batches = ([inputs.inputs[row] for row in rows] for rows in np.array_split(order, len(order) // 64))
    tokens = (tokenizer(batch, padding=True, return_tensors="pt") for batch in batches)
    return np.concatenate([model(**batch).logits.argmax(1) for batch in tokens])[order.argsort()]


torch.set_num_threads(1)
name, folder = sys.argv[1:]
train, test = (open_set(f"{name}:{split}") for split in ("train", "test"))
start = time.process_time()
with torch.inference_mode():
    answers = [(pictures if name == "flowers" else texts)(folder, each) for each in (train, test)]
plain = time.process_time() - start
with tempfile.TemporaryDirectory() as cache:
    os.environ["ADEQUACY_CACHE"], start = cache, time.process_time()
    (found,) = assess(folder, train, test, corruptions=False).sets
    ours = time.process_time() - start
print(f"Plain inference: {plain:.1f} s, {np.mean(answers[1] == test.labels):.2%} right")
print(f"assess: {ours:.1f} s, {found.accuracy:.2%} right, {ours / plain:.2f} times as long")
