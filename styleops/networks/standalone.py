"""The shipped networks: a small encoder and its decoder, trained together. They need no VGG."""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from styleops.networks.guide import Guide
from styleops.networks.layers import Conv, DownConv, Residual, ToPixels, UpConv, initialise
from styleops.pixels import blurred, normalised, uncoloured

STRIDE = 4
# No output pixel depends on an input pixel further away than this.
REACH = 120
# Whitening amplifies weaker directions less, so that a smooth sky's banding draws no stripes.
RIDGE = 0.1
# A single pass makes no marks where the photo has less detail than the first of these.
SMOOTH, DETAILED = 1.0 / 255, 3.0 / 255


def _block(width: int, inner: int) -> Residual:
    return Residual(nn.ReLU(), Conv(width, inner), nn.ReLU(inplace=True), Conv(inner, width))


def _half_size_block(width: int, inner: int, depth: int) -> Residual:
    """Sees twice as far as `_block`, and holds four times the weights for the same work."""
    return Residual(
        nn.AvgPool2d(2),
        Conv(width, inner),
        *(layer for _ in range(depth) for layer in (nn.ReLU(inplace=True), Conv(inner, inner))),
        nn.ReLU(inplace=True),
        Conv(inner, width, size=1),
        nn.Upsample(scale_factor=2, mode="bilinear"),
    )


