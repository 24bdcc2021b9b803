"""Upsampling folded into the convolution that follows it."""

import torch
from torch import Tensor

from styleops.linalg import constant
from styleops.networks.layers import UpConv


class FoldedUpConv(UpConv):
    """Each of the four output phases sees only 2 x 2 distinct inputs, which is 4/9 of the work."""

    def __init__(self, layer: UpConv) -> None:
        with torch.device("meta"):
            super().__init__(layer.in_channels, layer.out_channels)
        self.weight, self.bias = layer.weight, layer.bias

    def kernel(self) -> Tensor:
        taps = constant((((1, 0, 0), (0, 1, 1)), ((1, 1, 0), (0, 0, 1))), self.weight)
        return torch.einsum("pai,kcij,qbj->pqkcab", taps, self.weight, taps).flatten(0, 2)

    def forward(self, maps: Tensor) -> Tensor:
        batch, _, height, width = maps.shape
        bias = None if self.bias is None else self.bias.repeat(4)
        phases = self.convolved(self.pad(maps, 1, "replicate"), bias)
        upper, lower = phases.permute(0, 2, 3, 1).chunk(2, 3)
        rows = [
            torch.cat([left[:, :, :-1], right[:, :, 1:]], 3)
            for left, right in (upper[:, :-1].chunk(2, 3), lower[:, 1:].chunk(2, 3))
        ]
        return torch.stack(rows, 2).view(batch, 2 * height, 2 * width, -1).permute(0, 3, 1, 2)
