"""Networks from pixels to features. Features are taken before their ReLU."""

from collections.abc import Collection, Sequence
from itertools import pairwise

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from styleops.colour import normalised
from styleops.layers import Conv, Patches

# About the inverse of the spread of VGG's middle features.
FEATURE_SCALE = 0.2


class Vgg(nn.Module):
    """The convolutions of VGG-16 or VGG-19, from weights keyed like `relu3_3.weight`."""

    def __init__(self, weights: dict[str, Tensor]) -> None:
        super().__init__()
        names = sorted({key.partition(".")[0] for key in weights})
        with torch.device("meta"):
            shapes = {name: weights[f"{name}.weight"].shape for name in names}
            self.layers = nn.ModuleDict({name: Conv(s[1], s[0]) for name, s in shapes.items()})
        self.layers.load_state_dict(weights, assign=True)
        self.requires_grad_(False)

    def taps(self, pixels: Tensor, names: Collection[str]) -> dict[str, Tensor]:
        """The features at each named layer."""
        maps, found = normalised(pixels), {}
        for name, conv in self.layers.items():
            if name.endswith("_1") and name != "relu1_1":
                maps = F.max_pool2d(maps, 2)
            maps = conv(maps)
            if name in names:
                found[name] = maps
                if len(found) == len(set(names)):
                    return found
            maps = F.relu(maps, inplace=name not in names)
        raise KeyError(f"the encoder lacks one of {sorted(names)}")

    def forward(self, pixels: Tensor) -> Tensor:
        last = list(self.layers)[-1]
        return self.taps(pixels, [last])[last]


class Student(nn.Module):
    """A small network that predicts one VGG layer. It halves the size `halvings` times first."""

    def __init__(self, widths: Sequence[int], halvings: int, channels: int) -> None:
        super().__init__()
        self.layers = nn.ModuleList(
            Patches(inputs, outputs, 2) if index < halvings else Conv(inputs, outputs)
            for index, (inputs, outputs) in enumerate(pairwise([3, *widths]))
        )
        self.head = nn.Conv2d(widths[-1], channels, 1)
        for layer in self.layers.children():
            nn.init.kaiming_normal_(layer.get_parameter("weight"), nonlinearity="relu")

    def forward(self, pixels: Tensor) -> Tensor:
        maps = normalised(pixels)
        for layer in self.layers:
            maps = layer(maps).relu_()
        return self.head(maps) / FEATURE_SCALE
