"""The network from transformed features to pixels."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from styleops.colour import blurred, neutral, normalised
from styleops.layers import Conv, Patches, UpConv

# Bring VGG's features to a spread of about 1, and the network's output to that of pixels.
FEATURE_SCALE, PIXEL_SCALE = 0.2, 0.25


class Decoder(nn.Module):
    """Stages of convolutions, each stage at twice the size of the one before.

    `stages` lists each stage's widths; a convolution to three channels ends the last. With
    `skips`, every stage also reads the *guide*, the content's pixels under the same transform as
    its features, and the network paints on a blur of the guide instead of on grey. Alpha then
    also fades the painting in, so that alpha 0 is the content exactly.
    """

    def __init__(self, channels: int, stages: Sequence[Sequence[int]], skips: bool) -> None:
        super().__init__()
        self.stride = 2 ** (len(stages) - 1)
        self.stages, self.skips = nn.ModuleDict(), nn.ModuleDict()
        self.entry = Conv(channels, stages[0][0], bias=False)
        self.entry_bias = nn.Parameter(torch.zeros(stages[0][0]))
        channels = stages[0][0]
        for index, widths in enumerate([*stages[:-1], [*stages[-1], 3]]):
            # Keyed by stride, so that decoders of different depths can share their late stages.
            stride, convs = self.stride >> index, nn.ModuleList()
            for width in widths[1:] if index == 0 else widths:
                convs.append((UpConv if index and not convs else Conv)(channels, width))
                channels = width
            self.stages[str(stride)] = convs
            if skips and stride > 1:
                self.skips[str(stride)] = Patches(3, widths[0], stride)
        layers = [self.entry, *(m for m in self.stages.modules() if isinstance(m, Conv))]
        for conv in layers:
            nn.init.kaiming_normal_(conv.weight, nonlinearity="relu")
        for conv in layers[1:-1]:
            conv.bears_int8 = True
        # Training then starts from the guide, not from noise.
        layers[-1].weight.data *= 0.05

    def enter(self, features: Tensor, tint: Tensor) -> Tensor:
        """The first layer, which is linear, so a grid can share it. `tint` is guide less grey."""
        dtype = self.entry_bias.dtype
        entered = self.entry(features.to(dtype)) * FEATURE_SCALE
        if self.skips:
            skip = self.skips[str(self.stride)]
            seen = normalised(tint + neutral(tint)).to(dtype)
            entered = entered + (skip(seen) - skip.get_parameter("bias")[:, None, None])
        return entered

    def finish(self, entered: Tensor, guide: Tensor, alpha: Tensor | float) -> Tensor:
        """Unclamped pixels, from the output of `enter` and a (B, 3, H, W) guide."""
        dtype = self.entry_bias.dtype
        seen = normalised(guide).to(dtype)
        bias = (
            self.entry_bias + self.skips[str(self.stride)].get_parameter("bias")
            if self.skips
            else self.entry_bias
        )
        maps = entered.to(dtype) + bias[:, None, None]
        for index, (stride, stage) in enumerate(self.stages.items()):
            convs = list(stage.children())
            if index:
                maps = convs.pop(0)(maps.relu_())
                if stride in self.skips:
                    maps += self.skips[stride](seen)
            for conv in convs:
                maps = conv(maps.relu_())
        paint = PIXEL_SCALE * maps.to(guide.dtype)
        if not self.skips:
            return neutral(guide) + paint
        return guide.lerp(blurred(guide) + paint, alpha)

    def forward(self, features: Tensor, guide: Tensor, alpha: Tensor | float) -> Tensor:
        return self.finish(self.enter(features, guide - neutral(guide)), guide, alpha)
