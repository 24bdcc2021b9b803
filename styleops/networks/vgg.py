"""The papers' encoder, which is also the loss network. Features are taken before their ReLU."""

from collections.abc import Collection, Sequence
from itertools import pairwise

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from styleops.networks.layers import Conv
from styleops.pixels import normalised


class Vgg(nn.Module):
    """The convolutions of VGG-16 or VGG-19, from weights keyed like `relu3_3.weight`."""

    def __init__(self, weights: dict[str, Tensor], skip_layers: Sequence[str] = ()) -> None:
        super().__init__()
        self.skip_layers = skip_layers
        names = sorted({key.partition(".")[0] for key in weights})
        with torch.device("meta"):
            shapes = {name: weights[f"{name}.weight"].shape for name in names}
            self.layers = nn.ModuleDict({name: Conv(s[1], s[0]) for name, s in shapes.items()})
        self.layers.load_state_dict(weights, assign=True)
        self.requires_grad_(False)

    def taps(
        self, pixels: Tensor, names: Collection[str], active: bool = False
    ) -> dict[str, Tensor]:
        """The features at each named layer, before its ReLU unless `active`."""
        maps, found = normalised(pixels), {}
        for name, conv in self.layers.items():
            if starts_block(name):
                maps = F.max_pool2d(maps, 2)
            maps = conv(maps).relu_() if active else conv(maps)
            if name in names:
                found[name] = maps
                if len(found) == len(set(names)):
                    return found
            maps = maps if active else F.relu(maps, inplace=name not in names)
        raise KeyError(f"the encoder lacks one of {sorted(names)}")

    def forward(self, pixels: Tensor) -> list[Tensor]:
        """The levels that a decoder reads: the last layer's features, then the skip layers'."""
        names = (list(self.layers)[-1], *self.skip_layers)
        taps = self.taps(pixels, names)
        return [taps[name] for name in names]

    @classmethod
    def narrow(cls, names: Sequence[str], widths: Sequence[int]) -> "Vgg":
        """The first of these layers, one for each width, all zero."""
        weights = {}
        for name, (inputs, outputs) in zip(names, pairwise([3, *widths]), strict=False):
            weights[f"{name}.weight"] = torch.zeros(outputs, inputs, 3, 3)
            weights[f"{name}.bias"] = torch.zeros(outputs)
        return cls(weights)


def starts_block(layer: str) -> bool:
    return layer.endswith("_1") and layer != "relu1_1"
