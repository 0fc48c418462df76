"""The built-in networks. Each takes pixel / 255."""

from collections import OrderedDict
from itertools import chain

import torch
from torch import Tensor, nn
from torch.nn import functional


def lenet5(classes: int = 10) -> nn.Module:
    """Build a LeNet-5 with ReLU and max pooling, for 28×28 grey images.

    Parameters
    ----------
    classes
        The number of outputs.

    Examples
    --------
    >>> import torch
    >>> lenet5()(torch.zeros(2, 1, 28, 28)).shape
    torch.Size([2, 10])
    """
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
    """Build a very small network, with one convolution and two dense layers, for 28×28 grey images.

    Parameters
    ----------
    classes
        The number of outputs.

    Examples
    --------
    >>> import torch
    >>> tiny_convnet()(torch.zeros(2, 1, 28, 28)).shape
    torch.Size([2, 10])
    """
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


def convnet(classes: int = 10, width: int = 16, depth: int = 1, standardise: bool = False) -> nn.Module:
    """Build three stages of convolutions with batch norm and two dense layers, for 32×32 RGB images.

    Parameters
    ----------
    classes
        The number of outputs.
    width, depth
        The channels of the first stage, and the convolutions in each. Each stage halves the size.
    standardise
        Give every image zero mean and unit variance first, which helps with photographs taken in very
        different light.

    Examples
    --------
    >>> import torch
    >>> convnet(43)(torch.zeros(2, 3, 32, 32)).shape
    torch.Size([2, 43])
    """
    layers: dict[str, nn.Module] = {"standardise": Standardise()} if standardise else {}
    channels = 3
    for index in range(3 * depth):
        stage, halves = index // depth + 1, index % depth == 0
        kernel = 4 if index == 0 else 3
        layers[f"conv{index + 1}"] = nn.Conv2d(channels, stage * width, kernel, 1 + halves, 1, bias=False)
        channels = stage * width
        layers[f"norm{index + 1}"] = nn.BatchNorm2d(channels)
        layers[f"relu{index + 1}"] = nn.ReLU(inplace=True)
    head = OrderedDict(
        flatten=nn.Flatten(),
        fc1=nn.Linear(channels * 4 * 4, 6 * width),
        relu=nn.ReLU(inplace=True),
        dropout=nn.Dropout(0.1),
        fc2=nn.Linear(6 * width, classes),
    )
    return nn.Sequential(OrderedDict(**layers, **head))


class Standardise(nn.Module):
    def forward(self, images: Tensor) -> Tensor:
        centred = images - images.mean((1, 2, 3), keepdim=True)
        return centred / (centred.square().mean((1, 2, 3), keepdim=True).sqrt() + 0.02)


def paper_lenet5() -> nn.Module:
    """The LSCD paper's LeNet-5, with average pooling and a dropout that only its mutants switch on."""
    layers = OrderedDict(lenet5().named_children()) | {"pool1": nn.AvgPool2d(2), "pool2": nn.AvgPool2d(2)}
    last = layers.pop("fc3")
    return nn.Sequential(OrderedDict(**layers, dropout=nn.Dropout(0), fc3=last))


def paper_convnet(classes: int = 43) -> nn.Module:
    """The LSCD paper's network for GTSRB: a spatial transformer, three convolutions and two dense layers."""
    stages = [
        (
            nn.Conv2d(before, after, kernel),
            nn.LeakyReLU(),
            nn.MaxPool2d(2),
            nn.BatchNorm2d(after),
            nn.Dropout2d(),
        )
        for before, after, kernel in ((3, 100, 5), (100, 150, 3), (150, 250, 3))
    ]
    head = nn.Flatten(), nn.Linear(1000, 350), nn.ReLU(), nn.Dropout(), nn.Linear(350, classes)
    return nn.Sequential(Standardise(), SpatialTransformer(), *chain(*stages), *head)


class SpatialTransformer(nn.Module):
    """Learns an affine map that straightens each 32×32 image. Jaderberg and others, NeurIPS 2015."""

    def __init__(self) -> None:
        super().__init__()
        self.locate = nn.Sequential(
            *(
                nn.Conv2d(3, 8, 7),
                nn.MaxPool2d(2),
                nn.ReLU(),
                nn.Conv2d(8, 10, 5),
                nn.MaxPool2d(2),
                nn.ReLU(),
            ),
            *(nn.Flatten(), nn.Linear(160, 32), nn.ReLU(), last := nn.Linear(32, 6)),
        )
        last.load_state_dict({"weight": torch.zeros(6, 32), "bias": torch.eye(2, 3).flatten()})

    def forward(self, images: Tensor) -> Tensor:
        grid = functional.affine_grid(
            self.locate(images).view(-1, 2, 3), [*images.shape], align_corners=False
        )
        return functional.grid_sample(images, grid, align_corners=False)
