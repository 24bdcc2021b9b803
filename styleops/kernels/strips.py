"""A VGG whose large early maps are made a strip at a time, so that they stay in a CPU's cache."""

import math
from collections.abc import Sequence
from itertools import groupby

import torch
import torch.nn.functional as F
from torch import Tensor

from styleops.colour import normalised
from styleops.vgg import Vgg

STRIP_ROWS = 64


class StripVgg(Vgg):
    def __init__(self, vgg: Vgg) -> None:
        super().__init__({})
        self.layers = vgg.layers

    def forward(self, pixels: Tensor) -> Tensor:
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