class Encoder(nn.Sequential):
    """Pixels to one level of features, which are taken before their ReLU."""

    def __init__(self, width: int, channels: int, last_size: int) -> None:
        super().__init__(
            DownConv(3, width // 3, stride=2),
            nn.ReLU(inplace=True),
            DownConv(width // 3, width, stride=2),
            nn.ReLU(inplace=True),
            _half_size_block(width, channels, depth=1),
            nn.ReLU(inplace=True),
            Conv(width, channels, last_size),
        )
        initialise(self)

    def forward(self, pixels: Tensor) -> list[Tensor]:
        return [super().forward(normalised(pixels).contiguous(memory_format=torch.channels_last))]


class Mixer(nn.Module):
    """At each place, chooses how much of the photo and of the collage shows, and paints on that."""

    def __init__(self, width: int, scale: int) -> None:
        super().__init__()
        self.paint, self.shares = ToPixels(width, scale), Conv(width, 3)
        self.paint.weight.data *= 0.1
        self.shares.weight.data *= 0.1
        self.shares.get_parameter("bias").data = torch.tensor([0.6, 0.4, 0.8])

    def forward(self, maps: Tensor, guide: Guide, collage: Tensor) -> Tensor:
        shares = self.shares(maps).to(collage.dtype).contiguous()
        of_shapes, of_photo, of_marks = F.interpolate(
            shares, scale_factor=self.paint.scale, mode="bilinear"
        ).chunk(3, 1)
        # In planes, where a share is quick to apply to all three colours.
        ours = guide.once("blurred planes", lambda: blurred(guide.white).contiguous())
        detail = guide.once("detail", lambda: guide.white.contiguous() - ours)
        theirs = blurred(collage).contiguous()
        mixed = torch.lerp(ours, theirs, of_shapes).addcmul(detail, of_photo)
        mixed = mixed.addcmul(collage.contiguous() - theirs, of_marks)
        return torch.stack(mixed.unbind(1), 3).permute(0, 3, 1, 2) + self.paint(maps)


class Decoder(nn.Module):
    """Paints in whitened colours, which the guide then maps to the style's.

    So a grey style gives a grey picture. A draft leaves after the trunk. The style and the
    abstraction set a gain for each channel after each block.
    """

    keeps_contrast = True

    def __init__(self, width: int, channels: int, trunk_width: int, collage: bool) -> None:
        super().__init__()
        half = width // 2
        self.entry = Conv(channels, width, size=1, bias=False)
        self.skip = Conv(3, width, size=STRIDE, stride=STRIDE)
        self.trunk = _block(width, trunk_width)
        self.draft_head = nn.Sequential(nn.ReLU(inplace=True), ToPixels(width, STRIDE))
        self.blocks = nn.ModuleList(
            [_half_size_block(width, 2 * width, depth=3), _block(width, width)]
        )
        self.up = nn.Sequential(nn.ReLU(inplace=True), UpConv(width, half))
        self.fine_skip = DownConv(3, half, stride=2)
        self.head = nn.Sequential(
            nn.ReLU(inplace=True), Conv(half, half), nn.ReLU(inplace=True), ToPixels(half, 2)
        )
        self.gains = nn.Sequential(
            nn.Linear(channels + 9 + 3 + 1, 2 * channels),
            nn.ReLU(),
            nn.Linear(2 * channels, 4 * width),
        )
        initialise(self)
        for last in (self.draft_head[-1], self.head[-1], self.gains[-1]):
            last.get_parameter("weight").data *= 0.1
        if collage:
            self.collage_skip = Conv(3, width, size=STRIDE, stride=STRIDE)
            self.fine_collage_skip = DownConv(3, half, stride=2)
            self.subject_skip = Conv(1, width, size=1)
            self.draft_mixer, self.mixer = Mixer(width, STRIDE), Mixer(half, 2)

    @property
    def entry_matrix(self) -> Tensor:
        return self.entry.weight.flatten(1).float()

    def enter(self, features: Tensor, level: int = 0) -> Tensor:
        return self.entry(features.to(self.entry.weight.dtype))

    def finish(self, entered: Sequence[Tensor], guide: Guide, draft: bool = False) -> Tensor:
        dtype = self.entry.weight.dtype
        white = guide.white.to(dtype, memory_format=torch.channels_last)
        abstraction = guide.collage.abstraction if guide.collage else 0 * guide.colour[:, :1]
        style = (guide.style_mean, 4 * guide.colouring, guide.colour, abstraction)
        gains = 1 + self.gains(torch.cat([part.flatten(1) for part in style], 1).to(dtype))
        gains, maps = gains[..., None, None].chunk(4, 1), entered[0].to(dtype)
        if guide.collage:  # a smooth area has only the mean's features, so the collage decides
            mean = self.enter(guide.style_mean[..., None, None])
            maps = _scaled(maps - mean, _roughness(guide, maps)).add_(mean)
        maps = maps + guide.once("skip", lambda: self.skip(white))
        if guide.collage:
            collage = uncoloured(guide.colouring, guide.colour, guide.collage.pixels)
            marks = collage.to(dtype, memory_format=torch.channels_last)
            maps += self.collage_skip(marks)
            subject = guide.collage.subject.to(dtype)
            maps.addcmul_(subject, self.subject_skip.weight.view(1, -1, 1, 1))
            maps += self.subject_skip.get_parameter("bias")[:, None, None]
        maps = _scaled(self.trunk(_scaled(maps, gains[0])), gains[1])
        if draft:
            maps, last = self.draft_head[:-1](maps), self.draft_head[-1]
        else:
            for block, gain in zip(self.blocks, gains[2:], strict=True):
                maps = _scaled(block(maps), gain)
            maps = self.up(maps).add_(guide.once("fine skip", lambda: self.fine_skip(white)))
            if guide.collage:
                maps += self.fine_collage_skip(marks)
            maps, last = self.head[:-1](maps), self.head[-1]
        if guide.collage:
            painted = (self.draft_mixer if draft else self.mixer)(maps, guide, collage)
        else:
            paint = last(_scaled(maps, _roughness(guide, maps))).to(guide.white.dtype)
            painted = paint.add_(guide.once("blur", lambda: blurred(guide.white)))
        if guide.brushwork is not None:
            painted = guide.white.lerp(painted, guide.brushwork)
        return guide.coloured(painted)


def _roughness(guide: Guide, maps: Tensor) -> Tensor:
    """0 where the photo is smooth, since any marks there would follow its bands and be stripes."""
    share, size = guide.once("roughness", lambda: _detailed_share(guide.photo)), maps.shape[2:]
    return guide.once(
        f"roughness {size}", lambda: F.interpolate(share, size, mode="bilinear").to(maps.dtype)
    )


def _detailed_share(photo: Tensor) -> Tensor:
    green = photo[:, 1:2, ::2, ::2].detach().contiguous()
    around = F.pad(green, (1, 1, 1, 1), "reflect")
    bends = (around[..., 1:-1, :-2] + around[..., 1:-1, 2:] - 2 * green).abs_()
    bends += (around[..., :-2, 1:-1] + around[..., 2:, 1:-1] - 2 * green).abs_()
    detail = F.avg_pool2d(F.avg_pool2d(bends, 4), 3, 1, 1, count_include_pad=False)
    return ((detail - SMOOTH) / (DETAILED - SMOOTH)).clamp(0, 1)


def _scaled(maps: Tensor, gains: Tensor) -> Tensor:
    """In place, unless a gradient needs the maps."""
    return maps * gains if torch.is_grad_enabled() else maps.mul_(gains)
