"""The decoder of a VGG's features."""

from collections.abc import Mapping, Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn

from styleops.networks.guide import Guide
from styleops.networks.layers import Conv, DownConv, UpConv
from styleops.pixels import blurred, neutral, normalised

# Bring VGG's features to a spread of about 1, and the network's output to that of pixels.
FEATURE_SCALE, PIXEL_SCALE = 0.2, 0.25


class VggDecoder(nn.Module):
    """Stages of convolutions, each stage at twice the size of the one before.

    `stages` lists each stage's widths; a convolution to three channels ends the last. `links`
    gives the channels of the encoder's features that are added to a stage, by its stride.

    `guided` is our own addition: every stage also reads the recoloured photo, and the network
    paints on a blur of it. Alpha then also fades the painting in over the photo.
    """

    entry_matrix, keeps_contrast = None, False

    def __init__(
        self, channels: int, stages: Sequence[Sequence[int]], links: Mapping[int, int], guided: bool
    ) -> None:
        super().__init__()
        # Keyed by stride, so that decoders of different depths can share their late stages.
        self.stages, self.skips, self.links = nn.ModuleDict(), nn.ModuleDict(), nn.ModuleDict()
        self.entry = Conv(channels, stages[0][0], bias=False)
        self.entry_bias = nn.Parameter(torch.zeros(stages[0][0]))
        stride, previous = 2 ** (len(stages) - 1), 0
        for widths in (*stages[:-1], (*stages[-1], 3)):
            upsampling = [UpConv(previous, widths[0])] if previous else []
            convs = [Conv(inputs, outputs) for inputs, outputs in pairwise(widths)]
            self.stages[str(stride)] = nn.ModuleList([*upsampling, *convs])
            if stride in links:
                self.links[str(stride)] = Conv(links[stride], widths[0], size=1, bias=False)
            if guided and stride > 1:
                self.skips[str(stride)] = DownConv(3, widths[0], stride)
            stride, previous = stride // 2, widths[-1]
        layers = [self.entry, *(m for m in self.stages.modules() if isinstance(m, Conv))]
        for conv in layers:
            nn.init.kaiming_normal_(conv.weight, nonlinearity="relu")
        # Training then starts from grey or from the recoloured photo, not from noise.
        layers[-1].weight.data *= 0.05

    def enter(self, features: Tensor, level: int = 0) -> Tensor:
        layer = (self.entry, *self.links.values())[level]
        return layer(features.to(self.entry_bias.dtype)) * FEATURE_SCALE

    def finish(self, entered: Sequence[Tensor], guide: Guide, draft: bool = False) -> Tensor:
        if not self.skips:
            paint = self._paint(entered[0], dict(zip(self.links, entered[1:], strict=True)))
            return neutral(paint) + paint
        recoloured = guide.coloured(guide.white)
        seen = normalised(recoloured).to(self.entry_bias.dtype)
        paint = self._paint(entered[0], {stride: skip(seen) for stride, skip in self.skips.items()})
        return guide.faded(recoloured, blurred(recoloured) + paint)

    def _paint(self, entered: Tensor, added: Mapping[str, Tensor]) -> Tensor:
        maps = entered.to(self.entry_bias.dtype) + self.entry_bias[:, None, None]
        for index, (stride, stage) in enumerate(self.stages.items()):
            convs = stage.children()
            if index:
                maps = next(convs)(maps.relu_())
            if stride in added:
                maps = maps + added[stride].to(maps.dtype)
            for conv in convs:
                maps = conv(maps.relu_())
        return PIXEL_SCALE * maps.float()
