import timm
from torch import nn


def build(pretrained: bool = False) -> nn.Module:
    return timm.create_model("resnet18.a1_in1k", pretrained=pretrained, num_classes=10)
