"""Compare two language models by their loss per token, on a file with one text in each line.

python examples/language_models.py openai-community/gpt2 distilbert/distilgpt2 TEXTS

The two must share a tokenizer.
"""

import sys
from pathlib import Path

import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

from adequacy import compare

old, new, path = sys.argv[1:]
tokenizer = AutoTokenizer.from_pretrained(old)
texts = [
    tokenizer(line, return_tensors="pt", truncation=True) for line in Path(path).read_text().splitlines()
]
texts = [text.input_ids for text in texts if text.input_ids.shape[1] > 1]


@torch.no_grad()
def losses(name: str) -> list[float]:
    model = AutoModelForCausalLM.from_pretrained(name)
    return [model(tokens, labels=tokens).loss.item() for tokens in texts]


predicted = [tokens.shape[1] - 1 for tokens in texts]
found = compare(None, losses(old), losses(new), metric="score", weights=predicted, lower_is_better=True)
print(found)
