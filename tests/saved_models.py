"""Tiny models of each kind, built on the spot and saved by their own libraries."""

import numpy as np
import pandas as pd
import torch
import transformers

WORDS = ["red", "green", "blue", "one", "two", "three", "four", "five", "six"]
COLOURS = WORDS[:3]


def text_table(count, seed):
    """One text in ten names another colour than its label."""
    rng = np.random.default_rng(seed)
    labels = rng.choice(COLOURS, count)
    said = np.where(rng.random(count) < 0.1, rng.choice(COLOURS, count), labels)
    texts = [" ".join([word, *rng.choice(WORDS[3:], rng.integers(1, 12))]) for word in said]
    return pd.DataFrame({"text": texts, "label": labels})


def fit(model, batch, steps=120):
    optimiser = torch.optim.Adam(model.parameters(), 0.004)
    for _ in range(steps):
        optimiser.zero_grad()
        batch(model).backward()
        optimiser.step()
    return model.eval()


def save_text_model(folder):
    torch.manual_seed(0)
    vocabulary = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *WORDS]
    tokenizer = transformers.BertTokenizer({word: place for place, word in enumerate(vocabulary)})
    sizes = {"hidden_size": 16, "intermediate_size": 32, "num_hidden_layers": 1, "num_attention_heads": 2}
    config = transformers.BertConfig(vocab_size=len(vocabulary), id2label=dict(enumerate(COLOURS)), **sizes)
    table = text_table(120, 0)
    batch = tokenizer(table.text.tolist(), padding=True, return_tensors="pt")
    labels = torch.tensor(table.label.map(COLOURS.index).tolist())
    model = fit(transformers.BertForSequenceClassification(config), lambda m: m(**batch, labels=labels).loss)
    model.save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return model, tokenizer
