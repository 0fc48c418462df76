"""The built-in networks. Each takes pixel / 255."""

from collections import OrderedDict

from torch import nn


def lenet5(classes: int = 10) -> nn.Module:
    """LeNet-5 with ReLU and max pooling, for 28×28 grey images."""
    return nn.Sequential(
        OrderedDict(
            conv1=nn.Conv2d(1, 6, 5),
            relu1=nn.ReLU(inplace=True),
            pool1=nn.MaxPool2d(2),
            conv2=nn.Conv2d(6, 16, 5),
            relu2=nn.ReLU(inplace=True),
            pool2=nn.MaxPool2d(2),
            flatten=nn.Flatten(),
            fc1=nn.Linear(256, 120),
            relu3=nn.ReLU(inplace=True),
            fc2=nn.Linear(120, 84),
            relu4=nn.ReLU(inplace=True),
            fc3=nn.Linear(84, classes),
        )
    )


def tiny_convnet(classes: int = 10) -> nn.Module:
    """One strided convolution and two dense layers, for 28×28 grey images: trains in a fraction of a second."""
    return nn.Sequential(
        OrderedDict(
            conv=nn.Conv2d(1, 16, 7, stride=4, bias=False),
            norm=nn.BatchNorm2d(16),
            relu1=nn.ReLU(),
            flatten=nn.Flatten(),
            fc1=nn.Linear(16 * 6 * 6, 48),
            relu2=nn.ReLU(),
            dropout=nn.Dropout(0.1),
            fc2=nn.Linear(48, classes),
        )
    )
