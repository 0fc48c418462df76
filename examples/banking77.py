"""Fine-tune a MiniLM on BANKING77, save it as transformers does, and assess its test set.

python examples/banking77.py TRAIN.csv TEST.csv OUT

It needs the `hub` extra, and trains for a few minutes on a CPU.
"""

import sys

import torch
from transformers import AutoModelForSequenceClassification, AutoTokenizer

from adequacy import assess
from adequacy.data import open_set

NAME, (train_file, test_file, out) = "sentence-transformers/all-MiniLM-L6-v2", sys.argv[1:]
torch.manual_seed(0)
train, tokenizer = open_set(train_file), AutoTokenizer.from_pretrained(NAME)
model = AutoModelForSequenceClassification.from_pretrained(NAME, id2label=dict(enumerate(train.class_names)))

groups = [{"params": model.bert.encoder.parameters(), "lr": 1e-4}, {"params": model.classifier.parameters()}]
optimiser = torch.optim.AdamW(groups, lr=1e-2)
for rows in torch.randperm(len(train)).split(32):
    texts = tokenizer([train.inputs[row] for row in rows], padding=True, return_tensors="pt")
    model.train()(**texts, labels=torch.tensor(train.labels[rows])).loss.backward()
    optimiser.step()
    model.zero_grad()
model.save_pretrained(out)
tokenizer.save_pretrained(out)

print(assess(out, train_file, test_file))
