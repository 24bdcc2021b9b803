"""The network from pixels to features. Features are taken before their ReLU."""

import math
from collections.abc import Collection, Sequence
from itertools import groupby, pairwise

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from styleops.colour import normalised
from styleops.layers import Conv

STRIP_ROWS = 64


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
            if starts_block(name):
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

    def in_strips(self, pixels: Tensor) -> Tensor:
        """`forward`, with the large early maps made a strip at a time, in a CPU's cache."""
        *early, last = (list(block) for _, block in groupby(self.layers, lambda name: name[:5]))
        maps = normalised(pixels)
        for block in early:
            height, halo, strips = maps.shape[2], 2 * math.ceil(len(block) / 2), []
            rows = STRIP_ROWS if height > 2 * STRIP_ROWS else height
            for top in range(0, height, rows):
                above = min(top, halo)
                strip = self._block(block, maps[:, :, top - above : top + rows + halo])
                strips.append(
                    F.max_pool2d(strip, 2)[:, :, above // 2 : (above + rows) // 2].relu_()
                )
            maps = torch.cat(strips, 2).contiguous(memory_format=torch.channels_last)
        return self._block(last, maps)

    def _block(self, names: Sequence[str], maps: Tensor) -> Tensor:
        for index, name in enumerate(names):
            maps = self.layers[name](maps.relu_() if index else maps)
        return maps

    @classmethod
    def narrow(cls, names: Sequence[str], widths: Sequence[int]) -> "Vgg":
        """The same layers with other widths, all zero."""
        weights = {}
        for name, (inputs, outputs) in zip(names, pairwise([3, *widths]), strict=True):
            weights[f"{name}.weight"] = torch.zeros(outputs, inputs, 3, 3)
            weights[f"{name}.bias"] = torch.zeros(outputs)
        return cls(weights)


def starts_block(layer: str) -> bool:
    return layer.endswith("_1") and layer != "relu1_1"
