"""How far pictures are from their styles, as the narrow VGG sees it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from stylegrid.models import networks
from stylegrid.render.batch import Batch
from stylegrid.render.styles import Style, for_each_style
from styleops import losses
from styleops.linalg import Components
from styleops.losses import Gaussian
from styleops.painting.look import LOOK
from styleops.pixels import excerpt, level_lightness, sample
from styleops.transforms import cwft

Samples = dict[str, Tensor]
Targets = dict[str, Gaussian]


MATCHED_LAYER = "relu3_3"
MAX_SEEN_PIXELS = 320_000


@dataclass(frozen=True)
class Paintings:
    """One style of each picture's blend."""

    layers: tuple[Components, ...]
    keys: Tensor  # (B, C, K) features of the matched layer


class Observer(NamedTuple):
    """With `in_grey` the VGG sees the levelled lightness, so only strokes and shapes count."""

    layers: Mapping[str, float]  # with their weights. "half" sees the picture at half its size.
    in_grey: bool
    dtype: torch.dtype

    def see(self, pixels: Tensor, visible: Tensor | None = None, shift: int = 0) -> Samples:
        """`shift` moves the grid of the VGG's pooling, which would otherwise show."""
        down, across, (height, width) = shift % 4, shift // 4 % 4, pixels.shape[2:]
        vgg = networks.frozen(networks.narrow_vgg, pixels.device, self.dtype)
        shown = (level_lightness(pixels) if self.in_grey else pixels).to(self.dtype)
        shown = shown.contiguous(memory_format=torch.channels_last)
        views = {
            "": F.pad(shown, (across, 0, down, 0), "reflect")[..., :height, :width],
            "half ": F.avg_pool2d(shown, 2),
        }
        maps = {"pixels": pixels}
        for prefix, view in views.items():
            if names := [name for name in vgg.layers if prefix + name in self.layers]:
                maps |= {
                    prefix + name: x.float()
                    for name, x in vgg.taps(view, names, active=True).items()
                }
        if visible is None:
            return {name: x.flatten(2) for name, x in maps.items()}
        return {name: sample(x, x[0, 0].numel(), visible) for name, x in maps.items()}

    def see_bytes(self, uint8: Tensor, visible: Tensor | None = None) -> Samples:
        """Of images that may be whole prints."""
        uint8, visible = excerpt(uint8, MAX_SEEN_PIXELS, visible)
        return self.see(networks.to_pixels(uint8), visible)

    def paintings(self, batch: Batch, side: int) -> list[Paintings]:
        @cache
        def describe(style: Style, stroke: float) -> Paintings:
            seen = self.see_bytes(*style.tensors(stroke, side))
            keys = F.interpolate(seen[MATCHED_LAYER], LOOK.best.keys)
            return Paintings(tuple(Components.of(seen[name]) for name in self.layers), keys)

        return for_each_style(batch.blends, [point.stroke for point in batch.points], describe)

    def targets(self, paintings: Sequence[Paintings], batch: Batch) -> Targets:
        """At each layer, the mean and covariance that the transform would give."""
        targets, brush = Targets(), batch.brush._replace(variation=None)
        even = brush._replace(strengths=brush.strengths._replace(beta=0 * brush.strengths.beta + 1))
        for name, *styles in zip(self.layers, *(x.layers for x in paintings), strict=True):
            own = brush if name in LOOK.best.band_layers else even
            root = own.strength[:, 0] * sum(own.colouring(x, n) for n, x in enumerate(styles))
            mean = torch.stack([style.mean for style in styles], 1) * own.strengths.mix[..., :1]
            targets[name] = Gaussian.of_moments(mean.sum(1), root @ root.mT)
        return targets | {"pixels": Gaussian(batch.palette())}

    def scales(self, photo: Samples, targets: Targets) -> dict[str, Tensor]:
        """So that each layer's distance counts as a share of the photo's."""
        total = sum(self.layers.values())
        return {
            name: weight / total / (losses.wasserstein(Gaussian(photo[name]), targets[name]) + 1e-3)
            for name, weight in self.layers.items()
        }


def style_distance(seen: Samples, targets: Targets, scales: Mapping[str, Tensor]) -> Tensor:
    each = (
        x * losses.wasserstein(Gaussian(seen[name]), targets[name]) for name, x in scales.items()
    )
    return torch.stack(list(each)).sum(0)


def transport(own: Gaussian, target: Gaussian) -> Tensor:
    """The (B, C, C) matrix of the papers' transform. Both have the ridge, so like stays like."""
    ours, theirs = (cwft.root_and_inverse(x.covariance, LOOK.best.ridge) for x in (own, target))
    return theirs[0] @ ours[1]
