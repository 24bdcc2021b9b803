"""The decoder of a VGG's features."""

from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn

from styleops.colour import blurred, neutral, normalised
from styleops.guide import Guide
from styleops.layers import Conv, DownConv, UpConv

# Bring VGG's features to a spread of about 1, and the network's output to that of pixels.
FEATURE_SCALE, PIXEL_SCALE = 0.2, 0.25


class VggDecoder(nn.Module):
    """Stages of convolutions, each stage at twice the size of the one before.

    `stages` lists each stage's widths; a convolution to three channels ends the last. With
    `skips`, every stage also reads the recoloured photo, and the network paints on a blur of it
    instead of on grey. Alpha then also fades the painting in, so that alpha 0 is the photo exactly.
    """

    entry_matrix = None

    def __init__(self, channels: int, stages: Sequence[Sequence[int]], skips: bool) -> None:
        super().__init__()
        # Keyed by stride, so that decoders of different depths can share their late stages.
        self.stages, self.skips = nn.ModuleDict(), nn.ModuleDict()
        self.entry = Conv(channels, stages[0][0], bias=False)
        self.entry_bias = nn.Parameter(torch.zeros(stages[0][0]))
        stride, previous = 2 ** (len(stages) - 1), 0
        for widths in (*stages[:-1], (*stages[-1], 3)):
            upsampling = [UpConv(previous, widths[0])] if previous else []
            convs = [Conv(inputs, outputs) for inputs, outputs in pairwise(widths)]
            self.stages[str(stride)] = nn.ModuleList([*upsampling, *convs])
            if skips and stride > 1:
                self.skips[str(stride)] = DownConv(3, widths[0], stride)
            stride, previous = stride // 2, widths[-1]
        layers = [self.entry, *(m for m in self.stages.modules() if isinstance(m, Conv))]
        for conv in layers:
            nn.init.kaiming_normal_(conv.weight, nonlinearity="relu")
        # Training then starts from the recoloured photo, not from noise.
        layers[-1].weight.data *= 0.05

    def enter(self, features: Tensor) -> Tensor:
        return self.entry(features.to(self.entry_bias.dtype)) * FEATURE_SCALE

    def finish(self, entered: Tensor, guide: Guide, draft: bool = False) -> Tensor:
        dtype, recoloured = self.entry_bias.dtype, guide.coloured(guide.white)
        seen = normalised(recoloured).to(dtype)
        maps, first = entered.to(dtype) + self.entry_bias[:, None, None], next(iter(self.stages))
        for stride, stage in self.stages.items():
            convs = stage.children()
            if stride != first:
                maps = next(convs)(maps.relu_())
            if stride in self.skips:
                maps = maps + self.skips[stride](seen)
            for conv in convs:
                maps = conv(maps.relu_())
        paint = PIXEL_SCALE * maps.to(recoloured.dtype)
        if not self.skips:
            return neutral(paint) + paint
        return guide.faded(recoloured, blurred(recoloured) + paint)
