"""Fit a new head on a pretrained ResNet-18, save it as timm does, and assess its test set.

python examples/flowers.py FLOWERS.parquet OUT

The file holds TensorFlow's flower photos, with a column `photographer`. It needs the `hub` extra.
"""

import sys

import timm
import torch
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GroupShuffleSplit

from adequacy import assess
from adequacy.data import open_set
from adequacy.models import Tracer

NAME, photos, out = "timm/resnet18.a1_in1k", open_set(sys.argv[1]), sys.argv[2]
splitter = GroupShuffleSplit(test_size=0.3, random_state=0)
train, test = map(photos.take, next(splitter.split(photos.labels, groups=photos.metadata["photographer"])))

head = LogisticRegression(max_iter=1000).fit(Tracer(NAME, layers=[])(train).features, train.labels)
model = timm.create_model(f"hf-hub:{NAME}", pretrained=True, num_classes=len(head.classes_))
model.fc.load_state_dict({"weight": torch.tensor(head.coef_), "bias": torch.tensor(head.intercept_)})
timm.models.save_for_hf(model, out, {"label_names": photos.class_names}, safe_serialization=True)

print(assess(out, train, test, groups="photographer", corruptions=False))
